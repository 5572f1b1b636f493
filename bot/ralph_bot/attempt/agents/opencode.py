"""OpenCode, which also reaches local models."""

import json
import os
import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from ralph_bot.attempt.agents import providers
from ralph_bot.attempt.agents.adapter import Adapter, EventReader, Route, brief, option, tool_call
from ralph_bot.attempt.agents.events import Json, folder_in, mentions
from ralph_bot.attempt.agents.faults import ProviderError, after, api_error, error_from_text
from ralph_bot.attempt.agents.protocol import Launch, Request
from ralph_bot.attempt.agents.usage import Tokens
from ralph_bot.config.load import merged
from ralph_bot.errors import BadInput
from ralph_bot.loop.model.result import Fault

# The providers whose protocol it knows, with the key and the address of each. A model's name starts with its provider.
PROVIDERS = {
    "opencode": ("OPENCODE_API_KEY", providers.OPENCODE.url),
    "openrouter": ("OPENROUTER_API_KEY", providers.OPENROUTER.url),
    "anthropic": ("ANTHROPIC_API_KEY", f"{providers.ANTHROPIC.url}/v1"),
    "openai": ("OPENAI_API_KEY", providers.OPENAI.url),
    "google": ("GOOGLE_GENERATIVE_AI_API_KEY", f"{providers.GOOGLE.url}/v1beta"),
}
_LOGIN_HOSTS = ("opencode.ai", "api.anthropic.com", "api.openai.com", "auth.openai.com", "chatgpt.com", "openrouter.ai")
_FAILED_REQUEST = re.compile(r'timestamp=\S+ level=ERROR \S+ message="stream error" .* small=false .*error="(.*)"')
_SCHEMA_LINE = b'\n  "$schema": "https://opencode.ai/config.json",'
_FAULTS = {"ContextOverflowError": Fault.OVERFLOW, "ProviderAuthError": Fault.CREDENTIALS}


class _Events(EventReader):
    _retrying = ""

    def __init__(self, adapter: Adapter, request: Request) -> None:
        super().__init__(adapter, request)
        self._settings_files = _settings_files(request.cwd)

    def feed_error(self, line: str) -> None:
        if failed := _FAILED_REQUEST.match(line[:2000]):
            self._retrying = failed[1]

    def close(self, exit_code: int, errors: str) -> None:
        # OpenCode adds a line to the project's settings as it starts, which is not the agent's change.
        for file, content in _settings_files(self.request.cwd).items():
            before = self._settings_files.get(file, content)
            if content != before and content.replace(_SCHEMA_LINE, b"", 1) == before.removeprefix(BOM_UTF8).lstrip():
                file.write_bytes(before)
        if self._retrying and not (self.completed or self.problem):
            problem = error_from_text(self._retrying)
            self.problem = ProviderError(Fault.OUTAGE, self._retrying) if problem.fault is Fault.AGENT else problem

    def take(self, kind: str, event: Json) -> str | None:
        part, self._retrying = event["part"], ""
        match kind:
            case "step_start":
                self.completed, self.problem = False, None
            case "text":
                self.text = part["text"].text
                return self.text
            case "tool_use":
                call, error = tool_call(part["tool"].text, part["state"]["input"]), part["state"]["error"].text
                return f"{call}\n  failed: {brief(error)}" if error else call
            case "step_finish":
                self._step(part)
            case "error":
                self.problem = _problem(event["error"])
                return brief(self.problem.said)
        return None

    def _step(self, part: Json) -> None:
        tokens = part["tokens"]
        read, written = tokens["cache"]["read"].count, tokens["cache"]["write"].count
        output = tokens["output"].count + tokens["reasoning"].count
        self.meter.add_request(Tokens(tokens["input"].count + read + written, output, read, written))
        self.meter.reported_cost += part["cost"].amount
        # There is no closing event: the run is over when a step calls no tool.
        self.completed = part["reason"].text != "tool-calls"
        if not self.completed:
            self.end_turn()


