import re

from ralph_bot.config import Gate
from ralph_bot.onboarding.detection.proposal import Proposal, step
from ralph_bot.project.files import Project

_SETUP_NODE = "actions/setup-node@2028fbc5c25fe9cf00d9f06a71cc4710d4507903 # v6.0.0"
_SETUP_PNPM = "pnpm/action-setup@41ff72655975bd51cab0327fa583b6e92b6d3061 # v4.2.0"
_SETUP_BUN = "oven-sh/setup-bun@735343b667d3e6f658f44d0eca948eb6282f2b76 # v2.0.2"
# Node.js comes without Corepack from version 25 on.
_COREPACK = "run: corepack enable || npm install --global corepack@0.36.0 # zizmor: ignore[adhoc-packages]"
_PACKAGE = "package.json"
_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
# From version 9 on, pnpm refuses a lock file in an older format.
_PNPM_FOR_LOCK = {"5": "7", "6": "8"}
_BUN_TEST = re.compile(r"[._](?:test|spec)\.[cm]?[jt]sx?$")
# For each gate, the scripts that can be it.
_GATES = {
    "lint": ("lint", "lint:all"),
    "types": ("typecheck", "type-check", "check-types", "typecheck:all"),
    "build": ("build", "build:all"),
    "test": ("test:ci", "test", "test:all", "test:unit", "tests"),
}


def propose(project: Project) -> Proposal | None:
    if not project.first(_PACKAGE):
        return None
    pinned = str(project.table(_PACKAGE).get("packageManager", "")).partition("@")[0]
    lock = project.first(*_LOCKS)
    tool = pinned if pinned in _LOCKS.values() else _LOCKS.get(lock or "", "npm")
    # `npm init` writes a test script that always fails.
    scripts = {name: script for name, script in project.package_scripts().items() if "no test specified" not in script}
    proposal = Proposal([f"Node ({tool})"], [_install(project, tool, lock is not None)])
    for gate, names in _GATES.items():
        if name := next((name for name in names if name in scripts), None):
            proposal.gates[gate] = Gate(cmd=f"{tool} run {name}")
    # Bun has a test runner of its own, and `bun init` writes no script for it.
    if tool == "bun" and "test" not in proposal.gates and any(map(_BUN_TEST.search, project.paths)):
        proposal.gates["test"] = Gate(cmd="bun test")
    formatters = (
        name
        for name in ("format:fix", "fix:format", "format", "fmt", "lint:fix")
        if "check" not in scripts.get(name, "check")
    )
    if name := next(formatters, None):
        proposal.fix.append(f"{tool} run {name}")

    file = project.first(".nvmrc", ".node-version")
    version = {"node-version-file": file} if file else {"node-version": "lts/*"}
    proposal.toolchain.append(step(_SETUP_NODE, {**version, "package-manager-cache": False}))
    if tool == "pnpm":
        proposal.toolchain.append(step(_SETUP_PNPM, {} if pinned else {"version": _pnpm_version(project)}))
    elif tool == "bun":
        proposal.toolchain.append(step(_SETUP_BUN, {"no-cache": True}))
    elif tool == "yarn" and pinned:
        proposal.toolchain.append(_COREPACK)
    return proposal


def _pnpm_version(project: Project) -> str:
    stated = re.match(r"lockfileVersion: \W?(\d+)", project.text("pnpm-lock.yaml"))
    return _PNPM_FOR_LOCK.get(stated[1] if stated else "", "10")


def _install(project: Project, tool: str, is_locked: bool) -> str:
    if not is_locked:
        return f"{tool} install"
    if tool == "npm":
        return "npm ci"
    is_modern_yarn = tool == "yarn" and "__metadata:" in project.text("yarn.lock")
    return f"{tool} install {'--immutable' if is_modern_yarn else '--frozen-lockfile'}"
