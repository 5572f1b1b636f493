"""Proposes set-up and gates: from the repository's CI, and from its files where CI says nothing."""

import re

from ralph_bot.onboarding.ci import learn_from_ci
from ralph_bot.onboarding.ci.publishing import find_publishing
from ralph_bot.onboarding.ci.scripts import Scripts
from ralph_bot.onboarding.detection import detect, detect_languages
from ralph_bot.onboarding.detection.proposal import LeftOut, Project, Proposal

_FROM_FILES = "the project's files"
# The programs that show that a command belongs to a language.
_PROGRAMS = {
    "python": r"\b(?:python3?|pip3?|uv|poetry|pytest|tox|ruff)\b|setup-python",
    "node": r"\b(?:npm|npx|pnpm|yarn|bun)\b",
    "go": r"\bgo\b",
    "rust": r"\bcargo\b",
    "java": r"\b(?:mvnw?|gradlew?)\b",
}


def propose(project: Project) -> Proposal:
    scripts = Scripts(project)
    learned = learn_from_ci(project, scripts)
    proposal, detected = learned.proposal, _screened(detect(project.root), scripts)
    proposal.kinds = detected.kinds
    if "setup" in learned.need_secret:
        detected.setup, detected.fix, detected.gates = [], [], {}
    elif learned.need_secret:
        detected.gates = {name: gate for name, gate in detected.gates.items() if not name.endswith("test")}
    if not proposal.gates:
        detected.left_out += proposal.left_out
        detected.origins = dict.fromkeys(detected.gates, _FROM_FILES) if proposal.left_out else {}
        return detected
    needs_tests = not (learned.has_tests or learned.need_secret)
    for language, found in detect_languages(project).items():
        _complete(proposal, language, _screened(found, scripts), needs_tests)
    return proposal


def _complete(proposal: Proposal, language: str, found: Proposal, needs_tests: bool) -> None:
    """Add what CI did not show for a language: its tests, the install of its dependencies, and its formatter."""
    commands = [*proposal.setup, *(gate.cmd for gate in proposal.gates.values()), *proposal.toolchain]
    is_used = bool(re.search(_PROGRAMS[language], "\n".join(commands)))
    if test := found.gates.get("test") if needs_tests else None:
        name = f"{language}-test" if "test" in proposal.gates else "test"
        proposal.gates[name], proposal.origins[name] = test, f"{_FROM_FILES}, because no test in CI could be used"
    elif not is_used:
        return
    # An action from another repository may be what installs the packages in CI.
    lacks_packages = language == "node" and not re.search(_PROGRAMS["node"], " ".join(proposal.setup))
    if lacks_packages or (test and language != "node"):
        proposal.setup += [command for command in found.setup if command not in proposal.setup]
    if test or language == "rust":
        present = {step.partition("@")[0] for step in proposal.toolchain}
        proposal.toolchain += [step for step in found.toolchain if step.partition("@")[0] not in present]
    # CI installs Python tools into the job's own Python, or has uv find them.
    prefix = ".venv/bin/" if test else "uv run --frozen " if found.kinds == ["Python (uv)"] else ""
    proposal.fix += [command.replace(".venv/bin/", prefix) for command in found.fix]


def _screened(found: Proposal, scripts: Scripts) -> Proposal:
    """Remove the commands that publish. Even a script called `build` or `test` may."""

    def is_safe(command: str) -> bool:
        if publishing := find_publishing(scripts.reach(command, ".")):
            found.left_out.append(LeftOut(_FROM_FILES, command, publishing.reason))
        return not publishing

    found.setup, found.fix = list(filter(is_safe, found.setup)), list(filter(is_safe, found.fix))
    found.gates = {name: gate for name, gate in found.gates.items() if is_safe(gate.cmd)}
    return found
