"""Recognises commands and actions that publish, deploy or push. In doubt, a command counts as one."""

import posixpath
import re
from dataclasses import dataclass

from ralph_bot.onboarding.ci.scripts import INTERPRETERS, Reach
from ralph_bot.onboarding.ci.shell import Command

_VERBS = {"publish", "deploy", "push", "upload"}
_PROGRAMS = re.compile(
    r"(?:gh|aws|gcloud|gsutil|az|kubectl|vercel|netlify|wrangler|firebase|flyctl|fly|heroku|surge|gh-pages|np|scp|ssh"
    r"|sftp|codecov|coveralls|goveralls|chromatic|sonar-scanner|nx-cloud|semantic-release|release-it|release-plz"
    r"|ansible-playbook|ghp-import|mike)(?: |$)"
    r"|goreleaser(?! check| build)|helm (?:install|upgrade)|(?:terraform|tofu|pulumi) (?:apply|up|destroy)"
    r"|(?:docker|npm|helm|cargo) (?:registry )?login|git (?:-\S+ \S+ )*commit|rsync .*\w:|.* --(?:push|publish)(?: |$)"
    r"|(?:mvnw?|gradlew?) (?:.* )?\S*(?:\bjib\b(?!:docker)|sonar|coveralls|bintray)"
    r"|(?:curl|wget) (?!.*(?:localhost|127\.0\.0\.1))(?:.* )?(?:-X ?P|-[dTF] |--(?:data|form|upload|post|request P))"
)
# What they change is the test database.
_DATABASE = re.compile(r"\b(?:migrate|db|drizzle-kit)[ :](?:deploy|push)\b")
# Their arguments are only data.
_HARMLESS = re.compile(
    r"(?:echo|printf|grep|cat|test|mkdir|rm|cp|mv|ls|cd|sed|awk|find|jq|chmod|pytest|cargo test|go test"
    r"|\S+ (?:\S+ )?install(?!.* deploy)|pre-commit)(?: |$)"
)
_TAKES_A_NAME = {"--profile", "--config", "--configuration", "-c", "--hook-stage", "--group", "--extra", "--features"}
_IN_A_PROGRAM = re.compile(
    r"\b(?:(?:npm|pnpm|yarn|cargo|poetry|uv|changeset)\W{1,6}publish|(?:git|docker)\W{1,6}push|twine\W{1,6}upload)\b"
)
_ACTIONS = re.compile(
    r"publish|deploy|release|gh-pages|push|auto-commit|add-and-commit|autofix|create-pull-request|changesets/|login"
    r"|credentials|/auth$|wrangler|vercel|netlify|chromatic"
)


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
    commands += [hit[0] for text in reach.programs if (hit := _IN_A_PROGRAM.search(text))]
    return min(map(Publishing, commands), key=lambda found: found.is_report, default=None)


def is_publishing_action(action: str) -> bool:
    return bool(_ACTIONS.search(action))


def _publishes(command: Command) -> bool:
    text = _DATABASE.sub("", command.text)
    if _PROGRAMS.match(text):
        return True
    if _HARMLESS.match(text):
        return False
    words = text.split()
    names = [
        posixpath.basename(word)
        for before, word in zip(["", *words], words, strict=False)
        if not word.startswith("-") or re.match(r"--targets?=", word)
        if before not in _TAKES_A_NAME and (before in INTERPRETERS or not re.search(r"/|\.(?:js|ts|py|md)\w*$", word))
    ]
    for name in names:
        parts = [part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
        # `assembleRelease` and `build:release` only build.
        if _VERBS.intersection(parts) or parts[:1] == ["release"] or parts[:2] == ["ci", "release"]:
            return True
    return False
