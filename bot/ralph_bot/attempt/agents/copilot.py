"""GitHub's Copilot CLI."""

import re
import uuid
from collections.abc import Mapping

from ralph_bot.attempt.agents.adapter import JOB_TOKEN, Adapter, EventReader, Route, brief, tool_call
from ralph_bot.attempt.agents.events import Json, events_in, mentions
from ralph_bot.attempt.agents.faults import ProviderError, api_error
from ralph_bot.attempt.agents.protocol import Launch, Request
from ralph_bot.attempt.agents.usage import Tokens
from ralph_bot.loop.model.result import Fault

USAGE_FILE = "copilot-usage.json"
_API = "https://api.githubcopilot.com"
_PROVIDER_KEY = "COPILOT_PROVIDER_API_KEY"
# Its search tool is `grep` or `rg`, depending on the model.
_READ_ONLY = ["--available-tools=view,glob,grep,rg", "--deny-tool=shell", "--deny-tool=write"]
_NO_LOGIN = re.compile(r"^Error: (No authentication information|Authentication)", re.MULTILINE)
_IMPLIED_STATUS = {"authentication": 401, "authorization": 403, "quota": 402, "rate_limit": 429, "context_limit": 413}


class _Events(EventReader):
    _calls_tools = False

    def take(self, kind: str, event: Json) -> str | None:
        data = event["data"]
        match kind:
            case "assistant.message":
                self.text, self.problem = data["content"].text or self.text, None
                self.meter.model = data["model"].text or self.meter.model
                self._calls_tools = bool(data["toolRequests"])
                return data["content"].text
            case "assistant.turn_end" if self._calls_tools:
                self.end_turn()
            case "tool.execution_start":
                return tool_call(data["toolName"].text, data["arguments"])
            case "tool.execution_complete" if data["error"]:
                return f"  failed: {brief(data['error']['message'].text)}"
            case "session.error":
                status = data["statusCode"].count or _IMPLIED_STATUS.get(data["errorType"].text, 0)
                # Copilot reports OpenAI's "no credit" error as a rate limit.
                status = 402 if "exceeded your current quota" in data["message"].text else status
                self.problem = api_error(status, data["message"].text)
                return brief(data["message"].text)
            case "result":
                self.completed = not event["exitCode"]
        return None

    def close(self, exit_code: int, errors: str) -> None:
        # Only its session file has each request's size, and a run that is cut short may leave no usage file.
        session = self.adapter.folder(self.request.env) / "session-state" / session_id(self.request)
        for line in events_in(session / "events.jsonl"):
            if line["type"].text == "session.usage_record":
                self.meter.add_request(_tokens(line["data"]["usage"]), line["data"]["usage"]["model"].text)
        file = self.request.scratch / USAGE_FILE
        report = Json.parse(file.read_text(errors="replace")) if file.is_file() else Json()
        self.meter.set_totals({model: _tokens(metrics["usage"]) for model, metrics in report["modelMetrics"].items()})
        # Without a login it ends before its first event.
        if not self.text and _NO_LOGIN.search(errors):
            self.problem = self.problem or ProviderError(Fault.CREDENTIALS, errors)


class Copilot(Adapter):
    name, title, program = "copilot", "Copilot CLI", "copilot"
    key_names = ("COPILOT_GITHUB_TOKEN", _PROVIDER_KEY)
    variables = "COPILOT_* GH_HOST DBUS_SESSION_BUS_ADDRESS"
    provider_switches = ("COPILOT_PROVIDER_BASE_URL",)
    login_command = "copilot login"
    package, version = "@github/copilot", "1.0.102"
    takes_job_token = True
    events = _Events
    settings_folder, settings_variable = ".copilot", "COPILOT_HOME"
    login_files = ("config.json",)
    login_hosts = ("api.github.com", "*.githubcopilot.com")

    def route(self, request: Request) -> Route | None:
        keys, offline = self.keys_in(request.env), {"COPILOT_OFFLINE": "true"}
        if url := request.base_url or request.env.get("COPILOT_PROVIDER_BASE_URL"):
            return Route(url, tuple(name for name in keys if name == _PROVIDER_KEY), env=offline)
        token = JOB_TOKEN if self.job_token_in(request.env) else "COPILOT_GITHUB_TOKEN"
        # The CLI treats GitHub's API as any other provider's, and then cannot choose a model by itself.
        if not (request.model and token in (JOB_TOKEN, *keys)):
            return None
        wire = {"COPILOT_PROVIDER_WIRE_API": "responses"} if re.match(r"gpt-[5-9]", request.model) else {}
        # The API keys its prompt cache on the interaction's id, which the CLI does not send to another provider.
        headers = {"copilot-integration-id": "copilot-developer-cli", "x-interaction-id": session_id(request)}
        return Route(_API, (token,), _PROVIDER_KEY, offline | wire, headers)

    def is_logged_in(self, env: Mapping[str, str]) -> bool:
        return mentions(self.folder(env) / "config.json", '"login"')

    def launch(self, request: Request) -> Launch:
        argv = [*self.command, "--output-format", "json", "--allow-all-tools", "--no-ask-user"]
        # Its built-in MCP server would act on GitHub with the token.
        argv += ["--disable-builtin-mcps", "--usage-output-file", str(request.scratch / USAGE_FILE)]
        argv += ["--session-id", session_id(request)]
        argv += _READ_ONLY if request.read_only else ["--allow-all"]
        argv += [*request.folder_option("--add-dir"), *(f"--attachment={path}" for path in request.images)]
        if token := self.job_token_in(request.env):
            argv += ["--secret-env-vars=COPILOT_GITHUB_TOKEN"]
        env = {
            "COPILOT_AUTO_UPDATE": "false",
            # This makes it read the project's settings. `--trust-folder` cannot be used with `--session-id`.
            "COPILOT_ALLOW_ALL": "false" if request.read_only else "true",
            "COPILOT_GITHUB_TOKEN": token,
            "COPILOT_MODEL": request.model,
            "COPILOT_PROVIDER_BASE_URL": request.base_url,
        }
        return Launch([*argv, *request.extra_args], env, request.prompt)


def session_id(request: Request) -> str:
    """Return an id for the run. Ralph chooses it, because the events give Copilot's own only at the end."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, str(request.scratch)))


def _tokens(usage: Json) -> Tokens:
    return Tokens(*(usage[f"{name}Tokens"].count for name in ("input", "output", "cacheRead", "cacheWrite")))
