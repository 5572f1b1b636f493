"""Proposes set-up and gates from the workflows that check the repository's pull requests."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ralph_bot.config import Gate
from ralph_bot.onboarding.init.ci.actions import NotUsable, as_restore, merged_tools
from ralph_bot.onboarding.init.ci.expressions import Unknown
from ralph_bot.onboarding.init.ci.job_plan import SLOW, CiCheck, Install, JobPlan
from ralph_bot.onboarding.init.ci.jobs import CiJob, JobReader, task_of, unusual_values
from ralph_bot.onboarding.init.ci.script_text import exporting, in_folder, without_run
from ralph_bot.onboarding.init.draft import InitDraft, LeftOut, default_branch_of
from ralph_bot.onboarding.workflow_file import FOLDER, published_ports
from ralph_bot.project.files import Project

_OTHER_VERSIONS = re.compile(
    r"(?i)(?<![a-z])(?:legacy|old|oldest|lowest|min|minimal|minimum|msrv|nightly|beta|canary|downstream|compat)(?![a-z])"
)
_MAIN = re.compile(r"(?i)(?:ci|main|tests?|unit(?:.tests?)?|build|checks?)(?:\.ya?ml)?")
_SERVICE = re.compile(r"^(?:PG|POSTGRES|MYSQL|MONGO|REDIS|DB_|DATABASE)|localhost|127\.0\.0\.1")
_SCRIPT_NAME = re.compile(r"^(?:npm|pnpm|yarn|make|just)(?: run)? (\w[\w:-]*)$|/([\w-]+)\.(?:sh|py|[cm]?[jt]s)\b")
_ONE_JOB = "The other gates are enough for every attempt, and CI still runs this."
_UNSTABLE = re.compile(r"nightly|beta|miri|graalvm|pypy")
# Each of these makes the environment match its own options, so a second one would undo the first.
_EXACT = re.compile(r"(npm|pnpm|yarn|bun)(?: (?:install|i|ci))?(?: -\S+)*$|(uv) sync\b|(poetry) (?:install|sync)\b")
_SELECTS_MORE = re.compile(r"--(?:all-extras|all-groups|all-packages|(?:extras?|group|with)[= ]\S+)")
_SELECTS_LESS = re.compile(r" --(?:no-root|no-install-\w+|no-dev|(?:omit|only|without)[= ]\S+|prod|production)(?!\S)")


def learn_from_ci(project: Project) -> InitDraft:
    branches = [*default_branch_of(project.root), "main", "master", "develop", "trunk"]
    reader, proposal, plans = JobReader(project, branches), InitDraft(), []
    for job in reader.read():
        if isinstance(job, LeftOut):
            proposal.left_out.append(job)
        elif reason := _why_not(job):
            proposal.left_out.append(LeftOut(job.origin, reason))
        else:
            plans.append(JobPlan(job, project, branches))
    plans.sort(key=_priority)
    used = _choose_gates(plans, proposal)
    proposal.left_out += [item for plan in plans for item in plan.left_out]
    proposal.submodules = any(plan.submodules for plan in used)
    proposal.setup = _merged_setup(install for plan in used for install in plan.installs)
    _add_toolchain(used, proposal, project.text(*{f"{FOLDER}/{plan.job.file}" for plan in used}))
    for plan in reversed(used):
        proposal.services |= plan.job.services
        # The agent runs tests too, so it needs to know where the services are.
        for check in plan.checks if plan.job.services else ():
            proposal.env |= {name: value for name, value in check.env.items() if _SERVICE.search(f"{name}={value}")}
    proposal.has_tests = any(check.runs_tests for plan in used for check in plan.checks)
    proposal.unavailable = {what for plan in plans for what in plan.unavailable}
    if reader.has_services and not (proposal.has_tests or proposal.services):
        proposal.unavailable.add("test")
    return proposal


def _why_not(job: CiJob) -> str | None:
    name = f"{job.file} {job.name}"
    if slow := SLOW.search(name):
        return f"It looks slow ({slow[0]}), and gates run after every attempt."
    if re.search(r"(?i)auto.?(?:fix|format)", name):
        return "It rewrites files."
    if other := _OTHER_VERSIONS.search(name):
        return f"It tests other versions ({other[0]}), and the work job has one version of each tool."
    if _has_unknown(job.services):
        return "One of its services needs a secret, or a value that is known only during a CI run."
    if any(port < 1024 for port in published_ports(job.services)):
        return "One of its services has a port below 1024, which a confined command cannot reach."
    return None


def _has_unknown(value: object) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, Unknown) or any(map(_has_unknown, inner))


def _unstable_tools(plan: JobPlan) -> set[str]:
    return {*_UNSTABLE.findall(str(plan.tools)), *unusual_values(plan.job.matrix)}


def _priority(plan: JobPlan) -> tuple[bool, ...]:
    """Put the job with the main tests first, because the first job chooses the version of each tool."""
    is_main = (bool(_MAIN.fullmatch(name)) for name in (plan.job.file, plan.job.name))
    wanted = (not _unstable_tools(plan), any(check.runs_tests for check in plan.checks), not plan.job.paths, *is_main)
    return tuple(not one for one in wanted)


def _choose_gates(plans: list[JobPlan], proposal: InitDraft) -> list[JobPlan]:
    """Add each check once, and return the jobs that gave one."""
    used: list[JobPlan] = []
    seen: set[tuple[str, str]] = set()
    only_builds = all(check.kinds == ["build"] for plan in plans for check in plan.checks)
    for plan in plans:
        new = {key: check for check in plan.checks if (key := (without_run(check.script), check.folder)) not in seen}
        repeated = [] if only_builds and not used else [key for key in new if _repeats(new[key], plan, used)]
        proposal.left_out += [LeftOut(plan.job.origin, _ONE_JOB, new.pop(key).script) for key in repeated]
        unstable = _unstable_tools(plan)
        if new and used and unstable and unstable != _unstable_tools(used[0]):
            reason = f"It needs another toolchain ({', '.join(sorted(unstable))}) than the main tests."
            proposal.left_out.append(LeftOut(plan.job.origin, reason))
            continue
        used += [plan] if new else []
        seen |= new.keys()
        for check in new.values():
            name = _name(check, plan.job, proposal)
            proposal.origins[name] = plan.job.origin
            proposal.gates[name] = Gate(
                cmd=check.script,
                blocking=not check.may_fail,
                working_dir=check.folder,
                env=check.env,
                paths=_as_ignore_patterns(plan.job.paths),
            )
    return used


def _repeats(check: CiCheck, plan: JobPlan, used: list[JobPlan]) -> bool:
    """Return whether it is another way to test or build code that an earlier gate tests."""
    place = plan.checks.index(check)
    if check.kinds == ["build"]:
        is_needed = any(one.kinds != ["build"] and not _repeats(one, plan, used) for one in plan.checks[place:])
        return not (is_needed or re.fullmatch(r"(npm|pnpm|yarn|bun)( run)? build", check.script))
    others = (other for other in used if (other.job.file, other.job.name) != (plan.job.file, plan.job.name))
    earlier = [one for other in others for one in other.checks]
    earlier += plan.checks[:place] if re.search(r"\bcov", check.script) else []
    same_code = (one.runs_tests and one.folder == check.folder and not _are_apart(one, check) for one in earlier)
    return check.runs_tests and any(same_code)


def _are_apart(one: CiCheck, other: CiCheck) -> bool:
    return bool(one.languages and other.languages) and one.languages.isdisjoint(other.languages)


def _name(check: CiCheck, job: CiJob, proposal: InitDraft) -> str:
    """Name a gate after what it checks, or else after its script, its step or its job."""
    kind = "test" if "test" in check.kinds else check.kinds[0] if len(check.kinds) == 1 else ""
    task, script = task_of(job.matrix).replace(kind, "", 1), _SCRIPT_NAME.search(check.script)
    titles = (
        kind and f"{kind} {task or check.folder}",
        (script[1] or script[2]) if script else "",
        check.step_name.lower().removeprefix("run "),
        f"{job.name} {task}",
    )
    words = (re.findall(r"[a-z0-9]+", title.lower()) for title in titles)
    names = ["-".join(title) for title in words if 0 < len(title) <= 4] or ["check"]
    names += [f"{names[0]}-{number}" for number in range(2, len(proposal.gates) + 3)]
    return next(name for name in names if name not in proposal.gates)


def _as_ignore_patterns(paths: list[str]) -> list[str]:
    """Translate a workflow's `paths`. If a pattern has no equivalent, the gate always runs."""
    if any(re.search(r"[?+]", path) for path in paths):
        return []
    return [re.sub(r"\*\*(?=[^/])", "**/*", path) for path in paths]


