"""Lists what a reviewer should look at before merging, the most important first."""

from dataclasses import dataclass

from ralph_bot.grouping import grouped
from ralph_bot.loop.model.report import ReviewFinding
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.loop.model.state import State
from ralph_bot.loop.readiness import standing_bugs
from ralph_bot.plan.validate import left_out_warnings
from ralph_bot.text.messages.evidence import finding_text, warning_text
from ralph_bot.text.messages.runs import labelled_lists, run_warnings

MAX_SHOWN = 5
_MAX_DETAIL_LINES = 8
# These say that the change may not do what it should. The other kinds are about its tests or its tidiness.
_SERIOUS = tuple(WarningKind)[: WarningKind.UNTESTED_FUNCTION.rank + 1]


@dataclass(frozen=True)
class Point:
    text: str
    # Lines of code or output that show it.
    detail: str = ""
    language: str = ""


def attention_points(state: State) -> list[Point]:
    records = {story.id: seen for story in state.stories_that_are("passed") if (seen := state.stories.get(story.id))}
    gates = [gate for record in records.values() for gate in record.gates]
    warnings = [(name, warning) for name in (*state.stories, None) for warning in state.warnings_about(name)]
    warnings.sort(key=lambda pair: pair[1].kind.rank)
    remaining = [*standing_bugs(state), *(finding for finding in state.review.remaining if not finding.reproduced)]
    found = [name for name, record in records.items() if record.confirmed_by_review and not record.commit]

    runs, points = state.current_runs, []
    if any(run.commit for run in runs) and not any(gate.blocking for run in runs for gate in run.gates):
        points.append(Point("No gates are configured, so nothing shows that the existing code still works."))
    points += [_warning(name, warning) for name, warning in warnings if warning.kind is WarningKind.WEAKENING]
    points += [_finding("The review found this, and it is not fixed", finding) for finding in remaining]
    points += map(Point, _left_to_people(state))
    points += map(Point, left_out_warnings(state.plan) if state.plan else [])
    warnings = [pair for pair in warnings if pair[1].kind is not WarningKind.WEAKENING]
    points += [_warning(name, warning) for name, warning in warnings if warning.kind in _SERIOUS]
    points += _doubted_proofs(state)
    points += [_warning(name, warning) for name, warning in warnings if warning.kind not in _SERIOUS]
    if state.review.is_skipped and state.review.summary is None:
        points.append(Point("Not reviewed by a second agent: it was skipped."))
    lists = {
        "Too large for the reviewing agent to get in full": state.review.cut_files,
        "Two agents say that no change was needed": [name for name in found if not state.was_rewritten(name)],
        "Passed the gates before the branch was rewritten, and the reviewing agent says that it is still there": [
            name for name in found if state.was_rewritten(name)
        ],
        "Gates that ran no tests": [gate.name for gate in gates if gate.ran_no_tests],
        "Gates that failed but do not block": [gate.name for gate in gates if gate.is_red],
    }
    points += map(Point, [*labelled_lists(lists), *run_warnings(state)])
    return points + [_finding("The review suspected this", finding) for finding in state.review.not_reproduced]


def _left_to_people(state: State) -> list[str]:
    skipped = [story.id for story in state.stories_that_are("skipped")]
    offered = [name for name in skipped if state.stories[name].has_offer]
    reverted = [name for name in skipped if state.stories[name].removed_in]
    lists = {
        f"Ralph may not push these files, so their change is a diff on #{state.issue} for you to apply": [
            f"`{path}`" for path in state.offered_paths
        ],
        "Not built until you apply that diff": offered if state.offered_paths else [],
        "Reverted by a person, so not built again": reverted,
        "Skipped on request, so not built": [name for name in skipped if name not in offered + reverted],
    }
    return labelled_lists(lists)


def _warning(story: str | None, warning: CheckWarning) -> Point:
    text = f"{story}: {warning_text(warning)}" if story else warning_text(warning)
    if warning.kind.has_reason:
        return Point(text)
    lines = warning.detail.splitlines()
    is_diff = warning.kind is WarningKind.OLD_TEST and all(line.startswith(("-", "+")) for line in lines)
    return Point(text, _shortened(lines), "diff" if is_diff else "")


def _finding(introduction: str, finding: ReviewFinding) -> Point:
    shown = [f"$ {finding.reproduce}", *finding.output.splitlines()[-4:]] if finding.reproduce else []
    return Point(f"{introduction}: {finding_text(finding)}", _shortened("\n".join(shown).splitlines()))


def _doubted_proofs(state: State) -> list[Point]:
    doubted = grouped((doubt, name) for name, doubt in state.doubted_proofs.items())
    return [Point(f"{', '.join(names)}: {doubt}") for doubt, names in doubted.items()]


def _shortened(lines: list[str]) -> str:
    more = ["…"] if len(lines) > _MAX_DETAIL_LINES else []
    return "\n".join([*(line[:200] for line in lines[:_MAX_DETAIL_LINES]), *more])
