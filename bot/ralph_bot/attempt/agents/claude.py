"""Claude Code."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

from ralph_bot.attempt.agents import providers
from ralph_bot.attempt.agents.adapter import Adapter, EventReader, brief, option, tool_call
from ralph_bot.attempt.agents.events import Json, folder_in, mentions, settings_in
from ralph_bot.attempt.agents.faults import ProviderError, api_error
from ralph_bot.attempt.agents.protocol import Launch, Request
from ralph_bot.attempt.agents.usage import Tokens, configured_price
from ralph_bot.loop.model.result import Fault

_FAULTS = {
    "rate_limit": Fault.RATE_LIMIT,
    "authentication_failed": Fault.CREDENTIALS,
    "billing_error": Fault.NO_CREDIT,
    "server_error": Fault.OUTAGE,
}
_LATEST_TIME = 1e11


class ClaudeEvents(EventReader):
    _message_id = ""
    _error = ""
    _resets_at: datetime | None = None
    _refusals = 0

    def take(self, kind: str, event: Json) -> str | None:
        match kind, event["subtype"].text:
            case "system", "init":
                self.meter.model = event["model"].text or self.meter.model
                failed = [server["name"].text for server in event["mcp_servers"] if server["status"].text == "failed"]
                return "\n".join(f"The MCP server {brief(name)} did not start." for name in failed)
            case "system", "api_retry":
                return self._retry(event)
            case "rate_limit_event", _:
                limit = event["rate_limit_info"]
                resets_at = limit["resetsAt"].amount if limit["status"].text == "rejected" else 0
                self._resets_at = datetime.fromtimestamp(resets_at, UTC) if 0 < resets_at < _LATEST_TIME else None
            case "assistant", _:
                return self._message(event)
            case "user", _:
                failed = [block["content"].text for block in event["message"]["content"] if block["is_error"]]
                return "\n".join(f"  failed: {brief(text)}" for text in failed)
            case "result", subtype:
                self._result(subtype, event)
        return None

    def _retry(self, event: Json) -> str:
        status, error = event["error_status"].count, event["error"].text
        self.problem = api_error(status, error) if status else ProviderError(Fault.OUTAGE, error)
        # It would retry a refused key for three minutes. One retry is enough to refresh a login.
        self._refusals = self._refusals + 1 if status == 401 else 0
        if self._refusals > 1:
            self.end_run(self.problem)
        return f"The request failed ({status or 'no answer'}: {error}); retrying."

    def _message(self, event: Json) -> str:
        message = event["message"]
        self._error = event["error"].text
        if not self._error:
            self.problem, self._refusals = None, 0
        # Each block of a message arrives as an event of its own, with the whole message's usage.
        if message["usage"] and not self._error and (message["id"].text or None) != self._message_id:
            self._message_id, usage = message["id"].text, message["usage"]
            read, written = usage["cache_read_input_tokens"].count, usage["cache_creation_input_tokens"].count
            tokens = Tokens(usage["input_tokens"].count + read + written, usage["output_tokens"].count, read, written)
            self.meter.add_request(tokens, message["model"].text)
        shown = []
        for block in message["content"]:
            if block["type"].text == "tool_use":
                if not (_limits_its_cost(self.request) and self.meter.has_only_listed_prices):
                    self.enforce_budget()
                shown.append(tool_call(block["name"].text, block["input"]))
            elif text := block["text"].text:
                shown.append(text)
                self.text = self.text if self._error else text
        return "\n".join(shown)

    def _result(self, subtype: str, event: Json) -> None:
        self.meter.reported_cost = event["total_cost_usd"].amount
        self.meter.set_totals({model: _total(usage) for model, usage in event["modelUsage"].items()})
        said = event["result"].text or event["error"].text or "\n".join(error.text for error in event["errors"])
        if subtype == "error_max_turns":
            self.problem = ProviderError.out_of_turns(self.request.max_turns)
        elif subtype == "error_max_budget_usd":
            self.problem = ProviderError.out_of_budget(self.request.budget_usd)
        elif event["terminal_reason"].text == "prompt_too_long":
            self.problem = ProviderError(Fault.OVERFLOW, said)
        elif event["is_error"]:
            # An API failure has the subtype "success" too.
            problem = api_error(event["api_error_status"].count, said, self._resets_at)
            self.problem = replace(problem, fault=_FAULTS.get(self._error, problem.fault))
        else:
            self.text, self.problem, self.completed = said, None, True


class Claude(Adapter):
    name, title, program = "claude", "Claude Code", "claude"
    key_names = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN")
    variables = (
        "ANTHROPIC_* CLAUDE_* CLAUDE_CODE_SKIP_BEDROCK_AUTH CLAUDE_CODE_SKIP_VERTEX_AUTH CLAUDE_CODE_SKIP_FOUNDRY_AUTH "
        "CLOUD_ML_REGION VERTEX_REGION_* DISABLE_* MCP_*TIMEOUT MAX_*_TOKENS BASH_*_MS API_TIMEOUT_MS IS_SANDBOX"
    )
    provider_switches = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
    login_command = "claude auth login"
    package, version = "@anthropic-ai/claude-code", "2.1.358"
    oldest_node = 18
    provider = providers.ANTHROPIC
    events = ClaudeEvents
    settings_folder, settings_variable = ".claude", "CLAUDE_CONFIG_DIR"
    login_files = (".credentials.json",)
    login_hosts = ("api.anthropic.com", "console.anthropic.com", "platform.claude.com", "claude.ai")
    confined_env: ClassVar = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    optional_hosts = ("*.anthropic.com", "*.claude.ai")

    def loads_agents_md(self, cwd: Path) -> bool:
        return not (cwd / "CLAUDE.md").exists()

    def is_logged_in(self, env: Mapping[str, str]) -> bool:
        # On macOS the login is in the keychain, and only the account's name is in a file.
        account = folder_in(env, "CLAUDE_CONFIG_DIR", "") / ".claude.json"
        return super().is_logged_in(env) or mentions(account, '"oauthAccount"')

    def launch(self, request: Request) -> Launch:
        argv = [*self.command, "-p", "--output-format", "stream-json", "--verbose"]
        if request.read_only:
            argv += ["--tools", "Read,Grep,Glob", "--strict-mcp-config", "--permission-mode", "dontAsk"]
        else:
            # It refuses --dangerously-skip-permissions as root.
            argv += ["--allowedTools", "Bash", *_mcp_rules(request.cwd), "--permission-mode", "acceptEdits"]
        argv += request.folder_option("--add-dir")
        argv += option("--model", request.model)
        argv += option("--max-turns", request.max_turns)
        if request.budget_usd and _limits_its_cost(request):
            argv += ["--max-budget-usd", f"{max(request.budget_usd, 0.0001):.4f}"]
        env = {"DISABLE_AUTOUPDATER": "1", "ANTHROPIC_BASE_URL": request.base_url}
        return Launch([*argv, *request.extra_args], env, request.prompt)


def _mcp_rules(project: Path) -> list[str]:
    """Return a rule that allows the tools of each of the project's MCP servers. No one rule allows them all."""
    servers = Json(settings_in(project / ".mcp.json"))["mcpServers"]
    return [f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', name)}" for name, _ in servers.items()]


def _limits_its_cost(request: Request) -> bool:
    """Claude Code cannot be told a price, so Ralph enforces the budget for a model that is in `prices`."""
    return configured_price(request.model or "", request.prices) is None


def _total(usage: Json) -> Tokens:
    read, written = usage["cacheReadInputTokens"].count, usage["cacheCreationInputTokens"].count
    return Tokens(usage["inputTokens"].count + read + written, usage["outputTokens"].count, read, written)
