"""Every configuration key, with its default. Durations are in seconds."""

import posixpath
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator, model_validator
from pydantic_settings import NoDecode

from ralph_bot.config.chores import Chore
from ralph_bot.config.hosts import host_pattern, outside_path, relayed_port
from ralph_bot.config.preview import Preview
from ralph_bot.model import Model


def _number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("It should be a number")
    return value


def _word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _pattern_in_the_tree(pattern: str) -> str:
    pattern = re.sub(r"^\./", "/", pattern.strip().replace("\\", "/"))
    if (
        not pattern.strip("/")
        or "\0" in pattern
        or re.match(r"~|[A-Za-z]:|\$HOME", pattern)
        or ".." in pattern.split("/")
    ):
        raise ValueError("Give a path or a pattern inside the repository, such as `.env` or `data/*.sqlite`")
    return pattern


def _variable_patterns(written: object) -> object:
    """Accept `A, B` and `$A` too, and the JSON of a list, which RALPH_PASS_ENV may hold."""
    items = [written] if isinstance(written, str) else written
    if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
        return written
    patterns = re.findall(r"""[^\s,"'$\[\]{}]+""", " ".join(items))
    if not all(re.fullmatch(r"[\w*][\w.*-]*", pattern) for pattern in patterns):
        raise ValueError('Give only names, as in ["DATABASE_URL", "MYAPP_*"]. The values come from your shell')
    return patterns


_NUMBER, _ANY_CASE = BeforeValidator(_number), BeforeValidator(_word)
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False), _NUMBER]
Timeout = Annotated[float, Field(gt=0, allow_inf_nan=False), _NUMBER]
Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False), _NUMBER]
DollarsOrZero = Annotated[float, Field(ge=0, allow_inf_nan=False), _NUMBER]
Count = Annotated[int, Field(gt=0), _NUMBER]
CountOrZero = Annotated[int, Field(ge=0), _NUMBER]
OutsidePath = Annotated[str, AfterValidator(outside_path)]
StepName = Annotated[Literal["plan", "story", "split", "repair", "feedback", "merge", "review"], _ANY_CASE]

MAX_PARALLEL_STORIES = 16
AGENT_NAMES = ("auto", "claude", "codex", "gemini", "copilot", "opencode", "cursor", "amp")

# Ralph's own settings and the workflows that run it: no agent may change them.
ALWAYS_PROTECTED = ("/.github/workflows/", "/.ralph/config.toml", "/.ralph/prompts/", "/ralph.json")

# Files that make an agent, an editor, a shell or git run commands. A negated pattern in `protected_paths` frees one.
TOOL_SETTINGS = (
    *(".mcp.json", "**/.claude/settings*.json", "**/.claude/hooks/", "**/.codex/config.toml", "**/.codex/hooks*"),
    *("**/.gemini/settings.json", "opencode.json*", "**/.opencode/plugin*/", "**/.opencode/tool*/"),
    *("/.github/mcp.json", "/.github/hooks/", "/.github/copilot/settings*.json", "**/.cursor/*.json"),
    *("**/.amp/settings.json*", "**/.vscode/tasks.json", "**/.vscode/settings.json", "**/.vscode/launch.json"),
    *("**/.vscode/mcp.json", "*.code-workspace", "**/.idea/", "**/.zed/", "**/.devcontainer/", ".devcontainer.json"),
    *(".envrc", "mise*.toml", ".mise*.toml", "**/.husky/", "**/.githooks/", "*lefthook*.y*ml"),
    ".pre-commit-config.yaml",
)

DEPENDENCY_FILES = (
    *("package.json", "package-lock.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock", "bun.lock*"),
    *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "requirements/", "uv.lock", "poetry.lock"),
    *("Pipfile*", "go.mod", "go.sum", "Cargo.toml", "Cargo.lock", "pom.xml", "*.gradle", "*.gradle.kts"),
    *("Gemfile*", "composer.json", "composer.lock", "*.csproj", "mix.exs", "mix.lock"),
)


class Gate(Model):
    model_config = ConfigDict(extra="forbid")

    cmd: str = Field(min_length=1)
    blocking: bool = True
    timeout: Timeout = 600
    working_dir: str = "."
    env: dict[str, str] = Field(default_factory=dict)
    paths: list[str] = Field(default_factory=list)
    keep: list[str] = Field(default_factory=list)
    confine: bool = True

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_bare_command(cls, gate: object) -> object:
        return {"cmd": gate} if isinstance(gate, str) else gate

    @field_validator("cmd")
    @classmethod
    def _is_a_command(cls, command: str) -> str:
        if not command.strip():
            raise ValueError("A blank command always passes. Give the command, or remove the gate")
        if "\0" in command:
            raise ValueError("A command cannot hold a NUL character. Remove it")
        # Text pasted from a web page can have no-break spaces, which the shell would treat as part of a word.
        return command.replace("\xa0", " ")

    @field_validator("working_dir")
    @classmethod
    def _stays_in_the_tree(cls, folder: str) -> str:
        folder = posixpath.normpath(folder.strip().replace("\\", "/"))
        if re.match(r"/|~|[A-Za-z]:|\.\.(?:/|$)", folder):
            raise ValueError("It lies outside the repository. Give a folder from its root, such as `packages/web`")
        return folder

    @field_validator("env", mode="before")
    @classmethod
    def _values_are_text(cls, env: object) -> object:
        """Accept booleans and numbers, as in `CI = true` and `PORT = 8080`."""
        if not isinstance(env, dict):
            return env
        return {name: str(value).lower() if isinstance(value, int | float) else value for name, value in env.items()}


