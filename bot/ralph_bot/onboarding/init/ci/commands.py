"""Says what a command in a CI job is for."""

import re
from enum import IntEnum, auto

from ralph_bot.config import Gate
from ralph_bot.project.files import Project
from ralph_bot.project.scripts import follow
from ralph_bot.project.shell import ShellCommand, Statement


class Purpose(IntEnum):
    # In rising order: a statement has the highest purpose of its commands.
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
_PURPOSES = {
    Purpose.INCIDENTAL: (
        r"(?:echo|printf|cat|ls|pwd|which|env|printenv|tree|df|du|free|nproc|uname|date|true|:|tee|head|tail)\b"
        r"|.* (?:--version|--help|--exit-zero)\b(?![ =]\d)|\S+ (?:-[vV]+|-?version)$(?<!test -v)|go env"
        r"|git (?:config|fetch|log|show|branch|rev-parse|remote)"
        r"|(?:npm|pnpm|yarn|poetry) (?:config|ls|list|cache|store)"
        r"|(?:uv )?pip3? (?:list|freeze|show|cache)|uv (?:cache|tree)|rustup (?:show|toolchain list)|sccache"
        r"|docker (?:ps|logs|info|images)|docker[ -]compose (?:.* )?(?:logs|down|ps)|coverage (?:xml|html|lcov)"
    ),
    Purpose.CONTEXT: r"(?:cd|pushd|popd|set|source|shopt|ulimit|mkdir|cp|mv|ln|touch|chmod|rm|trap|sleep)\b|\. ",
    Purpose.VARIANT: (
        rf"sed (?:.* )?-i|patch |git (?:apply|checkout|switch|merge|reset|clone|stash)|go (?:get -u|mod edit)"
        rf"|{_NODE} (?:add|remove|update|upgrade|up|pkg set)\b(?!.* (?:-g|--global))"
        r"|(?:uv|poetry) (?:add|remove|update)|composer (?:require|remove|.*--prefer-lowest)"
        r"|cargo (?:\+\S+ )?(?:update|generate-lockfile|add|remove)|uv (?:sync|lock|pip) .*(?:lowest|--upgrade$)"
        r"|(?:uv )?pip3? (?:uninstall|install .*(?:dist/|\.whl|\.tar\.gz))"
    ),
    Purpose.TOOL: (
        r"(?:apt|apt-get|brew|snap|rustup|corepack) |(?:pipx|uv tool|cargo|gem) b?install(?! --path)"
        rf"|go install \S+@|{_NODE} (?:.* )?(?:-g|--global|global)(?: |$)|docker[ -]compose (?:.* )?up|docker run .*-d "
        r"|(?:curl|wget) (?!.*(?:localhost|127\.0\.0\.1))"
    ),
    Purpose.SETUP: (
        rf"{_NODE} (?:install|i|ci|clean-install)(?: |$)|yarn(?: --(?!cwd)\S+)*$|(?:uv )?pip3? (?:install|sync)"
        r"|uv (?:sync|venv|python install)|(?:poetry|pipenv|pdm|bundle|composer|deno) (?:install|sync|update)"
        r"|venv |virtualenv |hatch env|dotnet (?:tool )?restore|mix (?:deps\.get|local\.)|(?:dart|flutter) pub get"
        r"|go (?:mod download|get)\b|cargo fetch|mvnw? .*dependency:(?:go-offline|resolve)|tox .*--notest"
        r"|.*\b(?:playwright|cypress) install|.*\bprisma generate|composer bin \S+ (?:install|update)"
        rf"|(?:(?:make|just|task|{_NODE}(?: run)?|bash|sh) (?:\S*/)?)?(?:install|setup|bootstrap|deps)(?:[-_:.]\S+)?$"
    ),
}
# Only a command that matches one of these can become a gate.
_KINDS = {
    "test": r"(?<![\w./])(?<!mypy-|type-)(?:jest|mocha|ava|tap|borp|uvu|jasmine|gotestsum|rspec|phpunit|pest|unit"
    r"|(?!latest)[a-z]*tests?)\b(?![/.]|[:-](?:types?|typescript|typings|dts|lint|format)\b)"
    r"|^node .*--test|^(?:run.?)?tests?\.\w+|^(?:bash|sh|python3?) \S*\b(?:run.?)?tests?\.\w+|^rake(?: spec)?$"
    r"|^(?:tox|nox)(?: run)?(?: -[^es]\S*)*$|^tox .*-[ef] ?(?:py|3)"
    r"|^mvnw? (?!.*(?:skipTests|test\.skip)).*\b(?:verify|package|install)\b"
    r"|^gradlew? (?!.*-x test).*(?:\b(?:check|build)|Test)\b|^cargo (?:llvm-cov|tarpaulin)",
    "types": r"\b(?:mypy|(?:based)?pyright|tsc|tsd|ty check|pyrefly|phpstan|psalm|type-?check|typing|types|tstyche)\b",
    "format": r"\b(?:prettier|black|isort|gofmt|gofumpt|rustfmt|fmt|format|spotless\w*|dprint|php-cs-fixer|pint)\b",
    "lint": r"lint|\b(?:ruff(?! format)|flake8|clippy|vet|staticcheck|pre-commit|prek|biome|checkstyle|codespell|typos"
    r"|knip|xo|rubocop|standardrb|phpcs|credo|shellcheck)\b",
    "build": r"^(?!.*docs?\b).*\b(?:build|compile|assemble\w*|cmake|configure|codegen|generate|migrate)\b(?![./])"
    r"|^cargo check",
}
# The value of an option, as in `--group test`, says nothing about the command.
_OPTION = re.compile(r" --(?:(?:filter|features|projects|group)[= ]\S+|(?!targets?\b|test$|test )\S+)")
# The arguments of these name files, as in `ruff check src tests`.
_TAKES_FILES = re.compile(r"(?:ruff \w+|\S*lint|mypy|pyright|flake8|black|isort|prettier|codespell|phpcs|tsc|ty \w+)\b")


