"""Runs an agent once."""

from dataclasses import replace

from ralph_bot import process
from ralph_bot.agents.protocol import Agent, Answer, Request
from ralph_bot.loop.result import Failure, Fault, Usage
from ralph_bot.text.excerpt import Excerpt


def run_agent(agent: Agent, request: Request, timeout: float, show: process.OnLine) -> Answer:
    launch, reader, errors = agent.launch(request), agent.reader(request), Excerpt(3000)

    def on_line(line: str) -> None:
        if (shown := reader.feed(line)) is not None:
            show(shown)

    def on_error_line(line: str) -> None:
        errors.add(line)
        show(line)

    try:
        ended = process.run(
            launch.argv,
            cwd=request.cwd,
            env={**request.env, **launch.env},
            timeout=timeout,
            on_line=on_line,
            on_error_line=on_error_line,
            stdin=launch.stdin,
        )
    except OSError as error:
        message = f"`{launch.argv[0]}` could not be started ({error.strerror}). Install it, or choose another `agent`."
        return Answer("", Usage(agent=agent.name), Failure(fault=Fault.AGENT_MISSING, message=message))
    answer = reader.finish(ended.code, errors.text())
    if ended.timed_out:
        message = f"The agent was stopped after {timeout:g} seconds (agent_timeout)."
        answer = replace(answer, failure=Failure(fault=Fault.TIMEOUT, message=message))
    return answer
