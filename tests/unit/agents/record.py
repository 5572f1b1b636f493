"""Records what the real CLIs print, for test_replay.py: `python -m tests.unit.agents.record [CLI[:CASE] ...]`."""

import json
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from ralph_bot.attempt.agents.events import Json
from tests.rig.clis import CLIS, KEY, TOOLS
from tests.rig.model import BAD_KEY, SILENCE, TOO_FAST, Refusal, scripted_model, subscription_limit

RECORDINGS = Path(__file__).parent / "recordings"
RESETS_AT = 4_102_444_800
ALARMING = "Claude AI usage limit reached. 429 rate limit. Invalid API key. Credit balance is too low."
# The files in which a CLI keeps its usage.
_FILES = (
    "home/.copilot/session-state/*/events.jsonl",
    "home/.codex/sessions/*/*/*/*.jsonl",
    "scratch/.gemini/tmp/*/chats/*.jsonl",
    "scratch/copilot-usage.json",
)
_NOISE = ("session.background_tasks_changed", "session.skills_loaded", "session.mcp_servers_loaded")
_LONGEST_TEXT, _LONGEST_LIST = 600, 6


def cases(cli):
    work = cli.shell("echo hello > hello.txt")
    invalid = ("invalid_request_error", "context_length_exceeded", "INVALID_ARGUMENT")
    too_long = {
        "gemini": "The input token count (1300000) exceeds the maximum number of tokens allowed (1048576).",
        "codex": "Your input exceeds the context window of this model.",
        "copilot": "This model's maximum context length is 128000 tokens.",
    }.get(cli.name, "prompt is too long: 230000 tokens > 200000 maximum")
    no_credit = Refusal(400, invalid, "Your credit balance is too low to access the Anthropic API.")
    if cli.name in ("codex", "copilot"):
        no_credit = Refusal(429, ("", "insufficient_quota", ""), "You exceeded your current quota.", TOO_FAST.headers)
    down = Refusal(500, ("api_error", "server_error", "INTERNAL"), "It broke.", TOO_FAST.headers)

    yield "success", [cli.shell(f"echo '{ALARMING}' > notes.txt; cat notes.txt; false")], {}
    yield "bad_key", [BAD_KEY], {}
    yield "rate_limit", [work, TOO_FAST], {}
    yield "outage", [down], {}
    yield "overflow", [Refusal(400, invalid, too_long)], {}
    yield "turn_limit", [work, cli.shell("sleep 2"), cli.shell("sleep 3"), cli.shell("sleep 4")], {"max_turns": 2}
    yield "timeout", [work, SILENCE], {"timeout": 90}
    if cli.name != "gemini":
        yield "no_credit", [no_credit], {}
    if cli.name in ("claude", "opencode"):
        yield "budget", [work, cli.shell("sleep 2"), cli.shell("sleep 3")], {"budget_usd": 0.01}
    if cli.name in ("codex", "opencode"):
        yield "long_wait", [replace(TOO_FAST, headers={"retry-after": "600"})], {"timeout": 90}
    if cli.name == "codex":
        yield "subscription", [subscription_limit(RESETS_AT)], {}
    if cli.name == "copilot":
        yield "no_key", [], {"env": {"COPILOT_PROVIDER_API_KEY": "", "COPILOT_OFFLINE": ""}, "base_url": None}
    if cli.name == "claude":
        login = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": KEY}
        yield "subscription", [subscription_limit(RESETS_AT)], {"env": login}
        yield "no_key", [], {"env": {"ANTHROPIC_API_KEY": ""}}


class Tap:
    """Stands between an agent and its reader."""

    def __init__(self):
        self.recording = {"stdout": []}

    def around(self, agent):
        self._agent, self.name, self.remark, self.launch = agent, agent.name, agent.remark, agent.launch
        return self

    def reader(self, request):
        self._reader = self._agent.reader(request)
        self.feed_error = self._reader.feed_error
        return self

    @property
    def stopped_for(self):
        return self._reader.stopped_for

    def feed(self, line):
        event = Json.parse(line)
        if event["type"].text not in _NOISE:
            self.recording["stdout"].append(trimmed(event.value or line))
        return self._reader.feed(line)

    def finish(self, exit_code, errors):
        self.recording |= {"exit": exit_code, "stderr": errors}
        return self._reader.finish(exit_code, errors)


def trimmed(value):
    """Without the vendors' long prompts and tool lists."""
    if isinstance(value, dict):
        return {key: trimmed(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [trimmed(inner) for inner in value[:_LONGEST_LIST]]
    return "…" if isinstance(value, str) and len(value) > _LONGEST_TEXT else value


def usage_lines(file):
    lines = [file.read_text()] if file.suffix == ".json" else file.read_text().splitlines()
    return [trimmed(json.loads(line)) for line in lines if re.search(r'token_count|turn_context|[tT]okens"', line)]


def record(cli, case, script, options):
    with tempfile.TemporaryDirectory() as name, scripted_model() as model:
        folder, tap = Path(name), Tap()
        model.script, model.final = script, f"The file says: {ALARMING}"
        answer = cli.run(folder, model, agent=tap.around, show=lambda line: None, **options)
        files = {str(file.relative_to(folder)): usage_lines(file) for glob in _FILES for file in folder.glob(glob)}
        text = json.dumps(tap.recording | {"files": files}, ensure_ascii=False)
    for private, public in ((name, "/job"), (name.replace("/", "-"), "-job"), (str(TOOLS), "/tools")):
        text = text.replace(private, public)
    text = re.sub(r"/tmp/(cc-socks|gemini-client)", r"/job/\1", text)
    (RECORDINGS / cli.name).mkdir(parents=True, exist_ok=True)
    (RECORDINGS / cli.name / f"{case}.json").write_text(re.sub(r'(?<=\},) (?=\{"type")', "\n", text) + "\n")
    print(cli, case, answer, flush=True)


if __name__ == "__main__":
    for cli in CLIS:
        for case, script, options in cases(cli):
            if not sys.argv[1:] or {cli.name, f"{cli}:{case}"} & set(sys.argv):
                record(cli, case, script, options)
