"""Sorts the steps of one CI job into toolchain, set-up and gates, and says why the others are left out."""

import posixpath
import re
from dataclasses import dataclass, replace

from ralph_bot.onboarding.init.ci import actions
from ralph_bot.onboarding.init.ci.actions import NotUsable
from ralph_bot.onboarding.init.ci.commands import Purpose, kinds_of, purpose_behind, purpose_of
from ralph_bot.onboarding.init.ci.expressions import Unknown
from ralph_bot.onboarding.init.ci.jobs import CiJob, CiStep, Values, is_on
from ralph_bot.onboarding.init.ci.script_text import (
    BASE,
    HEAD,
    WORKSPACE,
    as_one_script,
    base_variables,
    exporting,
    in_folder,
    remote_branch,
    repeatable,
    with_base_commit,
)
from ralph_bot.onboarding.init.ci.suitability import find_publishing, needs_the_machine, why_no_gate
from ralph_bot.onboarding.init.detection import languages_in
from ralph_bot.onboarding.init.draft import LeftOut, Tool
from ralph_bot.project.files import Project
from ralph_bot.project.scripts import Reach, follow
from ralph_bot.project.shell import Statement, commands_in, statements_in

# A command works without these: they are for remote caches, reports and rate limits.
_OPTIONAL_SECRETS = re.compile(r"NX_|TURBO_|CODECOV|COVERALLS|DEVELOCITY|GRADLE_|SONAR|(?:GITHUB|GH)_TOKEN$")
# These only change how a log looks, or describe a run on GitHub.
_UNWANTED_VARIABLES = re.compile(r"(?:\w*COLORS?|CI|NX_HEAD|TURBO_SCM_HEAD|TURBO_TEAM|UV_SYSTEM_PYTHON)$")
_INSTALLER_VARIABLES = re.compile(r"(?i)UV_|PIP_|POETRY_|NPM_|YARN_|GO|HUSKY|\w*SKIP")
_RUNNER_VARIABLE = re.compile(r"\$\{?((?:GITHUB|RUNNER)_(?!WORKSPACE|ACTIONS)\w+)")
_VARIABLE = re.compile(r"\$\{?(?!(?:HOME|PATH|PWD|CI|GITHUB_WORKSPACE|RALPH_BASE_SHA)\b)([A-Z][A-Z_\d]+)\b(?!:?[-+=])")
SLOW = re.compile(
    r"(?i)(?<![a-z!])(?:e2e|end-to-end|conformance|bench(?:marks?)?|perf|(?:ci)?fuzz(?:ing|ers)?|codspeed|miri|cypress"
    r"|playwright test)(?![a-z])"
)
_FETCHES_SECRETS = re.compile(r"ssh-agent|ssh-key|vault-action|(?:load|get|fetch)-secrets|secrets-(?:fetch|action)")
# A command that leaves a value where later steps find it.
_STORES = re.compile(r"(?<![2&])>(?!&| */dev/null)|\btee |\b(?:git|npm|pnpm|yarn|poetry|pip3?|composer) config ")


@dataclass(frozen=True)
class CiCheck:
    step_name: str
    script: str
    folder: str
    env: dict[str, str]
    # What the command says that it checks, or else what the scripts that it starts do.
    kinds: list[str]
    runs_tests: bool
    may_fail: bool
    languages: set[str]


@dataclass(frozen=True)
class Install:
    script: str
    folder: str
    env: dict[str, str]


