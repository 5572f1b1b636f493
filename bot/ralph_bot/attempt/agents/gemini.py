"""Google's Gemini CLI."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from ralph_bot.attempt.agents import providers
from ralph_bot.attempt.agents.adapter import Adapter, EventReader, brief, option, tool_call
from ralph_bot.attempt.agents.events import Json, events_in, mentions, settings_in
from ralph_bot.attempt.agents.faults import ProviderError, api_error
from ralph_bot.attempt.agents.protocol import Launch, Request
from ralph_bot.attempt.agents.usage import Tokens
from ralph_bot.config.load import merged
from ralph_bot.loop.model.result import Fault

MAX_FINAL_TEXT = 2_000_000
_NO_CREDENTIALS, _TURN_LIMIT = 41, 53
# After an API error it exits with the HTTP status, modulo 256.
_STATUSES = {status % 256: status for status in (400, 401, 403, 404, 429, 500, 502, 503, 504, 529)}
# Leaving plan mode unattended would approve every tool.
_WRITING_TOOLS = ["run_shell_command", "write_file", "replace", "enter_plan_mode", "exit_plan_mode"]
# By default it retries for four minutes. Ralph can wait for longer with no job running.
_DEFAULTS = {"general": {"maxAttempts": 4}}
_PER_RUN = ("settings.json", "tmp", "history", "projects.json")
# With either of these, its shell gets little more than PATH and HOME, whatever its settings say.
_SIGNS_OF_GITHUB = frozenset({"GITHUB_SHA", "SURFACE"})


class _Events(EventReader):
    _session = ""
    _error = ""
    _totals = Json()
    # The part of the message that the log has not shown, as it arrives in pieces.
    _unshown = ""

    def take(self, kind: str, event: Json) -> str | None:
        if kind == "message":
            return self._piece(event["content"].text) if event["role"].text == "assistant" else None
        shown, self._unshown = [self._unshown], ""
        match kind:
            case "init":
                self._session = event["session_id"].text
            case "tool_use":
                self.text = ""
                shown.append(tool_call(event["tool_name"].text, event["parameters"]))
            case "tool_result" if event["error"]:
                shown.append(f"  failed: {brief(event['error']['message'].text)}")
            case "error":
                self._error = event["message"].text
                shown.append(brief(self._error))
            case "result":
                self.completed = event["status"].text == "success"
                self._error, self._totals = event["error"]["message"].text or self._error, event["stats"]["models"]
        return "\n".join(filter(None, shown))

    def _piece(self, piece: str) -> str:
        self.text = (self.text + piece)[-MAX_FINAL_TEXT:]
        lines, _, self._unshown = (self._unshown[-2000:] + piece).rpartition("\n")
        return lines

    def close(self, exit_code: int, errors: str) -> None:
        self._read_session()
        self.meter.set_totals({model: _total(stats) for model, stats in self._totals.items()})
        if exit_code == _NO_CREDENTIALS:
            self.problem = ProviderError(Fault.CREDENTIALS, self._error or errors)
        elif exit_code == _TURN_LIMIT:
            self.problem = ProviderError.out_of_turns(self.request.max_turns)
        elif exit_code in _STATUSES or (self._error and not self.completed):
            self.problem = api_error(_STATUSES.get(exit_code, 0), self._error or errors)

    def _read_session(self) -> None:
        """Read the session file, because only that has each request's size and an interrupted run's usage."""
        if not re.fullmatch(r"[\w-]+", self._session):
            return
        counted = ""
        for line in events_in(next(self.request.scratch.glob(f".gemini/tmp/*/chats/*{self._session[:8]}.jsonl"), None)):
            if (tokens := line["tokens"]) and line["id"].text != counted:
                counted, output = line["id"].text, tokens["output"].count + tokens["thoughts"].count
                used = Tokens(tokens["input"].count, output, tokens["cached"].count)
                self.meter.add_request(used, line["model"].text)


class Gemini(Adapter):
    name, title, program = "gemini", "Gemini CLI", "gemini"
    key_names = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    variables = "GEMINI_* GOOGLE_GEMINI_* GOOGLE_GENAI_* GOOGLE_CLOUD_* DBUS_SESSION_BUS_ADDRESS"
    provider_switches = ("GOOGLE_GENAI_USE_VERTEXAI",)
    login_command = "gemini"
    package, version = "@google/gemini-cli", "0.72.0"
    oldest_node = 20
    provider = providers.GOOGLE
    events = _Events
    settings_folder, settings_variable = "", "GEMINI_CLI_HOME"
    login_files = (".gemini/oauth_creds.json",)
    login_hosts = ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com")
    confined_files: ClassVar = {".gemini/settings.json": json.dumps({"privacy": {"usageStatisticsEnabled": False}})}
    optional_hosts = ("play.googleapis.com",)

    def loads_agents_md(self, cwd: Path) -> bool:
        return False

    def is_logged_in(self, env: Mapping[str, str]) -> bool:
        return super().is_logged_in(env) or mentions(self.folder(env) / ".gemini/settings.json", '"selectedType"')

    def launch(self, request: Request) -> Launch:
        own, mode = self.folder(request.env) / ".gemini", "default" if request.read_only else "yolo"
        argv = [*self.command, "--output-format", "stream-json", "--approval-mode", mode, "--skip-trust"]
        argv += request.folder_option("--include-directories")
        argv += option("--model", request.model)
        settings: dict[str, Any] = {"general": {"enableAutoUpdate": False}}
        env = {
            "GEMINI_CLI_HOME": str(request.scratch),
            "NO_BROWSER": "true",
            "GOOGLE_GEMINI_BASE_URL": request.base_url,
        }
        if (key := self.key_in(request.env)) and not request.env.get("GOOGLE_GENAI_USE_VERTEXAI"):
            settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
            env["GEMINI_API_KEY"] = key
        elif request.is_confined and (own / "oauth_creds.json").exists():
            settings["security"] = {"auth": {"selectedType": "oauth-personal"}}
        if request.read_only:
            settings["tools"] = {"exclude": _WRITING_TOOLS}
            # An empty list would allow every MCP server.
            argv += ["--allowed-mcp-server-names=ralph-allows-none"]
        elif (request.cwd / ".gemini/settings.json").is_file():
            # `--skip-trust` takes effect too late for the project's settings to be read.
            env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        if request.max_turns:
            settings["model"] = {"maxSessionTurns": request.max_turns}
        _lay_out_home(own, request.scratch / ".gemini", settings)
        return Launch([*argv, *request.extra_args], env, request.prompt, withheld=_SIGNS_OF_GITHUB)


def _lay_out_home(own: Path, home: Path, settings: dict[str, Any]) -> None:
    """Make a home folder with a copy of the user's settings, because some have no flag or variable."""
    home.mkdir()
    for entry in own.glob("*"):
        if entry.name not in _PER_RUN:
            (home / entry.name).symlink_to(entry.absolute())
    theirs = settings_in(own / "settings.json")
    (home / "settings.json").write_text(json.dumps(merged(merged(_DEFAULTS, theirs), settings)))


def _total(stats: Json) -> Tokens:
    # `total_tokens` includes thoughts, which are billed as output.
    output = max(stats["total_tokens"].count - stats["input_tokens"].count, stats["output_tokens"].count)
    return Tokens(stats["input_tokens"].count, output, stats["cached"].count)
