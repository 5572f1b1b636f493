"""Lists what the user still has to do after `ralph init`."""

import re
import shlex

from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.onboarding.file_changes import Changes
from ralph_bot.project.files import Project

_YAML_FORMATTERS = re.compile(r"prettier|dprint|oxfmt|yamlfmt")
_IDENTITIES = {"RALPH_PUSH_TOKEN", "RALPH_PRIVATE_KEY"}


def next_steps(planned: Changes, address: RepoAddress | None, stored: set[str] | None, has_commits: bool) -> list[str]:
    """Return the steps. `stored` has the repository's secrets, or is None if GitHub was not asked."""
    steps = []
    if paths := [change.path for change in planned.changes if change.verb != "keep"]:
        folders = shlex.join(sorted({path.rpartition("/")[0] for path in paths}))
        why = "" if has_commits else " Ralph needs this first commit to branch from."
        # No agent may change a workflow, so none could fix a format check that fails on one.
        fix, package = planned.config.fix, Project(planned.root).text("package.json")
        formats = f"format them (`{fix}`), " if fix and _YAML_FORMATTERS.search(f"{fix} {package}") else ""
        steps.append(f"Read the files, {formats}commit them (`git add {folders}`) and push to the default branch.{why}")
    if stored is None:
        connect = "" if address else "Add the GitHub repository as a remote. "
        what = f" and store {', '.join(planned.model_keys)}" if planned.model_keys else ""
        steps.append(f"{connect}Run `gh auth login` or set GH_TOKEN, then `ralph init`, to create the labels{what}.")
    known = planned.model_keys if stored is None else stored
    if missing := [name for name in planned.settings.secrets if name not in known]:
        commands = ", ".join(f"`gh secret set {name}`" for name in missing)
        steps.append(f"Store what the work job needs, unless your organisation provides it: {commands}.")
    if planned.settings.token_url:
        server = planned.settings.token_url.removesuffix("/token")
        steps.append(f"Check that `ralph serve` runs at {server}, and that its App is installed on this repository.")
        if stored and "RALPH_PRIVATE_KEY" in stored:
            steps.append("The repository no longer needs the App's key: `gh secret delete RALPH_PRIVATE_KEY`.")
    elif not (identities := _IDENTITIES & (stored or set())):
        steps.append(_without_identity(planned, address))
    elif identities == _IDENTITIES:
        steps.append("A personal token overrides the App. To use the App: `gh secret delete RALPH_PUSH_TOKEN`.")
    steps.append("Run `ralph doctor`, and then label an issue `ralph`.")
    return steps


def _without_identity(planned: Changes, address: RepoAddress | None) -> str:
    where = f"{address.url}/settings/actions" if address else "Settings → Actions → General"
    allow = f'"Allow GitHub Actions to create and approve pull requests" at {where}'
    if not planned.settings.ci:
        return f"Turn on {allow}, or give Ralph an identity of its own with `ralph init --app`."
    return (
        f"Recommended: run `ralph init --app`. Your CI ({', '.join(planned.settings.ci)}) checks Ralph's work, but on "
        "pushes made with GITHUB_TOKEN GitHub starts no run, or holds it until a person approves it. An App's pushes "
        f"start CI at once. Without an App, turn on {allow}."
    )
