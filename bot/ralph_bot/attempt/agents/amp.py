"""The adapter for Amp. It is written from the documentation: no test can replace Amp's model API."""

import json
from collections.abc import Mapping

from ralph_bot.attempt.agents.adapter import Adapter, option
from ralph_bot.attempt.agents.claude import ClaudeEvents
from ralph_bot.attempt.agents.events import Json, folder_in, settings_in
from ralph_bot.attempt.agents.faults import error_from_text
from ralph_bot.attempt.agents.protocol import Launch, Request
from ralph_bot.config.load import merged
from ralph_bot.loop.model.result import Fault

# Its tools change from one version to the next, so a list of those that write would soon be incomplete.
_READING_TOOLS = ["Read", "Grep", "glob", "finder", "view_media"]


class _Events(ClaudeEvents):
    """Reads events that look like Claude Code's, except that errors have no status."""

    def take(self, kind: str, event: Json) -> str | None:
        if kind == "user" and any(block["type"].text == "tool_result" for block in event["message"]["content"]):
            self.end_turn()
        return super().take(kind, event)

    def close(self, exit_code: int, errors: str) -> None:
        if self.problem and self.problem.fault is Fault.AGENT:
            self.problem = error_from_text(self.problem.said)
        elif exit_code > 0 and errors and not self.problem:
            self.problem = error_from_text(errors)


class Amp(Adapter):
    name, title, program = "amp", "Amp", "amp"
    key_names = ("AMP_API_KEY",)
    variables = "AMP_*"
    login_command = "amp login"
    package, version = "@ampcode/cli", "0.0.1790142911-g7618fb"
    events = _Events
    settings_folder = ".local/share/amp"
    login_files = ("secrets.json",)
    login_hosts = ("ampcode.com", "*.ampcode.com")

    def is_logged_in(self, env: Mapping[str, str]) -> bool:
        return (folder_in(env, "XDG_DATA_HOME", ".local/share") / "amp/secrets.json").is_file()

    def launch(self, request: Request) -> Launch:
        own = folder_in(request.env, "XDG_CONFIG_HOME", ".config") / "amp/settings.json"
        settings = {"amp.tools.enable": _READING_TOOLS} if request.read_only else {"amp.dangerouslyAllowAll": True}
        file = request.scratch / "amp-settings.json"
        file.write_text(json.dumps(merged(settings_in(own), settings)))
        argv = [*self.command, "--stream-json", "--settings-file", str(file)]
        # Its modes choose the model.
        argv += option("--mode", request.model)
        env = {"AMP_SKIP_UPDATE_CHECK": "1", "AMP_URL": request.base_url}
        return Launch([*argv, *request.extra_args, "--execute"], env, request.prompt)
