"""Claude Code."""

import json
from pathlib import Path
from typing import Any

from ralph_bot.agents.protocol import Answer, Launch, Request
from ralph_bot.loop.result import Failure, Fault, Usage


class Claude:
    name = "claude"

    def loads_agents_md(self, cwd: Path) -> bool:
        return not (cwd / "CLAUDE.md").exists()

    def launch(self, request: Request) -> Launch:
        argv = ["claude", "-p", "--output-format", "stream-json", "--verbose"]
        if request.read_only:
            argv += ["--tools", "Read,Grep,Glob", "--permission-mode", "dontAsk"]
        else:
            argv += ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
        if request.model:
            argv += ["--model", request.model]
        env = {"ANTHROPIC_BASE_URL": request.base_url} if request.base_url else {}
        return Launch([*argv, *request.extra_args], env, request.prompt)

    def reader(self, request: Request) -> "_Reader":
        return _Reader()


class _Reader:
    def __init__(self) -> None:
        self._result: dict[str, Any] = {}

    def feed(self, line: str) -> str | None:
        try:
            event = json.loads(line)
        except ValueError:
            return line
        if isinstance(event, dict) and event.get("type") == "result":
            self._result = event
        return None

    def finish(self, exit_code: int, errors: str) -> Answer:
        text = self._result.get("result") or ""
        failed = exit_code or self._result.get("is_error", True)
        failure = Failure(fault=Fault.AGENT, message="Claude Code failed.", detail=text or errors) if failed else None
        return Answer(text, Usage(agent="claude", cost_usd=self._result.get("total_cost_usd")), failure)
