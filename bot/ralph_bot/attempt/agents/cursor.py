"""The adapter for Cursor's CLI. It is written from the documentation: no test can replace its model API."""

import re
from collections.abc import Mapping

from ralph_bot.attempt.agents.adapter import Adapter, EventReader, option, tool_call
from ralph_bot.attempt.agents.events import Json, folder_in, mentions
from ralph_bot.attempt.agents.faults import error_from_text
from ralph_bot.attempt.agents.protocol import Launch, Request
from ralph_bot.attempt.agents.usage import Tokens

# Linux refuses a single argument of 128 KiB.
_LONGEST_ARGUMENT = 100_000


class _Events(EventReader):
    def take(self, kind: str, event: Json) -> str | None:
        match kind, event["subtype"].text:
            case "system", "init":
                self.meter.model = self.meter.model or event["model"].text
            case "assistant", _:
                self.text = "".join(block["text"].text for block in event["message"]["content"])
                return self.text
            case "tool_call", "started":
                calls = event["tool_call"].items()
                return "\n".join(tool_call(name.removesuffix("ToolCall"), call["args"]) for name, call in calls)
            case "tool_call", "completed":
                self.end_turn()
            case "result", _:
                self.text, self.completed = event["result"].text or self.text, not event["is_error"]
                self.meter.set_totals({self.meter.model: _tokens(event["usage"])})
        return None

    def close(self, exit_code: int, errors: str) -> None:
        # A failure has no event. Tool output is inside events, so standard error comes only from the CLI.
        if exit_code > 0 and errors:
            self.problem = error_from_text(errors)


class Cursor(Adapter):
    name, title, program = "cursor", "Cursor", "cursor-agent"
    key_names = ("CURSOR_API_KEY",)
    variables = "CURSOR_*"
    login_command = "cursor-agent login"
    how_to_install = "curl -fsS https://cursor.com/install | bash"
    takes_base_url = False
    events = _Events
    settings_folder = ".config/cursor"
    login_files = ("auth.json",)
    login_hosts = ("*.cursor.sh", "*.cursor.com")

    def is_logged_in(self, env: Mapping[str, str]) -> bool:
        return mentions(folder_in(env, "CURSOR_CONFIG_DIR", ".cursor") / "cli-config.json", '"authInfo"')

    def launch(self, request: Request) -> Launch:
        argv = [*self.command, "-p", "--trust", "--output-format", "stream-json"]
        argv += ["--mode", "ask"] if request.read_only else ["--force", "--approve-mcps"]
        argv += option("--model", request.model)
        prompt = request.prompt.encode(errors="replace")
        if len(prompt) > _LONGEST_ARGUMENT or re.search(rb"\A-|\0", prompt):
            file = request.scratch / "prompt.md"
            file.write_bytes(prompt)
            prompt = f"Your instructions are in {file}. Read the whole file, and follow it.".encode()
        return Launch([*argv, *request.extra_args, prompt.decode()])


def _tokens(usage: Json) -> Tokens:
    # Its count of input leaves out what was read from the cache and written to it.
    read, written = usage["cacheReadTokens"].count, usage["cacheWriteTokens"].count
    return Tokens(usage["inputTokens"].count + read + written, usage["outputTokens"].count, read, written)
