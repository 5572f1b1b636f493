"""Ralph's workflows as a new repository gets them.

They are written in the form that Prettier would give them, so that the project's format check passes.
"""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from ralph_bot.github.repo_address import CHORES_WORKFLOW, OWN_WORKFLOWS, WORKFLOW
from ralph_bot.loop.model.state import FORMAT
from ralph_bot.onboarding.init.draft import InitDraft, Tool
from ralph_bot.onboarding.source import ActionSource
from ralph_bot.onboarding.workflow_file import as_pattern

_PACKAGE = Path(__file__).parents[2]
# Inside the package in a wheel, and at the root of a checkout.
_FOLDERS = (_PACKAGE / "workflows", _PACKAGE.parents[1] / "workflows")
_PRETTIER_SETTINGS = (".prettierrc*", "prettier.config.*", "package.json", ".oxfmtrc*")


@dataclass(frozen=True)
class WorkflowSettings:
    source: ActionSource
    # What the work job gets.
    draft: InitDraft = field(default_factory=InitDraft)
    secrets: Sequence[str] = ()
    ci: Sequence[str] = ()
    # The branches that pull requests go to.
    bases: Sequence[str] = ("main",)
    # When to look for chores that are due, as cron lines.
    chore_times: Sequence[str] = ()
    # This is set if a server receives the events.
    token_url: str | None = None
    # The write permissions of the work job. None of them can change the repository.
    work_writes: Sequence[str] = ()
    single_quotes: bool = False
    is_private: bool = False
    # The format that the source's actions store. It is None if the source may be another release than this one.
    state_format: int | None = FORMAT


def render_workflows(settings: WorkflowSettings) -> dict[str, str]:
    """Return the text of each workflow, by file name."""
    # Actions uses Jinja's default delimiters itself.
    templates = Environment(
        loader=FileSystemLoader(_FOLDERS),
        variable_start_string="<<",
        variable_end_string=">>",
        block_start_string="#%",
        block_end_string="%#",
        trim_blocks=True,
        undefined=StrictUndefined,
        keep_trailing_newline=True,
    )
    templates.filters.update(yaml=as_yaml, step=as_step)
    values = vars(settings) | {key: [as_pattern(name) for name in getattr(settings, key)] for key in ("ci", "bases")}
    wanted = [name for name in OWN_WORKFLOWS if name != CHORES_WORKFLOW or settings.chore_times]
    names = [WORKFLOW] if settings.token_url else wanted
    return {name: with_quotes(templates.get_template(name).render(values), settings.single_quotes) for name in names}


def round_trip_yaml() -> YAML:
    writer = YAML()
    writer.preserve_quotes, writer.width = True, 4096
    writer.indent(mapping=2, sequence=4, offset=2)
    return writer


def as_yaml(table: Mapping[str, object]) -> str:
    round_trip_yaml().dump(_styled(table), written := io.StringIO())
    return written.getvalue().rstrip("\n")


def as_step(tool: Tool) -> str:
    inputs = {name: {"true": True, "false": False}.get(value, value) for name, value in tool.inputs.items()}
    parts = {"uses": tool.uses, "run": tool.run, "with": inputs, "env": tool.env}
    first, *rest = as_yaml({key: part for key, part in parts.items() if part}).split("\n")
    return "\n".join([f"{first} # {tool.comment}" if tool.comment else first, *rest])


def _styled(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _styled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_styled(item) for item in value]
    if not isinstance(value, str):
        return value
    if "\n" in value.strip():
        return LiteralScalarString("".join(f"{line.rstrip()}\n" for line in value.strip().splitlines()))
    # YAML 1.1 reads these as booleans or numbers, and the writer follows YAML 1.2.
    is_ambiguous = re.fullmatch(r"(?i)yes|no|on|off|[\d:._]+", value)
    return DoubleQuotedScalarString(value) if is_ambiguous else value.strip()


def prefers_single_quotes(root: Path) -> bool:
    files = (path for pattern in _PRETTIER_SETTINGS for path in root.glob(pattern) if path.is_file())
    return any(re.search(rb"\bsingleQuote\W+true", path.read_bytes()) for path in files)


def with_quotes(text: str, are_single: bool) -> str:
    """Give each quoted text the preferred quotes, or those that Prettier uses if it holds a quote itself."""
    for token in reversed(list(yaml.scan(text))):
        if not (
            isinstance(token, yaml.ScalarToken) and token.style in ("'", '"') and token.start_mark and token.end_mark
        ):
            continue
        if (value := token.value).isprintable() and "\\" not in value:
            is_single = '"' in value or (are_single and "'" not in value)
            quoted = "'{}'".format(value.replace("'", "''")) if is_single else f'"{value}"'
            text = text[: token.start_mark.index] + quoted + text[token.end_mark.index :]
    return text
