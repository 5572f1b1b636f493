from ralph_bot.onboarding.detection.proposal import Proposal, as_gates
from ralph_bot.project.files import Project
from ralph_bot.project.makefiles import MAKEFILES, rules_in


def propose(project: Project) -> Proposal | None:
    if not (file := project.first(*MAKEFILES)):
        return None
    targets = {target for rule in rules_in(project.text(file)) for target in rule.targets}

    def first(*names: str) -> list[str]:
        return [f"make {name}" for name in names if name in targets][:1]

    gates = {"lint": first("lint"), "test": first("test", "check"), "build": first("build", "all")}
    commands = {name: found[0] for name, found in gates.items() if found and not (name == "build" and gates["test"])}
    return Proposal(
        ["Make"],
        # Not `install`, which by convention installs the product.
        setup=first("setup", "deps", "bootstrap"),
        fix=first("format", "fmt"),
        gates=as_gates(**commands),
    )
