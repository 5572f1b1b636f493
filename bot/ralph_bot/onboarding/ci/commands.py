"""Says what a command in a CI job is for."""

import re
from enum import Enum, auto

from ralph_bot.onboarding.ci.shell import Command, Statement


class Role(Enum):
    # In rising order: a statement has the highest role of its commands.
    # It only prints or prepares the runner.
    INCIDENTAL = auto()
    # It changes the shell's state, or prepares files for the commands after it.
    CONTEXT = auto()
    CHECK = auto()
    # It installs the project's dependencies.
    SETUP = auto()
    # It installs something on the machine.
    TOOL = auto()
    # It changes the code or its dependencies, so what follows tests something other than the project as it is.
    VARIANT = auto()


_NODE = r"(?:npm|pnpm|yarn|bun)(?: -\S+(?: (?!install|i\b|ci\b|run)[^-\s]\S*)?)*"
_ROLES = {
    Role.INCIDENTAL: (
        r"(?:echo|printf|cat|ls|pwd|which|env|printenv|tree|df|du|free|nproc|uname|date|true|:|tee|head|tail)\b"
        r"|\S+ (?:--version|-V|version)$|(?:node|npm|pnpm|yarn|mvnw?|gradlew?) -v$|java -version|rustc -[vV]|go env"
        r"|git (?:config|fetch|log|show|branch|rev-parse|remote)"
        r"|(?:npm|pnpm|yarn|poetry) (?:config|ls|list|cache|store)"
        r"|(?:uv )?pip3? (?:list|freeze|show|cache)|uv (?:cache|tree)|rustup (?:show|toolchain list)|sccache"
        r"|docker (?:ps|logs|info|images)|docker[ -]compose (?:.* )?(?:logs|down|ps)|coverage (?:xml|html|lcov)"
    ),
    Role.CONTEXT: r"(?:cd|pushd|popd|set|source|shopt|ulimit|mkdir|cp|mv|ln|touch|chmod|rm|trap|sleep)\b|\. ",
    Role.VARIANT: (
        rf"sed (?:.* )?-i|patch |git (?:apply|checkout|switch|merge|reset|clone|stash)|go (?:get -u|mod edit)"
        rf"|{_NODE} (?:add|remove|update|upgrade|up|pkg set)\b(?!.* (?:-g|--global))"
        r"|(?:uv|poetry) (?:add|remove|update)"
        r"|cargo (?:\+\S+ )?(?:update|generate-lockfile|add|remove)|uv (?:sync|lock|pip) .*(?:lowest|--upgrade$)"
        r"|(?:uv )?pip3? (?:uninstall|install .*(?:dist/|\.whl|\.tar\.gz))"
    ),
    Role.TOOL: (
        r"(?:apt|apt-get|brew|snap|rustup|corepack) |(?:pipx|uv tool|uv python|cargo|gem) b?install(?! --path)"
        rf"|go install \S+@|{_NODE} (?:.* )?(?:-g|--global|global)(?: |$)|docker[ -]compose (?:.* )?up|docker run .*-d "
        r"|(?:curl|wget) (?!.*(?:localhost|127\.0\.0\.1))"
    ),
    Role.SETUP: (
        rf"{_NODE} (?:install|i|ci|clean-install)(?: |$)|yarn(?: --(?!cwd)\S+)*$|(?:uv )?pip3? (?:install|sync)"
        r"|uv (?:sync|venv)|(?:poetry|pipenv|pdm|bundle|composer|deno) (?:install|sync)|venv |virtualenv |hatch env"
        r"|go (?:mod download|get)\b|cargo fetch|mvnw? .*dependency:(?:go-offline|resolve)|git submodule|tox .*--notest"
        r"|.*\b(?:playwright|cypress) install|.*\bprisma generate"
        rf"|(?:(?:make|just|task|{_NODE}(?: run)?|bash|sh) (?:\S*/)?)?(?:install|setup|bootstrap|deps)(?:[-_:.]\S+)?$"
    ),
}
_KINDS = {
    "test": r"(?<![\w.])(?:jest|mocha|ava|gotestsum|rspec|phpunit|(?!latest)[a-z]*tests?)\b(?![/.])|^node --test"
    r"|^(?:tox|nox)(?: run)?(?: -[^es]\S*)*$|^tox .*-e ?py"
    r"|^mvnw? (?!.*(?:skipTests|test\.skip)).*\b(?:verify|package|install)\b"
    r"|^gradlew? (?!.*-x test).*\b(?:check|build)\b|^cargo (?:llvm-cov|tarpaulin)",
    "types": r"\b(?:mypy|pyright|basedpyright|tsc|vue-tsc|ty check|pyrefly|type-?check|check-types|typing|types)\b",
    "format": r"\b(?:prettier|black|isort|gofmt|gofumpt|rustfmt|fmt|format|spotless\w*|dprint)\b",
    "lint": r"lint|\b(?:ruff|flake8|clippy|vet|staticcheck|pre-commit|prek|biome|checkstyle|codespell|typos|knip)\b",
    "docs": r"\b(?:docs?|mkdocs|sphinx-build|javadoc|typedoc)\b",
    "build": r"\b(?:build|compile|compileall|assemble)\b|^cargo check",
}


def role_of(statement: Statement) -> Role:
    if statement.sets_variables:
        return Role.CONTEXT
    role = max(map(_role, statement.commands), key=lambda role: role.value, default=Role.INCIDENTAL)
    if role is Role.INCIDENTAL and statement.text.startswith(("[", "!")) and statement.is_simple:
        return Role.CHECK
    return Role.CONTEXT if role is Role.INCIDENTAL and re.search(r"(?<!2)> *[\w.]", statement.text) else role


def role_behind(commands: list[Command], step_name: str) -> Role:
    """Return the role of a script or a make target, from the commands that it runs and the name of its step."""
    roles = {_role(command) for command in commands}
    is_named = re.match(r"(?i)install|set ?up|bootstrap", step_name)
    if kinds_of(commands) or not (is_named or roles & {Role.SETUP, Role.TOOL}):
        return Role.CHECK
    # Apart from the command that starts the script, any unknown command may be a check.
    if not is_named and sum(_role(command) is Role.CHECK for command in commands) > 1:
        return Role.CHECK
    return Role.TOOL if Role.TOOL in roles and Role.SETUP not in roles else Role.SETUP


def _role(command: Command) -> Role:
    role = next((role for role, pattern in _ROLES.items() if re.match(pattern, command.text)), Role.CHECK)
    return Role.TOOL if command.is_sudo and role is not Role.INCIDENTAL else role


def kinds_of(commands: list[Command]) -> list[str]:
    """Return what these commands check, such as `test` and `lint`."""
    checks = [command for command in commands if _role(command) is Role.CHECK and command.program != "test"]
    # The value of an option, as in `--group test`, says nothing about the command.
    texts = [
        re.sub(r" --(?:(?:filter|features|projects|group)[= ]\S+|(?!targets?\b|test$|test )\S+)", "", one.text)
        for one in checks
    ]
    return [kind for kind, pattern in _KINDS.items() if any(re.search(pattern, text) for text in texts)]
