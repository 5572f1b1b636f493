import re
import shlex

from ralph_bot.config import Gate
from ralph_bot.onboarding.detection.proposal import Proposal, step
from ralph_bot.project.files import Project

_SETUP_PYTHON = "actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0"
_SETUP_UV = "astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1"
_PYPROJECT = "pyproject.toml"
_REQUIREMENTS = (
    *("requirements.txt", "requirements-dev.txt", "requirements_dev.txt", "requirements-test.txt"),
    *("dev-requirements.txt", "test-requirements.txt", "requirements/dev.txt", "requirements/test.txt"),
)
_FOR_DEVELOPERS = ("dev", "test", "tests", "testing", "lint")
_TOOLS = ("pytest", "ruff", "black", "mypy")
_BIN = ".venv/bin/"


def propose(project: Project) -> Proposal | None:
    if not project.first(_PYPROJECT, "setup.py", "setup.cfg", *_REQUIREMENTS):
        return None
    tools = project.table(_PYPROJECT, "tool")
    # A tool's own settings do not show that it gets installed.
    declared = f"{_declared(project)} {project.text('setup.py', *_REQUIREMENTS)}"
    installs = {tool for tool in _TOOLS if re.search(rf"(?i)\b{tool}\b", declared)}
    wanted = installs | ({"ruff", "black", "mypy"} & tools.keys()) | ({"ruff"} if project.first("ruff.toml") else set())
    has_tests = any((project.root / name).is_dir() for name in ("tests", "test")) or any(project.root.glob("test_*.py"))
    # pytest runs unittest's tests too, and finds them where unittest's discovery would not.
    wanted |= {"pytest"} if has_tests or "pytest" in tools else set()
    proposal, run = _installer(project, sorted(wanted - installs))
    if "ruff" in wanted:
        proposal.gates["lint"] = Gate(cmd=f"{run}ruff check .")
    if "mypy" in wanted:
        target = "" if "files" in project.table(_PYPROJECT, "tool", "mypy") else " ."
        proposal.gates["types"] = Gate(cmd=f"{run}mypy{target}")
    if "pytest" in wanted:
        # Tests may start the project's own programs, or `python`, by name.
        path = 'PATH="$PWD/.venv/bin:$PATH" ' if run == _BIN else ""
        proposal.gates["test"] = Gate(cmd=f"{path}{run}python -m pytest")
    # A formatter that the project does not use would rewrite every file.
    uses = project.text("Makefile", ".pre-commit-config.yaml", "ruff.toml")
    if "black" in wanted:
        proposal.fix.append(f"{run}black .")
    elif "ruff" in wanted and (re.search(r"ruff[ -]format|\[format]", uses) or "format" in tools.get("ruff", ())):
        proposal.fix.append(f"{run}ruff format .")
    return proposal


def _declared(project: Project) -> list[object]:
    """Return text that names the dependencies that `setup` will install."""
    extras = project.table(_PYPROJECT, "project", "optional-dependencies")
    groups = project.table(_PYPROJECT, "dependency-groups")
    return [
        project.table(_PYPROJECT, "project").get("dependencies"),
        *(table.get(name) for table in (extras, groups) for name in _FOR_DEVELOPERS),
        project.table(_PYPROJECT, "tool", "poetry"),
        project.table(_PYPROJECT, "tool", "uv").get("dev-dependencies"),
    ]


def _poetry_options(project: Project, extras: list[str]) -> list[str]:
    """Return the flags for extras and optional groups, which Poetry installs only if they are named."""

    def is_needed(name: str, dependencies: object) -> bool:
        return name in _FOR_DEVELOPERS or any(f"'{tool}'" in str(dependencies) for tool in _TOOLS)

    own_extras, groups = (project.table(_PYPROJECT, "tool", "poetry", key) for key in ("extras", "group"))
    optional = [name for name in groups if project.table(_PYPROJECT, "tool", "poetry", "group", name).get("optional")]
    return [
        *(f"--extras={name}" for name in extras or own_extras if is_needed(name, own_extras.get(name))),
        *(f"--with={name}" for name in optional if is_needed(name, groups[name])),
    ]


def _installer(project: Project, missing: list[str]) -> tuple[Proposal, str]:
    """Return how to install the project and the `missing` tools, and the prefix that runs a command there."""
    extras = [name for name in _FOR_DEVELOPERS if name in project.table(_PYPROJECT, "project", "optional-dependencies")]
    groups = [name for name in _FOR_DEVELOPERS if name in project.table(_PYPROJECT, "dependency-groups")]
    options = [*(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
    if project.first("uv.lock"):
        setup = [shlex.join(["uv", "sync", "--locked", *options])]
        setup += [shlex.join(["uv", "pip", "install", *missing])] if missing else []
        return Proposal(["Python (uv)"], setup, toolchain=[step(_SETUP_UV, {"enable-cache": False})]), _BIN

    version: dict[str, str | bool] = {"python-version": "3.x"}
    if project.first(".python-version") or "requires-python" in project.table(_PYPROJECT, "project"):
        version = {"python-version-file": project.first(".python-version") or _PYPROJECT}
    toolchain = [step(_SETUP_PYTHON, version)]
    if project.first("poetry.lock") or project.table(_PYPROJECT, "tool", "poetry"):
        setup = [shlex.join(["poetry", "install", *_poetry_options(project, extras)])]
        setup += [shlex.join(["poetry", "run", "pip", "install", *missing])] if missing else []
        return Proposal(["Python (Poetry)"], setup, toolchain=[*toolchain, "run: pipx install poetry"]), "poetry run "

    wanted = [word for name in _REQUIREMENTS if project.first(name) for word in ("-r", name)]
    if project.first("setup.py") or project.table(_PYPROJECT, "project") or project.table(_PYPROJECT, "build-system"):
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    wanted += [*(f"--group={name}" for name in groups), *missing]
    setup = ["python3 -m venv .venv"]
    # --group came with pip 25.1.
    setup += [".venv/bin/pip install --upgrade pip"] if groups else []
    setup += [shlex.join([".venv/bin/pip", "install", *wanted])] if wanted else []
    return Proposal(["Python (pip)"], setup, toolchain=toolchain), _BIN