class OpenCode(Adapter):
    name, title, program = "opencode", "OpenCode", "opencode"
    key_names = tuple(key for key, _ in PROVIDERS.values())
    variables = "OPENCODE_* ANTHROPIC_BASE_URL OPENAI_BASE_URL OLLAMA_*"
    provider_switches = ("OPENCODE_CONFIG", "OPENCODE_CONFIG_CONTENT")
    login_command = "opencode auth login"
    package, version = "opencode-ai", "1.19.5"
    events = _Events
    settings_folder = ".local/share/opencode"
    login_files = ("auth.json",)
    login_hosts = _LOGIN_HOSTS
    confined_env: ClassVar = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_LSP_DOWNLOAD": "1"}
    optional_hosts = ("models.dev", "*.opencode.ai")
    ecosystems = ("node",)

    def route(self, request: Request) -> Route | None:
        key, url = PROVIDERS.get(self._provider_of(request), ("", ""))
        keys = tuple(name for name in self.keys_in(request.env) if name == key)
        if request.base_url:
            return Route(request.base_url, keys) if keys or not url else None
        # Its own settings may send the provider's requests elsewhere.
        return Route(url, keys) if keys and not any(map(request.env.get, self.provider_switches)) else None

    def _provider_of(self, request: Request) -> str:
        keys = self.keys_in(request.env)
        with_key = next((name for name, (key, _) in PROVIDERS.items() if key in keys), "")
        return request.model.partition("/")[0] if request.model else with_key

    def is_logged_in(self, env: Mapping[str, str]) -> bool:
        return mentions(folder_in(env, "XDG_DATA_HOME", ".local/share") / "opencode/auth.json", '"type"')

    def launch(self, request: Request) -> Launch:
        # Without a title it asks the model for one.
        argv = [*self.command, "run", "--format", "json", "--auto", "--title", "Ralph"]
        # While it waits to retry a request, only its log says so.
        argv += ["--print-logs", "--log-level", "ERROR"]
        argv += option("--model", request.model)
        settings = Json.parse(request.env.get("OPENCODE_CONFIG_CONTENT") or "{}").value
        if not isinstance(settings, dict):
            raise BadInput("OPENCODE_CONFIG_CONTENT is not a JSON object. Correct it, or unset it.")
        if request.read_only:
            # Its `plan` agent can still write through the shell. An MCP tool is called SERVER_TOOL.
            settings = merged(settings, {"permission": {"edit": "deny", "bash": "deny", "*_*": "deny"}})
            # That pattern also matches the permission to read outside the project, and the last match wins.
            if folders := {f"{path.parent}/*": "allow" for path in request.attachments}:
                settings = merged(settings, {"permission": {"external_directory": folders}})
        if request.base_url and request.is_confined and not request.model and (name := self._provider_of(request)):
            only = {"enabled_providers": [name], "provider": {name: {"options": {"baseURL": request.base_url}}}}
            settings = merged(settings, only)
        elif request.base_url:
            settings = merged(settings, {"provider": _provider(request.model or "", request.base_url)})
        # It takes the project's folder from PWD.
        env = {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), "OPENCODE_DISABLE_AUTOUPDATE": "1"}
        return Launch([*argv, *request.extra_args], env | {"PWD": str(request.cwd)}, request.prompt)


def _provider(model: str, base_url: str) -> dict[str, Any]:
    provider, _, name = model.partition("/")
    if not name:
        raise BadInput('With `base_url`, OpenCode needs a `model` that names its provider, such as "ollama/qwen3".')
    settings: dict[str, Any] = {"options": {"baseURL": base_url}, "models": {name: {}}}
    if provider not in PROVIDERS:
        settings["npm"] = "@ai-sdk/openai-compatible"
    return {provider: settings}


def _settings_files(project: Path) -> dict[Path, bytes]:
    files = (project / folder / name for folder in (".", ".opencode") for name in ("opencode.json", "opencode.jsonc"))
    return {file: file.read_bytes() for file in files if file.is_file() and os.access(file, os.R_OK | os.W_OK)}


def _problem(error: Json) -> ProviderError:
    name, data = error["name"].text, error["data"]
    said = data["message"].text or name
    if name in _FAULTS:
        return ProviderError(_FAULTS[name], said)
    if "ModelNotFound" in name or said.startswith("Model not found"):
        return ProviderError(Fault.AGENT_MISSING, said)
    wait = Json.parse(data["responseHeaders"]["retry-after"].text).amount
    code = Json.parse(data["responseBody"].text)["error"]["code"].text
    return api_error(data["statusCode"].count, f"{said} ({code})" if code else said, after(wait))
