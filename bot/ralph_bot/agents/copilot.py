"""GitHub's Copilot CLI."""

from collections.abc import Mapping

from ralph_bot.agents.adapter import Adapter, mentions, settings_folder
from ralph_bot.agents.events import Event, EventReader, brief, tool_call
from ralph_bot.agents.faults import Trouble, api_trouble
from ralph_bot.agents.meter import Tokens
from ralph_bot.agents.protocol import Launch, Request
from ralph_bot.loop.result import Fault

USAGE_FILE = "copilot-usage.json"
_IMPLIED_STATUS = {"authentication": 401, "authorization": 403, "quota": 402, "rate_limit": 429, "context_limit": 413}


class Copilot(Adapter):
    name, title, program = "copilot", "Copilot CLI", "copilot"
    key_names = ("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY")
    provider_switches = ("COPILOT_PROVIDER_BASE_URL",)
    login_command = "copilot login"
    package, version = "@github/copilot", "1.0.102"

    def is_logged_in(self, env: Mapping[str, str]) -> bool:
        return mentions(settings_folder(env, "COPILOT_HOME", ".copilot") / "config.json", '"login"')

    def launch(self, request: Request) -> Launch:
        argv = [self.program, "--output-format", "json", "--allow-all-tools", "--no-ask-user"]
        # Its built-in MCP server would act on GitHub with the token.
        argv += ["--disable-builtin-mcps", "--usage-output-file", str(request.scratch / USAGE_FILE)]
        if request.read_only:
            argv += ["--deny-tool=shell", "--deny-tool=write"]
        env = {"COPILOT_AUTO_UPDATE": "false"}
        if request.model:
            env["COPILOT_MODEL"] = request.model
        if request.base_url:
            env["COPILOT_PROVIDER_BASE_URL"] = request.base_url
        return Launch([*argv, *request.extra_args], env, request.prompt)

    def reader(self, request: Request) -> "_Events":
        return _Events(self, request)


class _Events(EventReader):
    _calls_tools = False

    def take(self, kind: str, event: Event) -> str | None:
        data = event["data"]
        match kind:
            case "assistant.message":
                self.text, self.trouble = data["content"].text or self.text, None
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
                self.trouble = api_trouble(status, data["message"].text)
                return brief(data["message"].text)
            case "result":
                self.completed = not event["exitCode"]
        return None

    def close(self, exit_code: int, errors: str) -> None:
        file = self.request.scratch / USAGE_FILE
        report = Event.parse(file.read_text(errors="replace")) if file.is_file() else Event()
        for model, metrics in report["modelMetrics"].items():
            usage = metrics["usage"]
            counts = (usage[f"{name}Tokens"].count for name in ("input", "output", "cacheRead", "cacheWrite"))
            self.meter.set_total(Tokens(*counts), model, metrics["requests"]["count"].count)
        # Without a login it ends before its first event.
        if errors.startswith(("Error: No authentication information", "Error: Authentication")):
            self.trouble = self.trouble or Trouble(Fault.CREDENTIALS, errors)