def purpose_of(statement: Statement) -> Purpose:
    if statement.sets_variables:
        return Purpose.CONTEXT
    purpose = max(map(_purpose, statement.commands), default=Purpose.INCIDENTAL)
    if purpose is Purpose.CHECK and re.search(r"\|\| *(?:true|:|exit 0)$", statement.text):
        return Purpose.INCIDENTAL
    return (
        Purpose.CONTEXT if purpose is Purpose.INCIDENTAL and re.search(r"(?<!2)> *[\w.]", statement.text) else purpose
    )


def purpose_behind(commands: list[ShellCommand], step_name: str) -> Purpose:
    """Return the purpose of a script or a make target, from the commands that it runs and the name of its step."""
    purposes = {_purpose(command) for command in commands}
    is_named = re.match(r"(?i)install|set ?up|bootstrap", step_name)
    if kinds_of(commands) or not (is_named or purposes & {Purpose.SETUP, Purpose.TOOL}):
        return Purpose.CHECK
    # Apart from the command that starts the script, any unknown command may be a check.
    if not is_named and sum(_purpose(command) is Purpose.CHECK for command in commands) > 1:
        return Purpose.CHECK
    return Purpose.TOOL if Purpose.TOOL in purposes and Purpose.SETUP not in purposes else Purpose.SETUP


def _purpose(command: ShellCommand) -> Purpose:
    purpose = next(
        (purpose for purpose, pattern in _PURPOSES.items() if re.match(pattern, command.text)), Purpose.CHECK
    )
    return Purpose.TOOL if command.is_sudo and purpose is not Purpose.INCIDENTAL else purpose


def kinds_of(commands: list[ShellCommand]) -> list[str]:
    """Return what these commands check, such as `test` and `lint`."""
    checks = [command for command in commands if _purpose(command) is Purpose.CHECK and command.program != "test"]
    texts = [_OPTION.sub("", command.text) for command in checks]
    texts = [found[0] if (found := _TAKES_FILES.match(text)) else text for text in texts]
    return [kind for kind, pattern in _KINDS.items() if any(re.search(pattern, text) for text in texts)]


def runs_tests(gate: Gate, project: Project) -> bool:
    return "test" in kinds_of(follow(project, gate.cmd, gate.working_dir).commands)