class Price(Model):
    """A model's price, in dollars for a million tokens. Cached tokens cost the same as other input unless it is set."""

    model_config = ConfigDict(extra="forbid")

    input: DollarsOrZero
    output: DollarsOrZero
    cache_read: DollarsOrZero | None = None
    cache_write: DollarsOrZero | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_number_is_the_price_of_every_token(cls, price: object) -> object:
        if isinstance(price, dict) and price and not price.keys() & cls.model_fields.keys():
            raise ValueError('Give `input` and `output`, and put a name that has a dot in quotes, as in "gpt-4.1"')
        return price if isinstance(price, dict | Price) else {"input": price, "output": price}


class Config(Model):
    model_config = ConfigDict(extra="forbid")

    # The agent
    agent: Annotated[str, _ANY_CASE] = "auto"
    agent_command: str | None = None
    agent_version: str | None = None
    agent_args: list[str] = Field(default_factory=list)
    agent_secrets: list[str] = Field(default_factory=list)
    agent_timeout: Timeout = 1800
    base_url: str | None = None
    copilot_uses_job_token: bool = False
    max_turns: Count | None = None
    model: str | None = None
    models: dict[StepName, str] = Field(default_factory=dict)
    escalation: list[str] = Field(default_factory=list)
    allowed_agents: list[str] = Field(default_factory=list)
    allowed_models: list[str] = Field(default_factory=list)

    # Confinement
    confine: bool = True
    allowed_hosts: list[Annotated[str, AfterValidator(host_pattern)]] = Field(default_factory=list)
    allowed_ports: list[Annotated[int, _NUMBER, AfterValidator(relayed_port)]] = Field(
        default_factory=list, max_length=100
    )
    readable_paths: list[OutsidePath] = Field(default_factory=list)
    writable_paths: list[OutsidePath] = Field(default_factory=list)
    pass_env: Annotated[list[str], NoDecode, BeforeValidator(_variable_patterns)] = Field(default_factory=list)

    # Verification
    setup: str | None = None
    setup_timeout: Timeout = 900
    dependency_files: list[str] = Field(default_factory=lambda: list(DEPENDENCY_FILES))
    copy_files: list[Annotated[str, AfterValidator(_pattern_in_the_tree)]] = Field(default_factory=list)
    fix: str | None = None
    quality_gates: dict[str, Gate] = Field(default_factory=dict)
    gate_secrets: list[str] = Field(default_factory=list)
    protected_paths: list[str] = Field(default_factory=list)
    allowed_credential_files: list[str] = Field(default_factory=list)
    max_changed_files: Count = 500
    max_changed_lines: Count = 20_000
    proof: Annotated[Literal["report", "require", "off"], _ANY_CASE] = "report"
    max_proof_runs: Annotated[int, Field(ge=2), _NUMBER] = 6
    proof_budget: Seconds = 600
    review: bool = True
    preview: Preview | None = None

    # Limits
    max_iterations: Count | None = None
    max_cost_usd: Dollars = 25
    max_cost_usd_per_call: Dollars | None = None
    max_cost_usd_per_day: Dollars | None = 50
    max_cost_usd_per_month: Dollars | None = None
    prices: dict[str, Price] = Field(default_factory=dict)
    max_tokens: Count = 100_000_000
    max_calls_per_hour: Count = 100
    max_parallel: Count = 3
    parallel_stories: Annotated[Count, Field(le=MAX_PARALLEL_STORIES)] = 1
    max_repairs: CountOrZero = 3
    max_wait: Annotated[Seconds, Field(le=86400)] = 1800

    # People
    planning: Annotated[Literal["auto", "always"], _ANY_CASE] = "auto"
    approve_plan: bool = False
    questions: Annotated[Literal["ask", "assume"], _ANY_CASE] = "ask"
    progress_comments: Annotated[Literal["status", "each"], _ANY_CASE] = "status"
    trusted_bots: list[str] = Field(default_factory=list)
    keep_transcripts: bool | None = None
    report_issue: Count | None = None
    chores: dict[str, Chore] = Field(default_factory=dict)

    # Checks
    ignore_checks: list[str] = Field(default_factory=list)
    checks_grace: Seconds = 90
    checks_poll: Seconds = 180
    checks_timeout: Timeout = 7200

    # The branch and the pull request
    base_branch: str | None = None
    open_pr: Annotated[Literal["first_commit", "at_end"], _ANY_CASE] = "first_commit"
    commit_message: str | None = None
    commit_prefix: str = ""
    pr_title: str | None = None
    allowed_labels: list[str] | None = None
    sign_off: bool = False
    sign_commits: bool = False

    # Memory
    token_budget: Count = 8000
    max_progress_lines: CountOrZero = 100
    include_full_agents_md: bool = True
    warning_after_iterations: CountOrZero = 3

    @field_validator("agent_command")
    @classmethod
    def _auto_means_detection(cls, command: str | None) -> str | None:
        return None if _word(command) in ("", "auto") else command

    @property
    def has_blocking_gate(self) -> bool:
        return any(gate.blocking for gate in self.quality_gates.values())

    @property
    def named_secrets(self) -> dict[str, str]:
        """Return each secret that the configuration names, with the key that names it."""
        return dict.fromkeys(self.agent_secrets, "agent_secrets") | dict.fromkeys(self.gate_secrets, "gate_secrets")

    @property
    def protected(self) -> list[str]:
        # Ralph's own patterns come last, so that a user's negated pattern cannot cancel them.
        return [*TOOL_SETTINGS, *self.protected_paths, *ALWAYS_PROTECTED]
