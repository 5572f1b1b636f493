"""Adds to `setup` the downloads that a gate would make on first use. Only `setup` may reach every host."""

import posixpath
import re
from collections.abc import Iterator

from ralph_bot.config import Gate
from ralph_bot.onboarding.ci.script_text import in_folder
from ralph_bot.onboarding.detection.proposal import Proposal
from ralph_bot.project.files import Project
from ralph_bot.project.scripts import follow
from ralph_bot.project.shell import statements_in

# A gate's command, the file that it reads, a command that has warmed it already, and the one that does.
_DOWNLOADS = (
    (r"^(go|golangci-lint|gotestsum) ", "go.mod", "go mod download", "go mod download"),
    (r"^cargo ", "Cargo.toml", "cargo fetch", "cargo fetch"),
    (r"^(composer|php\w*|pest|psalm)\b", "composer.json", "composer (install|update)", "composer install"),
    (r"\buv run ", "uv.lock", "uv sync", "uv sync --frozen"),
    (r"\buv run ", "pyproject.toml", "uv (sync|venv)", "uv sync"),
    (r"\buvx ", ".python-version", "uv (sync|venv|python install)", "uv python install"),
)


def add_warming(project: Project, proposal: Proposal) -> None:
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

    def path(name: str) -> str:
        return posixpath.join(gate.working_dir, name)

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
        sessions = project.text("tox.ini", "tox.toml", "noxfile.py") or str(
            project.table("pyproject.toml", "tool", "tox")
        )
        if hooks := re.search(r"\bprek\b|\bpre-commit\b", sessions):
            yield "install-hooks", f"{'uvx' if 'uv' in gate.cmd else 'pipx run'} {hooks[0]} install-hooks"
    libraries = re.search(r'"(?:@vitest/browser-)?playwright":', project.text(path("package.json")))
    if re.search(r"(?m)^playwright test", reach.text) or (libraries and re.search(r"\b(npm|pnpm|yarn)\b.* test", text)):
        yield "playwright install", "npx playwright install"
    elif "pytest" in gate.cmd and "pytest-playwright" in project.text(path("pyproject.toml"), "requirements-dev.txt"):
        yield "playwright install", re.sub(r"(?s)\bpytest\b.*", "playwright install", gate.cmd)
