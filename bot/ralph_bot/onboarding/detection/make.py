import re

from ralph_bot.onboarding.detection.proposal import Project, Proposal, as_gates

_RULE = re.compile(r"^([\w -]+):(?!:?=)", re.MULTILINE)


def propose(project: Project) -> Proposal | None:
    if not (file := project.first("GNUmakefile", "makefile", "Makefile")):
        return None
    targets = {target for names in _RULE.findall(project.text(file)) for target in names.split()}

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