class JobPlan:
    def __init__(self, job: CiJob, project: Project, branches: list[str]) -> None:
        self.job, self._project, self._branches, self._env = job, project, branches, dict(job.env)
        self.tools: list[Tool] = []
        self.caches: list[CiStep] = []
        self.installs: list[Install] = []
        self.checks: list[CiCheck] = []
        self.left_out: list[LeftOut] = []
        # Which of `setup` and `test` were left out because they need a secret or Docker.
        self.unavailable: set[str] = set()
        self.submodules = False
        # What each later command starts with, once the job's packages are in a virtual environment.
        self._activate: list[str] = []
        self._sort_steps()

    def _sort_steps(self) -> None:
        tools = installs = 0
        for step in self.job.steps:
            checks = len(self.checks)
            try:
                if step.uses:
                    self._action(step)
                else:
                    self._script(step)
            except NotUsable as unusable:
                has_rest = unusable.ends_job and step is not self.job.steps[-1]
                rest = " The rest of the job is left out too." if has_rest else ""
                self.left_out.append(LeftOut(self.job.origin, unusable.reason + rest, step.label))
                if unusable.ends_job:
                    break
            finally:
                if len(self.checks) > checks:
                    tools, installs = len(self.tools), len(self.installs)
        # No gate needs what is installed after the last one.
        del self.tools[tools:], self.installs[installs:]

    def _action(self, step: CiStep) -> None:
        if is_on(step.inputs.get("bundler-cache")):
            env = {name: str(value) for name, value in self._env.items() if name == "BUNDLE_GEMFILE"}
            self.installs.append(Install("bundle install", str(step.inputs.get("working-directory", ".")), env))
        if _FETCHES_SECRETS.search(step.action):
            self._refuse_the_rest("It gives secrets to the steps after it. See `gate_secrets`.")
        elif step.action == "actions/checkout":
            if step.inputs.keys() & {"repository", "path"}:
                raise NotUsable("It checks out another repository, or into another folder.", ends_job=True)
            self.submodules = str(step.inputs.get("submodules")).lower() in ("true", "recursive")
        elif "download-artifact" in step.action:
            raise NotUsable("It needs files from another job.", ends_job=True)
        elif re.search(r"codeql-action/init|publish|deploy|release|gh-pages|login|credentials", step.action):
            raise NotUsable("It publishes, deploys, signs in or starts an analysis.", ends_job=True)
        elif re.search(r"cache(?!d)", step.action):
            self.caches += [] if step.action.endswith("/save") else [step]
        elif actions.is_incidental(step):
            return
        elif tool := actions.as_tool(step):
            self.tools.append(tool)
        elif known := actions.as_command(step, self._project.text("uv.lock")):
            given = (value for name, value in step.inputs.items() if not name.endswith("token"))
            if unknown := next((value for value in given if isinstance(value, Unknown)), None):
                raise NotUsable(unknown.reason)
            folder = step.inputs.get("working-directory") or "."
            self._script(replace(step, run=" ".join(known[0].split()), folder=folder, env={}))
            self.tools += [known[1]] if known[1] else []
        else:
            raise NotUsable("It is an action, and Ralph knows no command that does the same.")

    def _script(self, step: CiStep) -> None:
        if isinstance(step.folder, Unknown):
            raise NotUsable(step.folder.reason)
        folder = _inside(".", step.folder)
        reach = follow(self._project, step.run if isinstance(step.run, str) else step.written, folder)
        if (publishing := find_publishing(reach)) and not publishing.is_report:
            raise NotUsable(publishing.reason, ends_job=True)
        if secret := self._stored_secret(step):
            self._refuse_the_rest(secret.reason)
        elif isinstance(step.run, Unknown):
            self._refuse(step.written, reach, step.run)
        elif step.shell.partition(" ")[0] not in ("", "bash", "sh"):
            raise NotUsable(f"It is written for {step.shell}, and gates run in bash.")
        else:
            self._statements(step, with_base_commit(step.run, self._branches), folder)

    def _stored_secret(self, step: CiStep) -> Unknown | None:
        """Return a secret that the step writes down for later steps, as in `.npmrc`, `.env` or `$GITHUB_ENV`."""
        given = {**self._env, **step.env}
        for statement in statements_in(step.written):
            if _STORES.search(statement.text) and not kinds_of(statement.commands):
                named = [given.get(name) for name in re.findall(r"(?:\$\{?|\benv\.)(\w+)", statement.text)]
                named += map(Unknown, re.findall(r"\bsecrets\.\w+", statement.text))
                for value in (value for value in named if isinstance(value, Unknown) and value.is_secret):
                    if not _OPTIONAL_SECRETS.match(value.source.removeprefix("secrets.")):
                        return value
        return None

    def _refuse_the_rest(self, reason: str) -> None:
        """Leave out the steps that may use a secret, and keep the project's files from replacing them."""
        if not any(check.runs_tests for check in self.checks):
            self.unavailable.add("test" if self.installs else "setup")
        raise NotUsable(reason, ends_job=True)

    def _refuse(self, script: str, reach: Reach, unknown: Unknown) -> None:
        installs = any(purpose_of(statement) is Purpose.SETUP for statement in statements_in(script))
        if unknown.is_secret:
            self.unavailable |= {"setup"} if installs else {"test"}.intersection(kinds_of(reach.commands))
        raise NotUsable(unknown.reason, ends_job=installs and unknown.is_secret)

    def _statements(self, step: CiStep, script: str, folder: str) -> None:
        """Split a step, which may install a tool, install the dependencies and run a check."""
        context: list[Statement] = []
        groups: list[tuple[Purpose, str, list[Statement]]] = []
        for statement in statements_in(re.sub(r" --shard[= ]\S+| --scan\b", "", script)):
            purpose, words = purpose_of(statement), statement.commands[0].words if statement.commands else ()
            reach = follow(self._project, statement.text, folder)
            purpose = purpose_behind(reach.commands, step.name) if purpose is Purpose.CHECK else purpose
            if publishing := find_publishing(reach):
                self.left_out.append(LeftOut(self.job.origin, publishing.reason, statement.text.partition("\n")[0]))
            elif re.search(r"\$\{?GITHUB_(ENV|PATH|OUTPUT|STEP_SUMMARY)", statement.text):
                self._runner_file(statement)
            elif words[:2] == ("git", "submodule"):
                self.submodules = True
            elif purpose is Purpose.VARIANT:
                raise NotUsable("It changes the code or its dependencies before testing them.", ends_job=True)
            elif re.fullmatch(r"cd [\w./-]+", statement.text):
                folder = _inside(folder, words[1])
            elif purpose is Purpose.CONTEXT:
                context.append(statement)
                if groups and groups[-1][1] == folder:
                    groups[-1][2].append(statement)
            elif purpose is not Purpose.INCIDENTAL:
                if not groups or groups[-1][:2] != (purpose, folder):
                    groups.append((purpose, folder, list(context)))
                groups[-1][2].append(statement)
        if not groups and any(re.match(r"cp|mkdir|ln|touch|echo|cat", statement.text) for statement in context):
            groups.append((Purpose.SETUP, folder, context))
        for purpose, place, statements in groups:
            self._add(step, purpose, place, statements)

    def _runner_file(self, statement: Statement) -> None:
        """Follow a write to one of the runner's files, which a gate does not have."""
        words = statement.commands[0].words if statement.commands else ()
        if "GITHUB_PATH" in statement.text and words[:1] == ("echo",) and len(statement.commands) == 1:
            self.tools.append(Tool(run=statement.text))
        elif "GITHUB_ENV" in statement.text:
            for name, value in re.findall(r"(?m)^(\w+)=(.*)", "\n".join(words[1:])):
                is_plain = statement.is_simple and not re.search(r"[$`\\]", value)
                self._env[name] = value if is_plain else Unknown(f"env.{name}")

    def _add(self, step: CiStep, purpose: Purpose, folder: str, statements: list[Statement]) -> None:
        texts, are_simple = [one.text for one in statements], all(one.is_simple for one in statements)
        if purpose is Purpose.SETUP and re.search(
            r"uv pip .*(--system|UV_SYSTEM_PYTHON)", f"{texts} {self._env | step.env}"
        ):
            # The runner's own Python is read-only.
            texts = ["uv venv --seed", *(text.replace(" --system", "") for text in texts)]
            self._activate = ["source .venv/bin/activate"]
        script = as_one_script([*self._activate, *texts] if purpose is Purpose.CHECK else texts, are_simple)
        if step.shell == "bash" and re.search(r"[^|]\|[^|]", script):
            script = f"set -o pipefail; {script}"
        if re.search(r"(?:^|\bcd )dist\b", f"{folder}\n{script}"):
            raise NotUsable("It works on a built package, and not on the checkout.", ends_job=True)
        reach = follow(self._project, script, folder)
        env = self._variables(step, purpose, script, reach)
        if purpose is Purpose.TOOL:
            own = {name: value for name, value in env.items() if name in script or name in step.env}
            self.tools.append(Tool(run=in_folder(exporting(own, script), folder)))
            return
        if runner := _RUNNER_VARIABLE.search(script):
            raise NotUsable(f"It uses ${runner[1]}, which describes a CI run.")
        if purpose is Purpose.SETUP:
            are_installs = are_simple and all(purpose_of(statement) is Purpose.SETUP for statement in statements)
            self.installs += [Install(repeatable(text), folder, env) for text in (texts if are_installs else [script])]
            return
        self._check_is_suitable(script, reach, env)
        env |= base_variables(reach.commands)
        # The configuration's `env` is taken literally, so the shell has to set a value that holds a variable.
        computed = {name: value for name, value in env.items() if BASE in value or WORKSPACE in value}
        literal = {name: value for name, value in env.items() if name not in computed}
        commands = commands_in(script)
        stated, behind = kinds_of(commands), kinds_of(reach.commands[len(commands) :])
        # `test:lint` names two kinds, and the linter behind it says which is meant.
        kinds = [kind for kind in behind if kind in stated] or stated or behind
        languages = languages_in(f"{script} {reach.text}")
        script, runs_tests = exporting(computed, script), "test" in kinds + (behind if kinds == ["build"] else [])
        self.checks.append(CiCheck(step.name, script, folder, literal, kinds, runs_tests, step.may_fail, languages))

    def _check_is_suitable(self, script: str, reach: Reach, env: dict[str, str]) -> None:
        if needs_the_machine(reach):
            self.unavailable |= {"test"}.intersection(kinds_of(reach.commands))
        if reason := why_no_gate(script, reach):
            raise NotUsable(reason)
        own = re.sub(r"""(--filter[= ]["']?!|--(ignore|exclude)\S*[= ])\S+| -bench\S*""", "", script)
        if slow := SLOW.search(own):
            raise NotUsable(f"It looks slow ({slow[0]}), and gates run after every attempt.")
        if branch := remote_branch(self._branches).search(reach.text):
            raise NotUsable(f"Its script names {branch[0]}. Make it use $RALPH_BASE_SHA if that is set.")
        for name in _VARIABLE.findall(script):
            if name not in env and not re.search(rf"\b{name}(=| in )", script):
                raise NotUsable(Unknown(f"${name}").reason)

    def _variables(self, step: CiStep, purpose: Purpose, script: str, reach: Reach) -> dict[str, str]:
        """Return the variables that a command needs, and refuse it if one is a secret or is unknown."""
        text, env = "\n".join([script, *reach.scripts]), {}
        given: Values = {**self._env, **step.env}
        # A test may read any variable, which a linter or a build tool does not.
        reads_any = purpose is Purpose.CHECK and set(kinds_of(reach.commands)) - {
            "lint",
            "format",
            "types",
            "build",
            "docs",
        }
        for name, value in given.items():
            is_named = bool(re.search(rf"\b{re.escape(name)}\b", text))
            is_own = is_named or name in step.env
            if isinstance(value, Unknown):
                may_read = bool(reads_any) or (
                    purpose is Purpose.SETUP and bool(re.search(r"NPM|NODE_AUTH|INDEX", name))
                )
                is_optional = _OPTIONAL_SECRETS.match(name) or _UNWANTED_VARIABLES.match(name)
                if is_named or (not is_optional and (is_own or (value.is_secret and may_read))):
                    self._refuse(script, reach, value)
            elif HEAD in value or (_UNWANTED_VARIABLES.match(name) and not is_named):
                continue
            elif is_own or purpose is Purpose.CHECK or _INSTALLER_VARIABLES.match(name):
                env[name] = remote_branch(self._branches).sub(BASE, value)
        for name in re.findall(r"\$\{?(\w*(?:TOKEN|SECRET|API_KEY|PASSWORD))\b(?!:?[-+=])", text):
            if name not in given and f"{name}=" not in text:
                self._refuse(script, reach, Unknown(f"secrets.{name}"))
        return env


def _inside(folder: str, path: str) -> str:
    joined = posixpath.normpath(path.replace(WORKSPACE, ".") if WORKSPACE in path else posixpath.join(folder, path))
    if re.match(r"/|~|\$|[A-Za-z]:|\.\.(?:/|$)", joined):
        raise NotUsable("It runs outside the repository.")
    return joined
