"""OpenAI's Codex CLI."""

import json
import re
import tomllib
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from ralph_bot.attempt.agents import providers
from ralph_bot.attempt.agents.adapter import Adapter, EventReader, brief, option
from ralph_bot.attempt.agents.events import Json, events_in
from ralph_bot.attempt.agents.faults import ProviderError, api_error
from ralph_bot.attempt.agents.protocol import Launch, Request
from ralph_bot.attempt.agents.usage import Tokens
from ralph_bot.attempt.confinement.bubblewrap import APPARMOR_SETTING
from ralph_bot.loop.model.result import Fault

_RESET = re.compile(r"try again at (?:([A-Z][a-z]{2} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)")
_STATUS = re.compile(r"\bstatus:? (\d{3})\b")
# Codex reports an error as a sentence only. These sentences contain no HTTP status.
_SENTENCES = {"hit your usage limit": 429, "rate limit": 429, "quota exceeded": 402, "high demand": 500}
# Its read-only sandbox needs user namespaces, which Ubuntu restricts from version 24.04 on.
_REFUSED = re.compile(r'bwrap: [^\\"]{0,100}(?:not permitted|Permission denied|No permissions|namespace)[^\\"]{0,200}')
_NO_SANDBOX = (
    "Codex's read-only sandbox cannot start on this machine, so Codex could not read any file. Allow user "
    f"namespaces (on Ubuntu, run `sudo sysctl -w {APPARMOR_SETTING}=0`; a container must allow them too), "
    "or choose another `agent`."
)


class _Events(EventReader):
    _thread = ""
    _total: Tokens | None = None
    _a_command_succeeded = False

    def take(self, kind: str, event: Json) -> str | None:
        item = event["item"]
        match kind, item["type"].text:
            case "thread.started", _:
                self._thread = event["thread_id"].text
            case "item.completed", "agent_message":
                self.text, self.problem = item["text"].text, None
                return self.text
            case "item.started", "command_execution":
                self.problem = None
                return f"> shell {brief(item['command'].text)}"
            case "item.completed", "command_execution":
                # It reports no model requests, so each command counts as a turn.
                self.end_turn()
                self._a_command_succeeded |= item["exit_code"].value == 0
                return f"  failed: {brief(item['aggregated_output'].text)}" if item["exit_code"] else None
            case "item.completed", "mcp_tool_call":
                self.end_turn()
                return f"> {brief(item['server'].text)} {brief(item['tool'].text)}"
            case "item.completed", "file_change":
                return f"> edit {brief(' '.join(change['path'].text for change in item['changes']))}"
            case "turn.completed", _:
                self._total, self.problem, self.completed = _tokens(event["usage"]), None, True
            case (("error" | "turn.failed"), _):
                said = event["message"].text or event["error"]["message"].text
                self.problem = _problem(said)
                return brief(said) if kind == "error" else None
        return None

    def close(self, exit_code: int, errors: str) -> None:
        """Read the session file. Only that has the model's name, an interrupted run's usage and sandbox errors."""
        sessions = self.adapter.folder(self.request.env) / "sessions"
        known = re.fullmatch(r"[\w-]+", self._thread)
        counted, may_have_no_sandbox = None, self.request.read_only and not self._a_command_succeeded
        for line in events_in(next(sessions.glob(f"*/*/*/*{self._thread}.jsonl"), None) if known else None):
            payload = line["payload"]
            if line["type"].text == "turn_context":
                self.meter.model = payload["model"].text or self.meter.model
            elif payload["type"].text == "token_count" and payload["info"]["total_token_usage"].value != counted:
                counted = payload["info"]["total_token_usage"].value
                self.meter.add_request(_tokens(payload["info"]["last_token_usage"]))
            elif may_have_no_sandbox and (said := _REFUSED.search(json.dumps(payload["output"].value))):
                # The model still answers, although it has seen no file.
                self.problem = ProviderError(Fault.AGENT_MISSING, said[0], message=_NO_SANDBOX)
        if self._total:
            self.meter.set_totals({self.meter.model: self._total})


