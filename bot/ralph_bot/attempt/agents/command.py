"""Any shell command as the agent."""

import re
import shlex
import shutil
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ralph_bot.attempt.agents.protocol import Answer, Launch, Request
from ralph_bot.attempt.execution.process import shell
from ralph_bot.errors import BadInput
from ralph_bot.loop.model.result import Failure, Fault, Usage

MAX_FINAL_TEXT = 2_000_000
_NOT_EXECUTABLE, _NOT_FOUND = 126, 127
# Matches a program's name with plain arguments. Only the shell can interpret anything else.
_SIMPLE = re.compile(r"([\w.+-]+)(?: [^;&|()\n]*)?")
_BUILT_IN = ("echo", "printf", "exec", "exit", "eval", "source", ".", "command", "builtin", "time", "true", "false")


@dataclass(frozen=True)
class CommandAgent:
    command: str
    name: str = "agent_command"

    def loads_agents_md(self, cwd: Path) -> bool:
        return False

    def check_present(self, env: Mapping[str, str]) -> None:
        simple = _SIMPLE.fullmatch(self.command.strip())
        if simple and simple[1] not in _BUILT_IN and not shutil.which(simple[1], path=env.get("PATH")):
            raise BadInput(f"`{simple[1]}` was not found on PATH. Install it, or correct `agent_command`.")

    def launch(self, request: Request) -> Launch:
        env = {"RALPH_STEP_MODEL": request.model} if request.model else {}
        if "{prompt_file}" not in self.command:
            return Launch(shell(self.command), env, request.prompt)
        file = request.scratch / "prompt.md"
        file.write_text(request.prompt, encoding="utf-8", errors="replace")
        return Launch(shell(self.command.replace("{prompt_file}", shlex.quote(str(file)))), env)

    def reader(self, request: Request) -> "_Reader":
        return _Reader(Usage(agent=self.name, model=request.model or ""))


class _Reader:
    def __init__(self, usage: Usage) -> None:
        self._usage = usage
        self._tail: deque[str] = deque()
        self._size = 0

    def feed(self, line: str) -> str:
        self._tail.append(line)
        self._size += len(line) + 50
        while self._size > MAX_FINAL_TEXT and len(self._tail) > 1:
            self._size -= len(self._tail.popleft()) + 50
        return line

    def feed_error(self, line: str) -> None:
        pass

    def should_stop(self) -> bool:
        return False

    def finish(self, exit_code: int, errors: str) -> Answer:
        text = "\n".join(self._tail)
        failure = None
        if exit_code == _NOT_FOUND and not text:
            message = "`agent_command` was not found. Install it, or correct the command."
            failure = Failure(fault=Fault.AGENT_MISSING, message=message, detail=errors)
        elif exit_code == _NOT_EXECUTABLE and not text:
            message = "`agent_command` could not be run. Make it executable (chmod +x), or correct the command."
            failure = Failure(fault=Fault.AGENT_MISSING, message=message, detail=errors)
        elif exit_code:
            message = f"The agent exited with status {exit_code}."
            failure = Failure(fault=Fault.AGENT, message=message, detail=errors or text[-2000:])
        return Answer(text, self._usage, failure)
