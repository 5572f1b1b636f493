"""Ralph's workflows as a new repository gets them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ralph_bot.github.repo_address import RELAY_WORKFLOW, SWEEP_WORKFLOW, WORKFLOW
from ralph_bot.onboarding.source import Source
from ralph_bot.onboarding.workflow_file import as_pattern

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
    # This is set if a server receives the events.
    token_url: str | None = None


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
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    values = {**vars(settings), "ci": [as_pattern(name) for name in settings.ci]}
    names = (WORKFLOW,) if settings.token_url else (WORKFLOW, RELAY_WORKFLOW, SWEEP_WORKFLOW)
    return {name: templates.get_template(name).render(values) for name in names}
