"""Recognises a project by the files at its root, and proposes how to set it up and check it."""

import re
import shlex

from ralph_bot.config import Gate
from ralph_bot.onboarding.init.draft import InitDraft, Tool
from ralph_bot.project.files import Project
from ralph_bot.project.makefiles import MAKEFILES, rules_in

_SETUP_BUN = "oven-sh/setup-bun@735343b667d3e6f658f44d0eca948eb6282f2b76 # v2.0.2"
_SETUP_GO = "actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0"
_SETUP_JAVA = "actions/setup-java@dded0888837ed1f317902acf8a20df0ad188d165 # v5.0.0"
_SETUP_NODE = "actions/setup-node@2028fbc5c25fe9cf00d9f06a71cc4710d4507903 # v6.0.0"
_SETUP_PNPM = "pnpm/action-setup@41ff72655975bd51cab0327fa583b6e92b6d3061 # v4.2.0"
_SETUP_PYTHON = "actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0"
_SETUP_UV = "astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1"
_PYPROJECT = "pyproject.toml"
_REQUIREMENTS = (
    *("requirements.txt", "requirements-dev.txt", "requirements_dev.txt", "requirements-test.txt"),
    *("dev-requirements.txt", "test-requirements.txt", "requirements/dev.txt", "requirements/test.txt"),
)
_FOR_DEVELOPERS = ("dev", "test", "tests", "testing", "lint")
_TOOLS = ("pytest", "ruff", "black", "mypy")
_PYTHON_PROGRAMS = "python3?|pip3?|uv|poetry|pytest|[tn]ox|ruff"
_BIN = ".venv/bin/"
# Node.js comes without Corepack from version 25 on.
_COREPACK = "corepack enable || npm install --global corepack@0.36.0"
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
_FORMATTERS = ("format:fix", "fix:format", "format", "fmt", "lint:fix")
# For each gate, the scripts that can be it.
_GATES = {
    "lint": ("lint", "lint:all"),
    "types": ("typecheck", "type-check", "check-types", "typecheck:all"),
    "build": ("build", "build:all"),
    "test": ("test:ci", "test", "test:all", "test:unit", "tests"),
}
_GRADLE = ("build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle")
_OTHER_BUILD = re.compile(r"deploy|release|publish|sonar|native|skipTests")
_VERSION = re.compile(
    r"(?:<(?:java\.version|maven\.compiler\.(?:release|source))>|JavaLanguageVersion\.of\(|JavaVersion\.VERSION_)"
    r"(?:1[._])?(\d+)"
)


def detect_languages(project: Project) -> dict[str, InitDraft]:
    return {name: detector(project) for name, (detector, files, _) in _LANGUAGES.items() if project.first(*files)}


def languages_in(commands: str) -> set[str]:
    return {name for name, (_, _, programs) in _LANGUAGES.items() if re.search(rf"\b(?:{programs})\b", commands)}


def detect(project: Project) -> InitDraft:
    found, whole = detect_languages(project), InitDraft()
    parts = [(f"{language}-" if len(found) > 1 else "", part) for language, part in found.items()]
    gates = [name for part in found.values() for name in part.gates]
    # A Makefile's targets often need tools that nothing here installs, so they only fill a gap.
    if "test" not in gates and (file := project.first(*MAKEFILES)):
        parts.append(("make-" if gates else "", _make(project.text(file))))
    for prefix, part in parts:
        whole.kinds += part.kinds
        whole.setup += part.setup
        whole.fix += part.fix
        whole.gates |= {prefix + name: gate for name, gate in part.gates.items()}
        whole.toolchain += part.toolchain
    return whole


def _action(pinned: str, inputs: dict[str, str]) -> Tool:
    uses, _, version = pinned.partition(" # ")
    return Tool(uses, inputs, comment=version)


def _python(project: Project) -> InitDraft:
    tools = project.table(_PYPROJECT, "tool")
    # A tool's own settings do not show that it gets installed.
    declared = f"{_declared(project)} {project.text('setup.py', *_REQUIREMENTS)}"
    installs = {tool for tool in _TOOLS if re.search(rf"(?i)\b{tool}\b", declared)}
    wanted = installs | ({"ruff", "black", "mypy"} & tools.keys()) | ({"ruff"} if project.first("ruff.toml") else set())
    has_tests = any((project.root / name).is_dir() for name in ("tests", "test")) or any(project.root.glob("test_*.py"))
    # pytest runs unittest's tests too, and finds them where unittest's discovery would not.
    wanted |= {"pytest"} if has_tests or "pytest" in tools else set()
    proposal, run = _python_install(project, sorted(wanted - installs))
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


