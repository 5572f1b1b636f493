"""Decides whether a command can be a gate, wherever it came from. In doubt, it counts as one that publishes."""

import re
from dataclasses import dataclass

from ralph_bot.onboarding.init.ci.commands import kinds_of
from ralph_bot.onboarding.init.ci.script_text import HEAD
from ralph_bot.project.scripts import Reach
from ralph_bot.project.shell import ShellCommand

_NEEDS_THE_MACHINE = re.compile(
    r"(?m)^(?:(?:docker(?:-compose)?|podman)(?= (?:-|run|compose|build|exec|up|pull|start))|apt(?:-get)?(?= .*install)"
    r"|rustup \w+ (?:add|install)|corepack enable|gem install|git submodule (?:update|init))"
    r"|--with-deps|\binstall-deps\b|(?<=pip install )--system\b"
)
_OUTSIDE_DATA = re.compile(r"\b(?:audit|outdated|govulncheck|snyk|trivy|lychee|linkinator|link.?check|api\.github)\b")
_ONE_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun run)(?: run| --if-present)* [\w:-]+(?: --if-present)?")
_ONLY_CHECKS = re.compile(r"(?i)check|diff|dry-run|verify|validate|--test| -[cdl]\b")
_REWRITES = re.compile(r" (?:--write|-w)\b|\Agofmt .*\Z")
_VERBS = {"publish", "unpublish", "deploy", "push", "upload", "shipit"}
# With one of these, `release` names a kind of build, as in `assembleRelease` and `build:release`.
_BUILDS = {"assemble", "build", "bundle", "compile", "test", "tests", "check", "lint", "verify"}
_NOT_LOCAL = r"(?!.*(?:localhost|127\.0\.0\.1))"
_PROGRAMS = re.compile(
    r"(?:gh|aws|gcloud|gsutil|az|kubectl|vercel|netlify|wrangler|firebase|flyctl|fly|heroku|surge|gh-pages|np|scp|ssh"
    r"|sftp|codecov|coveralls|goveralls|chromatic|sonar-scanner|nx-cloud|semantic-release|release-it|release-plz"
    r"|ansible-playbook|ghp-import|mike|rclone|s3cmd|azcopy|doctl|railway|argocd|pulumi|eas|sentry|percy|jreleaser)"
    r"(?:-cli|-tools)?(?: |$)"
    r"|goreleaser(?! check| build)|helm (?:-\S+ (?:[^-\s]\S* )?)*(?:install|upgrade)|fastlane (?!\S* ?(?:test|scan))"
    r"|(?:terraform|tofu|terragrunt) (?:\S+ )*(?:plan|apply|destroy)|(?:crane|skopeo|sam) (?:copy|cp|sync)"
    r"|ko (?:build|apply|resolve)(?!.* (?:--local|-L|--push=false))|skaffold (?:run|apply)"
    r"|(?:lerna|npm) (?:version|dist-tag|deprecate) |git (?:-\S+ \S+ )*(?:commit|tag (?!-l|--list|--sort|--points-at))"
    r"|(?:docker|npm|helm|cargo) (?:registry )?login|rsync .*\w:|.* --(?:push|publish)(?:=true)?(?: |$)"
    r"|docker .*(?:type=registry|push=true)|find .* -exec .*\b(?:upload|publish|push|deploy)\b"
    r"|(?:mvnw?|gradlew?) (?:.* )?\S*(?:\bjib\b(?!:docker)|sonar|coveralls|bintray)"
    r"|mvnw? (?:.* )?-P ?\S*(?:deploy|publish|release)"
    rf"|(?:curl|wget) {_NOT_LOCAL}(?:.* )?(?:-[a-zA-Z]*X ?P|--(?:data|form|json|upload|post|request P))"
    rf"|curl {_NOT_LOCAL}(?:.* )?(?:-[a-zA-Z]*[dTF] |\S*(?:codecov|coveralls|hooks?\b|/deploy/))"
)
# These start a program from node_modules by its name, or pass on the command after them.
_STARTER = re.compile(
    r"(?:(?:pnpm|yarn|bun)(?: (?:--filter|-F|-C|--dir|--cwd|workspace) \S+| -\S+| run)*|nohup|retry) "
)
# What they change is the test database.
_DATABASE = re.compile(r"\b(?:migrate|db|drizzle-kit)[ :](?:deploy|push)\b")
# Their arguments are only data.
_HARMLESS = re.compile(
    r"(?:echo|printf|grep|cat|test|mkdir|rm|cp|mv|ls|cd|sed|awk|find|jq|chmod|pytest|cargo test|go test"
    r"|(?!make |just |task |mvn|gradle|rake )\S+ (?:\S+ )?install(?!.* deploy)|pre-commit)(?: |$)"
)
_RUNS_A_FILE = {"", "sh", "bash", "python", "python3", "node", "tsx"}
_TAKES_A_NAME = {"--profile", "--config", "--configuration", "-c", "--hook-stage", "--group", "--extra", "--features"}