class Codex(Adapter):
    name, title, program = "codex", "Codex", "codex"
    key_names = ("OPENAI_API_KEY", "CODEX_API_KEY")
    variables = "CODEX_* OPENAI_* DBUS_SESSION_BUS_ADDRESS"
    login_command = "codex login"
    package, version = "@openai/codex", "0.177.3"
    oldest_node = 16
    provider = providers.OPENAI
    events = _Events
    settings_folder, settings_variable = ".codex", "CODEX_HOME"
    login_files = ("auth.json",)
    login_hosts = ("chatgpt.com", "auth.openai.com", "api.openai.com")
    confined_files: ClassVar = {"config.toml": "[analytics]\nenabled = false\n[feedback]\nenabled = false\n"}
    optional_hosts = ("chatgpt.com", "*.chatgpt.com")

    def launch(self, request: Request) -> Launch:
        argv = [*self.command, "exec", "--json", "--disable", "plugins", "-c", "check_for_update_on_startup=false"]
        # Its workspace-write sandbox has no network and a read-only .git, which most projects' tools need.
        # Its read-only sandbox may be unable to start inside Ralph's.
        has_sandbox = request.read_only and not request.is_confined
        argv += ["--sandbox", "read-only"] if has_sandbox else ["--dangerously-bypass-approvals-and-sandbox"]
        home, project = self.folder(request.env), request.cwd
        argv += _without_mcp_servers(home, project) if request.read_only else _with_project_settings(home, project)
        argv += [f"--image={path}" for path in request.images]
        argv += option("--model", request.model)
        # `codex exec` ignores OPENAI_API_KEY.
        key = request.env.get("CODEX_API_KEY", "").strip() or self.key_in(request.env)
        if request.base_url:
            provider = {"name": "ralph", "base_url": request.base_url, "wire_api": "responses"}
            for setting, value in (provider | ({"env_key": "CODEX_API_KEY"} if key else {})).items():
                argv += ["-c", f"model_providers.ralph.{setting}={json.dumps(value)}"]
            argv += ["-c", 'model_provider="ralph"']
        argv += [*request.extra_args, "-"]
        env = {"CODEX_API_KEY": key}
        return Launch(argv, env, request.prompt, needs_namespaces=has_sandbox, needs_read_only_tree=request.read_only)


def _settings(folder: Path) -> Json:
    try:
        return Json(tomllib.loads((folder / "config.toml").read_text(encoding="utf-8-sig")))
    except (OSError, ValueError):
        return Json()


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _with_project_settings(home: Path, project: Path) -> list[str]:
    """Trust the project for this run, unless the user has decided already. `--trust` would be saved for good."""
    name = str(project.resolve())
    if not (project / ".codex/config.toml").is_file() or _settings(home)["projects"][name]:
        return []
    return ["-c", f'projects={{{_quoted(name)}={{trust_level="trusted"}}}}']


def _without_mcp_servers(home: Path, project: Path) -> list[str]:
    """Disable each MCP server by name, because they run outside the sandbox and no setting disables them all."""
    folders = (home, project / ".codex")
    servers = {name: server for folder in folders for name, server in _settings(folder)["mcp_servers"].items()}
    # An entry needs a command or an address even if it is disabled, and Codex may not have read the project's.
    entries = [
        f'{_quoted(name)}={{enabled=false,{"url" if server["url"] else "command"}="unused"}}'
        for name, server in servers.items()
    ]
    return ["-c", f"mcp_servers={{{','.join(entries)}}}"] if entries else []


def _tokens(usage: Json) -> Tokens:
    return Tokens(*(usage[f"{name}_tokens"].count for name in ("input", "output", "cached_input", "cache_write_input")))


def _problem(said: str) -> ProviderError:
    if "ran out of room" in said:
        return ProviderError(Fault.OVERFLOW, said)
    implied = next((status for words, status in _SENTENCES.items() if words in said.lower()), 0)
    return api_error(int(stated[1]) if (stated := _STATUS.search(said)) else implied, said, _reset(said))


def _reset(said: str) -> datetime | None:
    """Parse the time at which a limit resets. Codex gives local time, and omits the date if it is today."""
    if not (stated := _RESET.search(said)):
        return None
    day = f"{stated[1]} {stated[2]}" if stated[1] else f"{datetime.now():%b %d %Y}"
    try:
        return datetime.strptime(f"{day} {stated[3]}", "%b %d %Y %I:%M %p").replace(second=59).astimezone()
    except ValueError:
        return None