def _python_install(project: Project, missing: list[str]) -> tuple[InitDraft, str]:
    """Return how to install the project and the `missing` tools, and the prefix that runs a command there."""
    extras = [name for name in _FOR_DEVELOPERS if name in project.table(_PYPROJECT, "project", "optional-dependencies")]
    groups = [name for name in _FOR_DEVELOPERS if name in project.table(_PYPROJECT, "dependency-groups")]
    options = [*(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
    if project.first("uv.lock"):
        setup = [shlex.join(["uv", "sync", "--locked", *options])]
        setup += [shlex.join(["uv", "pip", "install", *missing])] if missing else []
        return InitDraft(["Python (uv)"], setup, toolchain=[_action(_SETUP_UV, {"enable-cache": "false"})]), _BIN

    version = {"python-version": "3.x"}
    if project.first(".python-version") or "requires-python" in project.table(_PYPROJECT, "project"):
        version = {"python-version-file": project.first(".python-version") or _PYPROJECT}
    toolchain = [_action(_SETUP_PYTHON, version)]
    if project.first("poetry.lock") or project.table(_PYPROJECT, "tool", "poetry"):
        setup = [shlex.join(["poetry", "install", *_poetry_options(project, extras)])]
        setup += [shlex.join(["poetry", "run", "pip", "install", *missing])] if missing else []
        return InitDraft(
            ["Python (Poetry)"], setup, toolchain=[*toolchain, Tool(run="pipx install poetry")]
        ), "poetry run "

    wanted = [word for name in _REQUIREMENTS if project.first(name) for word in ("-r", name)]
    if project.first("setup.py") or project.table(_PYPROJECT, "project") or project.table(_PYPROJECT, "build-system"):
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    wanted += [*(f"--group={name}" for name in groups), *missing]
    setup = ["python3 -m venv .venv"]
    # --group came with pip 25.1.
    setup += [".venv/bin/pip install --upgrade pip"] if groups else []
    setup += [shlex.join([".venv/bin/pip", "install", *wanted])] if wanted else []
    return InitDraft(["Python (pip)"], setup, toolchain=toolchain), _BIN


def _node(project: Project) -> InitDraft:
    pinned = str(project.table(_PACKAGE).get("packageManager", "")).partition("@")[0]
    lock = project.first(*_LOCKS)
    tool = pinned if pinned in _LOCKS.values() else _LOCKS.get(lock or "", "npm")
    # `npm init` writes a test script that always fails.
    scripts = {name: script for name, script in project.package_scripts().items() if "no test specified" not in script}
    proposal = InitDraft([f"Node ({tool})"], [_node_install(project, tool, lock is not None)])
    for gate, names in _GATES.items():
        if name := next((name for name in names if name in scripts), None):
            proposal.gates[gate] = Gate(cmd=f"{tool} run {name}")
    # Bun has a test runner of its own, and `bun init` writes no script for it.
    if tool == "bun" and "test" not in proposal.gates and any(map(_BUN_TEST.search, project.paths)):
        proposal.gates["test"] = Gate(cmd="bun test")
    proposal.fix = [f"{tool} run {name}" for name in _FORMATTERS if "check" not in scripts.get(name, "check")][:1]

    file = project.first(".nvmrc", ".node-version")
    version = {"node-version-file": file} if file else {"node-version": "lts/*"}
    proposal.toolchain.append(_action(_SETUP_NODE, {**version, "package-manager-cache": "false"}))
    if tool == "pnpm":
        proposal.toolchain.append(_action(_SETUP_PNPM, {} if pinned else {"version": _pnpm_version(project)}))
    elif tool == "bun":
        proposal.toolchain.append(_action(_SETUP_BUN, {"no-cache": "true"}))
    elif tool == "yarn" and pinned:
        proposal.toolchain.append(Tool(run=_COREPACK, comment="zizmor: ignore[adhoc-packages]"))
    return proposal


def _pnpm_version(project: Project) -> str:
    stated = re.match(r"lockfileVersion: \W?(\d+)", project.text("pnpm-lock.yaml"))
    return _PNPM_FOR_LOCK.get(stated[1] if stated else "", "10")


def _node_install(project: Project, tool: str, is_locked: bool) -> str:
    if not is_locked:
        return f"{tool} install"
    if tool == "npm":
        return "npm ci"
    is_modern_yarn = tool == "yarn" and "__metadata:" in project.text("yarn.lock")
    return f"{tool} install {'--immutable' if is_modern_yarn else '--frozen-lockfile'}"


def _java(project: Project) -> InitDraft:
    build = project.text("pom.xml", *_GRADLE)
    if project.first("pom.xml"):
        kind, run = "Maven", f"{_launcher(project, 'mvnw', 'mvn')} --batch-mode"
        test, fix = f"{run} verify{_maven_options(project)}", f"{run} spotless:apply"
    else:
        kind, run = "Gradle", f"{_launcher(project, 'gradlew', 'gradle')} --no-daemon"
        test, fix = f"{run} check", f"{run} spotlessApply"
    stated = _VERSION.search(build)
    # A JDK compiles for older releases, and the build tools themselves need 17.
    version = max(int(stated[1]), 17) if stated else 21
    toolchain = [_action(_SETUP_JAVA, {"distribution": "temurin", "java-version": str(version)})]
    formatters = [fix] if "spotless" in build else []
    return InitDraft([f"Java ({kind})"], fix=formatters, gates={"test": Gate(cmd=test)}, toolchain=toolchain)


def _maven_options(project: Project) -> str:
    """Return the profiles with which CI tests, and skip the signing for which only a release has the key."""
    workflows = (path.read_text(errors="replace") for path in sorted(project.root.glob(".github/workflows/*.y*ml")))
    lines = (line for text in workflows if "pull_request" in text for line in text.splitlines())
    tested = "\n".join(line for line in lines if re.search("mvn|maven", line) and not _OTHER_BUILD.search(line))
    profiles = re.findall(r" -P ?[\w,.-]+", tested)[:1]
    return "".join(profiles) + (" -Dgpg.skip" if "maven-gpg-plugin" in project.text("pom.xml") else "")


def _launcher(project: Project, wrapper: str, program: str) -> str:
    if not project.first(wrapper):
        return program
    # A wrapper that was committed on Windows is not executable.
    return f"./{wrapper}" if (project.root / wrapper).stat().st_mode & 0o100 else f"sh {wrapper}"


def _go(project: Project) -> InitDraft:
    return InitDraft(
        ["Go"],
        setup=["go mod download"],
        fix=["go fmt ./..."],
        gates={"lint": Gate(cmd="go vet ./..."), "test": Gate(cmd="go test ./...")},
        toolchain=[_action(_SETUP_GO, {"go-version-file": "go.mod", "cache": "false"})],
    )


def _rust(project: Project) -> InitDraft:
    scope = " --workspace" if "workspace" in project.table("Cargo.toml") else ""
    return InitDraft(
        ["Rust"],
        setup=["cargo fetch"],
        fix=["cargo fmt --all"],
        gates={"lint": Gate(cmd=f"cargo clippy{scope} --all-targets"), "test": Gate(cmd=f"cargo test{scope}")},
        # GitHub's runners have rustup, which follows rust-toolchain.toml.
        toolchain=[Tool(run="rustup component add clippy rustfmt")],
    )


def _php(project: Project) -> InitDraft:
    gates = {"test": Gate(cmd="vendor/bin/phpunit")} if project.first("phpunit.xml", "phpunit.xml.dist") else {}
    if "test" in project.table("composer.json", "scripts"):
        gates = {"test": Gate(cmd="composer test")}
    # GitHub's runners have PHP and Composer.
    return InitDraft(["PHP"], setup=["composer install"], gates=gates)


def _make(text: str) -> InitDraft:
    targets = {target for rule in rules_in(text) for target in rule.targets}

    def first(*names: str) -> list[str]:
        return [f"make {name}" for name in names if name in targets][:1]

    test = first("test", "check")
    commands = {"lint": first("lint"), "test": test, "build": [] if test else first("build", "all")}
    gates = {name: Gate(cmd=found[0]) for name, found in commands.items() if found}
    # Not `install`, which by convention installs the product.
    return InitDraft(["Make"], first("setup", "deps", "bootstrap"), fix=first("format", "fmt"), gates=gates)


# Each language's detector, the files that show that a project uses it, and the programs that show that a command does.
_LANGUAGES = {
    "python": (_python, (_PYPROJECT, "setup.py", "setup.cfg", *_REQUIREMENTS), _PYTHON_PROGRAMS),
    "node": (_node, (_PACKAGE,), "npm|npx|pnpm|yarn|bun"),
    "go": (_go, ("go.mod",), "go"),
    "rust": (_rust, ("Cargo.toml",), "cargo"),
    "java": (_java, ("pom.xml", *_GRADLE), "mvnw?|gradlew?"),
    "php": (_php, ("composer.json",), r"php\w*|composer"),
}
