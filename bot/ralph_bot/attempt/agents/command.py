"""Any shell command as the agent."""

import re
import shlex
import shutil
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Template

from ralph_bot.attempt.agents.protocol import Agent, Answer, Launch, Reader, Request
from ralph_bot.attempt.execution.process import shell
from ralph_bot.errors import BadInput
from ralph_bot.loop.model.result import Failure, Fault, Usage

MAX_FINAL_TEXT = 2_000_000
# By the shell's exit status.
_CANNOT_START = {
    126: "`agent_command` could not be run. Make it executable (chmod +x), or correct the command.",
    127: "`agent_command` was not found. Install it, or correct the command.",
}
# Matches a program's name with plain arguments. Only the shell can interpret anything else.
_SIMPLE = re.compile(r"([\w.+-]+)(?: [^;&|()\n]*)?")
_BUILT_IN = ("echo", "printf", "exec", "exit", "eval", "source", ".", "command", "builtin", "time", "true", "false")


@dataclass(frozen=True)
class CommandAgent(Agent):
    command: str
    name = "agent_command"

    def loads_agents_md(self, cwd: Path) -> bool:
        return False

    def check_present(self, env: Mapping[str, str]) -> None:
        simple = _SIMPLE.fullmatch(self.command.strip())
        if simple and simple[1] not in _BUILT_IN and not shutil.which(simple[1], path=env.get("PATH")):
            raise BadInput(f"`{simple[1]}` was not found on PATH. Install it, or correct `agent_command`.")

    def words(self, env: Mapping[str, str]) -> list[str]:
        try:
            return [Template(re.sub(r"^~/", "$HOME/", word)).safe_substitute(env) for word in shlex.split(self.command)]
        except ValueError:
            return []

    def launch(self, request: Request) -> Launch:
        env = {"RALPH_STEP_MODEL": request.model}
        if "{prompt_file}" not in self.command:
            return Launch(shell(self.command), env, request.prompt)
        file = request.scratch / "prompt.md"
        file.write_text(request.prompt, encoding="utf-8", errors="replace")
        return Launch(shell(self.command.replace("{prompt_file}", shlex.quote(str(file)))), env)

    def reader(self, request: Request) -> "_TextReader":
        return _TextReader(request)


class _TextReader(Reader):
    def __init__(self, request: Request) -> None:
        self._request = request
        self._tail: deque[str] = deque()
        self._size = 0

    def feed(self, line: str) -> str:
        self._tail.append(line)
        self._size += len(line) + 50
        while self._size > MAX_FINAL_TEXT and len(self._tail) > 1:
            self._size -= len(self._tail.popleft()) + 50
        return line

    def finish(self, exit_code: int, errors: str) -> Answer:
        text, failure = "\n".join(self._tail), None
        if (message := _CANNOT_START.get(exit_code)) and not text:
            if self._request.is_confined:
                message += " It runs confined, so a file outside the work tree may need `readable_paths`."
            failure = Failure(fault=Fault.AGENT_MISSING, message=message, detail=errors)
        elif exit_code:
            message = f"The agent exited with status {exit_code}."
            failure = Failure(fault=Fault.AGENT, message=message, detail=errors or text[-2000:])
        return Answer(text, Usage(agent=CommandAgent.name, model=self._request.model or ""), failure)