def _add_toolchain(used: list[JobPlan], proposal: InitDraft, workflows: str) -> None:
    """Each step gets the version comment that the repository's workflows have for its action."""
    tools = merged_tools(tool for plan in used for tool in plan.tools)
    for job, cache in ((plan.job, cache) for plan in used for cache in plan.caches):
        try:
            tools += filter(None, [as_restore(job, cache, tools)])
        except NotUsable as unusable:
            what = " ".join([cache.label, *cache.deferred.get("path", "").split()])
            proposal.left_out.append(LeftOut(job.origin, unusable.reason, what))
    for tool in tools:
        pinned = re.escape(tool.uses).replace("/restore@", "(?:/restore)?@")
        comment = re.search(rf"""{pinned}["']? +# *(v?\d\S*)""", workflows) if tool.uses else None
        proposal.toolchain.append(replace(tool, comment=comment[1] if comment else ""))


def _merged_setup(installs: Iterable[Install]) -> list[str]:
    """Keep the first install of each package manager in each folder, with all that any of its installs selects."""
    chosen: dict[tuple[str, str], Install] = {}
    for install in installs:
        exact = _EXACT.match(install.script) if "&&" not in install.script else None
        key = (next(filter(None, exact.groups())) if exact else _as_command(install), install.folder)
        script = chosen.setdefault(key, install).script
        for option in _SELECTS_MORE.findall(install.script) if exact else ():
            script += "" if option in script else f" {option}"
        for option in _SELECTS_LESS.findall(script) if exact else ():
            script = script if option in install.script else script.replace(option, "")
        if exact and "--all-extras" in script:
            script = re.sub(r" --extras?[= ]\S+", "", script)
        chosen[key] = replace(chosen[key], script=script)
    return [_as_command(install) for install in chosen.values()]


def _as_command(install: Install) -> str:
    command = in_folder(exporting(install.env, install.script), install.folder)
    if "\n" in command:
        # A subshell ignores `set -e` before `&&`, and another bash does not.
        return "bash -c '{}'".format(command.replace("'", "'\\''"))
    return command if command == install.script and not re.match(r"cd |export ", command) else f"({command})"
