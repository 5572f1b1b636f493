"""Ralph's workflows as a new repository gets them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ralph_bot.github.repo_address import OWN_WORKFLOWS, WORKFLOW
from ralph_bot.loop.model.state import FORMAT
from ralph_bot.onboarding.source import Source
from ralph_bot.onboarding.workflow_file import as_pattern
from ralph_bot.onboarding.yaml_style import as_yaml, with_quotes

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, and at the root of a checkout.
_FOLDERS = (_PACKAGE / "workflows", _PACKAGE.parents[1] / "workflows")


@dataclass(frozen=True)
class WorkflowSettings:
    source: Source
    # What the work job gets.
    secrets: Sequence[str] = ()
    toolchain: Sequence[str] = ()
    ci: Sequence[str] = ()
    # The branches that pull requests go to.
    bases: Sequence[str] = ("main",)
    # This is set if a server receives the events.
    token_url: str | None = None
    services: Mapping[str, object] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    # The write permissions of the work job. None of them can change the repository.
    work_writes: Sequence[str] = ()
    submodules: bool = False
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
    templates.filters["yaml"] = as_yaml
    values = vars(settings) | {key: [as_pattern(name) for name in getattr(settings, key)] for key in ("ci", "bases")}
    names = (WORKFLOW,) if settings.token_url else OWN_WORKFLOWS
    return {name: with_quotes(templates.get_template(name).render(values), settings.single_quotes) for name in names}
