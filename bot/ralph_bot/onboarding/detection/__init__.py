"""Recognises a project by the files at its root, and proposes how to set it up and check it."""

from ralph_bot.onboarding.detection import go, java, make, node, php, python, rust
from ralph_bot.onboarding.detection.proposal import Proposal
from ralph_bot.onboarding.detection.proposal import read_project as read_project
from ralph_bot.project.files import Project

_LANGUAGES = {"python": python, "node": node, "go": go, "rust": rust, "java": java, "php": php}


def detect_languages(project: Project) -> dict[str, Proposal]:
    return {name: one for name, module in _LANGUAGES.items() if (one := module.propose(project))}


def detect(project: Project) -> Proposal:
    found = detect_languages(project)
    whole = Proposal()
    for language, part in found.items():
        whole.add(part, prefix=f"{language}-" if len(found) > 1 else "")
    # A Makefile's targets often need tools that nothing here installs, so they only fill a gap.
    if not any(name.endswith("test") for name in whole.gates) and (targets := make.propose(project)):
        whole.add(targets, prefix="make-" if whole.gates else "")
    return whole