def needs_the_machine(reach: Reach) -> str | None:
    """Return the part of a command that needs root or Docker, or that changes what is read-only in confinement."""
    if any(command.is_sudo for command in reach.commands):
        return "sudo"
    return found[0] if (found := _NEEDS_THE_MACHINE.search(reach.text)) else None


def why_no_gate(script: str, reach: Reach) -> str | None:
    kinds = kinds_of(reach.commands)
    if publishing := find_publishing(reach):
        return publishing.reason
    if need := needs_the_machine(reach):
        return f"It uses `{need}`, which a confined command cannot, so it is left to CI."
    if _OUTSIDE_DATA.search(script if "test" in kinds else reach.text):
        return "Its result depends on data outside the repository, such as advisories or links."
    if re.search(r"--target[= ]\S*(?:windows|darwin|android|wasm|thumb|riscv|i686|aarch64)", script):
        return "It builds for another platform."
    is_known = _ONE_SCRIPT.fullmatch(script) and (reach.scripts or "--if-present" in script)
    if is_known and all(command.program in ("echo", "exit", "true") for command in reach.commands[1:]):
        return "Its script is missing or only a placeholder, so it checks nothing."
    if not kinds:
        return "Ralph does not recognise it as a test, a linter, a type check or a build."
    only_checks = _ONLY_CHECKS.search(reach.text) and not _REWRITES.search(reach.text)
    rewrites = (kinds == ["format"] and not only_checks) or re.search(r"(?::|--)(?:fix|write)(?: |$)", script)
    if rewrites and "git diff" not in f"{script} {reach.text}":
        return "It rewrites files, or lists them and passes. A formatter belongs in `fix`."
    if HEAD in script or re.search(r"\bcommitlint\b|git (status|diff.* HEAD\b)|--to-ref", reach.text):
        return "It reads commits or `git status`, and gates run before Ralph commits."
    return None


@dataclass(frozen=True)
class Publishing:
    command: str

    @property
    def is_report(self) -> bool:
        """Return whether it only talks to a service about the run, as a coverage upload does."""
        return bool(re.search(r"codecov|overalls|sonar|nx-cloud|^gh (?!release (?!download))", self.command))

    @property
    def reason(self) -> str:
        what = "calls an outside service" if self.is_report else "publishes, deploys or pushes"
        return f"It {what} (`{' '.join(self.command.split()[:3])}`)."


def find_publishing(reach: Reach) -> Publishing | None:
    """Return a command that publishes, of those that a script runs."""
    commands = [command.text for command in reach.commands if _publishes(command)]
    return min(map(Publishing, commands), key=lambda found: found.is_report, default=None)


def _publishes(command: ShellCommand) -> bool:
    text = _DATABASE.sub("", command.text)
    if _PROGRAMS.match(text) or ((starter := _STARTER.match(text)) and _PROGRAMS.match(text[starter.end() :])):
        return True
    if _HARMLESS.match(text):
        return False
    words = text.split()
    # The program and its targets count, and the files that it is given do not.
    names = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if not word.startswith("-") or re.match(r"--targets?=", word)
        if before not in _TAKES_A_NAME and (before in _RUNS_A_FILE or not re.search(r"/|\.(?:js|ts|py|md)\w*$", word))
    ]
    for name in names:
        parts = [part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
        is_release = parts[:1] == ["release"] or ("release" in parts and not _BUILDS.intersection(parts))
        if _VERBS.intersection(parts) or is_release:
            return True
    return False
