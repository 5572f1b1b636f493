"""Proposes set-up and gates: from the repository's CI, and from its files where CI says nothing."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial

from ralph_bot.config import Gate
from ralph_bot.onboarding.init.ci import learn_from_ci
from ralph_bot.onboarding.init.ci.commands import kinds_of, runs_tests
from ralph_bot.onboarding.init.ci.script_text import in_folder, without_run
from ralph_bot.onboarding.init.ci.suitability import find_publishing, needs_the_machine, why_no_gate
from ralph_bot.onboarding.init.detection import detect, detect_languages, languages_in
from ralph_bot.onboarding.init.draft import InitDraft, LeftOut, Tool
from ralph_bot.onboarding.init.web_apps import propose_preview
from ralph_bot.project.files import Project
from ralph_bot.project.scripts import follow
from ralph_bot.project.shell import statements_in

_FROM_FILES = "the project's files"
_MANIFESTS = (
    *("pyproject.toml", "requirements-dev.txt", "package.json", "go.mod", "Cargo.toml"),
    *("pom.xml", "build.gradle", "build.gradle.kts"),
)
_COMMENTS = re.compile(r"(?s:<!--.*?-->|(?<!\S)/\*.*?\*/)|.*// indirect|(?<!\S)(?:#|//).*")
_PYTHON_FORMATTER = re.compile(r"[^&|;\n]*\b(?:ruff\S* format|black)\b[^&|;\n]* --check\b[^&|;\n]*")
# A gate's command, the file that it reads, a command that has warmed it already, and the one that does.
_DOWNLOADS = (
    (r"^(go|golangci-lint|gotestsum) ", "go.mod", "go mod download", "go mod download"),
    (r"^cargo ", "Cargo.toml", "cargo fetch", "cargo fetch"),
    (r"^(composer|php\w*|pest|psalm)\b", "composer.json", "composer (install|update)", "composer install"),
    (r"\buv run ", "uv.lock", "uv sync", "uv sync --frozen"),
    (r"\buv run ", "pyproject.toml", "uv (sync|venv)", "uv sync"),
    (r"\buvx ", ".python-version", "uv (sync|venv|python install)", "uv python install"),
)


def propose(project: Project) -> InitDraft:
    proposal, detected = learn_from_ci(project), screened(detect(project), project)
    proposal.kinds = detected.kinds
    if proposal.gates:
        for language, found in detect_languages(project).items():
            _complete(proposal, language, screened(found, project))
        _choose_fix(proposal, project)
    else:
        if "setup" in proposal.unavailable:
            detected.setup, detected.fix, detected.gates = [], [], {}
        elif proposal.unavailable:
            _leave_tests_to_ci(detected, project, "In CI the tests have a secret, a service or Docker.")
        detected.left_out += proposal.left_out
        detected.origins = dict.fromkeys(detected.gates, _FROM_FILES) if proposal.left_out else {}
        proposal, detected.submodules = detected, bool(project.first(".gitmodules"))
    if "testcontainers" in _COMMENTS.sub("", project.text(*_MANIFESTS)).lower():
        _leave_tests_to_ci(proposal, project, "The project uses Testcontainers, which needs Docker.")
    add_warming(project, screened(proposal, project))
    proposal.preview = propose_preview(project, proposal)
    return proposal


def _leave_tests_to_ci(proposal: InitDraft, project: Project, reason: str) -> None:
    for name, gate in list(proposal.gates.items()):
        if runs_tests(gate, project):
            proposal.left_out.append(LeftOut(proposal.origins.get(name, _FROM_FILES), reason, gate.cmd))
            del proposal.gates[name]


def _complete(proposal: InitDraft, language: str, found: InitDraft) -> None:
    """Add what CI did not show for a language: its tests, the install of its dependencies, and its formatter."""
    commands = [*proposal.setup, *(gate.cmd for gate in proposal.gates.values())]
    commands += [f"{tool.uses} {tool.run} {tool.inputs}" for tool in proposal.toolchain]
    if test := None if proposal.has_tests or proposal.unavailable else found.gates.get("test"):
        name = f"{language}-test" if "test" in proposal.gates else "test"
        proposal.gates[name], proposal.origins[name] = test, f"{_FROM_FILES}, because no test in CI could be used"
    elif language not in languages_in("\n".join(commands)):
        return
    # An action from another repository may be what installs the packages in CI.
    lacks_packages = language == "node" and "node" not in languages_in(" ".join(proposal.setup))
    if lacks_packages or (test and language not in ("node", "php")):
        proposal.setup += [command for command in found.setup if command not in proposal.setup]
    if test or language == "rust":
        present = {tool.key for tool in proposal.toolchain}
        proposal.toolchain += [tool for tool in found.toolchain if tool.key not in present]
    # CI may install Python's tools anywhere, so only a gate shows how to start one.
    proposal.fix += [] if language == "python" else found.fix


def _choose_fix(proposal: InitDraft, project: Project) -> None:
    """Keep a formatter only if a gate checks the format, which shows that it is installed and has been applied."""
    gates = [gate for gate in proposal.gates.values() if gate.working_dir == "."]
    if not any("format" in kinds_of(follow(project, gate.cmd).commands) for gate in gates):
        proposal.fix = [command for command in proposal.fix if command.startswith("go ")]
    checks = (gate.cmd for gate in gates if _PYTHON_FORMATTER.fullmatch(gate.cmd))
    proposal.fix += [re.sub(r" --(?:check|diff)\b", "", command) for command in checks]


def screened(found: InitDraft, project: Project) -> InitDraft:
    """Remove the commands that publish or cannot run confined. A line of `setup` that needs the machine is a step."""
    lines, found.setup = found.setup, []
    for line in lines:
        if re.search(r"playwright install\b.* --with-deps", line):
            found.toolchain.append(Tool(run="npx --yes playwright install-deps"))
            line = line.replace(" --with-deps", "")
        if publishing := find_publishing(reach := follow(project, line)):
            found.left_out.append(LeftOut(_FROM_FILES, publishing.reason, line))
        elif needs_the_machine(reach):
            found.toolchain.append(Tool(run=re.sub(r".*(?= playwright install-deps)", "npx --yes", line)))
        else:
            found.setup.append(line)
    for name, gate in list(found.gates.items()):
        if reason := why_no_gate(gate.cmd, follow(project, gate.cmd, gate.working_dir)):
            found.left_out.append(LeftOut(_FROM_FILES, reason, found.gates.pop(name).cmd))
    gates = {without_run(gate.cmd) for gate in found.gates.values()}
    formatters = {line: follow(project, line) for line in found.fix if without_run(line) not in gates}
    found.fix = [line for line, reach in formatters.items() if not (find_publishing(reach) or needs_the_machine(reach))]
    return found


def add_warming(project: Project, proposal: InitDraft) -> None:
    """Add to `setup` the downloads that a gate would make on first use. Only `setup` may reach every host."""
    for gate in proposal.gates.values():
        for sign, command in _needs(project, gate):
            folder = gate.working_dir
            lines = [line for line in proposal.setup if folder == "." or f"cd {folder} " in line]
            if not any(re.search(sign, "\n".join([line, *follow(project, line).scripts])) for line in lines):
                proposal.setup.append(command if folder == "." else f"({in_folder(command, folder)})")
                proposal.warming.append(proposal.setup[-1])


def _needs(project: Project, gate: Gate) -> Iterator[tuple[str, str]]:
    """Yield a pattern for each download that the gate needs, and the command that makes it."""
    reach = follow(project, gate.cmd, gate.working_dir)
    text = "\n".join([gate.cmd, reach.text, *reach.scripts])
    path = partial(posixpath.join, gate.working_dir)
    for used, file, sign, command in _DOWNLOADS:
        if re.search(used, text, re.MULTILINE) and project.first(path(file)):
            yield sign, command
    for version in re.findall(r"\buv(?:x| run) (?:[^&|;\n]* )?(?:--python[= ]|-p )[\"']?(3\.[\w.]+)", text):
        yield rf"uv (sync|venv|python install)\b.*[= \"']{re.escape(version)}\b", f"uv python install {version}"
    if gradle := re.search(r"(?:\./|\b(?:ba)?sh )gradlew\b", text):
        yield "gradlew", f"{gradle[0]} --version"
    if maven := re.search(r"(?:\./|sh )mvnw\b|\bmvn\b", text):
        # In a project of several modules it cannot resolve those that are not built yet.
        yield "dependency:", f"{maven[0]} --batch-mode --quiet --fail-never dependency:go-offline"
    if hooks := re.search(r"(?m)^(pre-commit|prek)\S* run\b", reach.text):
        statements = [statement.text for statement in statements_in(gate.cmd)]
        direct = (re.match(rf"(.*{hooks[1]}\S*) run\b", statement) for statement in statements)
        program = next((found[1] for found in direct if found), f"pipx run {hooks[1]}")
        activation = [statement for statement in statements if re.fullmatch(r"(source|\.) \S+/activate", statement)]
        yield "install-hooks", " && ".join([*activation, f"{program} install-hooks"])
    elif re.search(r"\b[tn]ox\b.*\b(?:lint|style|fix|pre-commit)", text) and project.first(".pre-commit-config.yaml"):
        sessions = project.text("tox.ini", "tox.toml", "noxfile.py") or project.table("pyproject.toml", "tool", "tox")
        if hooks := re.search(r"\bprek\b|\bpre-commit\b", str(sessions)):
            yield "install-hooks", f"{'uvx' if 'uv' in gate.cmd else 'pipx run'} {hooks[0]} install-hooks"
    libraries = re.search(r'"(?:@vitest/browser-)?playwright":', project.text(path("package.json")))
    if re.search(r"(?m)^playwright test", reach.text) or (libraries and re.search(r"\b(npm|pnpm|yarn)\b.* test", text)):
        yield "playwright install", "npx playwright install"
    elif "pytest" in gate.cmd and "pytest-playwright" in project.text(path("pyproject.toml"), "requirements-dev.txt"):
        yield "playwright install", re.sub(r"(?s)\bpytest\b.*", "playwright install", gate.cmd)
