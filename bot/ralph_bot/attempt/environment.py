"""How the agent and the gates are run: their executor, and the variables that each of them gets."""

import re
import sys
from collections.abc import Container, Iterable, Mapping, Sequence
from copy import copy
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from ralph_bot.attempt.agents.adapter import JOB_TOKEN
from ralph_bot.attempt.agents.providers import cloud_variables
from ralph_bot.attempt.agents.registry import KEY_NAMES, possible_adapters, without_keys
from ralph_bot.attempt.confinement.bubblewrap import BubblewrapExecutor
from ralph_bot.attempt.confinement.executor import ConfinedExecutor
from ralph_bot.attempt.confinement.registries import destinations_in
from ralph_bot.attempt.confinement.sandbox_runtime import SandboxRuntimeExecutor
from ralph_bot.attempt.execution.executor import Executor, HostExecutor, Role
from ralph_bot.config import Config, Gate
from ralph_bot.text.sanitize.secrets import Secrets

BASE_SHA = "RALPH_BASE_SHA"
# A job that is started from a shell, as by `ralph demo`, finds the names of that shell's variables here.
FROM_SHELL = "RALPH_SHELL_VARIABLES"
# Writing to one of these files sets variables, paths or outputs for the job's later steps.
_COMMAND_FILES = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")
_PREFIXES = ("ACTIONS_", "INPUT_", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_", "RALPH_PRIVATE_KEY", "RALPH_WEBHOOK_")
_GIT = ("GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS", "GIT_ASKPASS", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
# No setting passes these.
GITHUB_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "RALPH_PUSH_TOKEN")
# The variables of a person's shell that toolchains need. `*` matches anything, in either letter case.
_TOOLCHAINS = {
    "system": "PATH HOME PWD USER LOGNAME SHELL TMPDIR TMP TEMP TZ TZDIR LANG LANGUAGE LC_* LOCALE_ARCHIVE XDG_* CI",
    "terminal": "TERM TERMINFO* COLORTERM COLUMNS LINES NO_COLOR FORCE_COLOR DISPLAY WAYLAND_DISPLAY XAUTHORITY",
    "any tool": "*_HOME *_ROOT *_CACHE_DIR *_CONFIG_DIR DO_NOT_TRACK SOURCE_DATE_EPOCH",
    "network": "*_PROXY SSL_CERT_* *_CA_BUNDLE *_CA_CERTIFICATE NIX_SSL_CERT_FILE OPENSSL_CONF OPENSSL_*DIR",
    "git": "GIT_AUTHOR_* GIT_COMMITTER_* GIT_CONFIG_GLOBAL GIT_CONFIG_*SYSTEM GIT_EXEC_PATH GIT_SSL_CA* GIT_LFS_SKIP_*",
    "version managers": "ASDF_* MISE_* NVM_* FNM_* PYENV_* RBENV_* SDKMAN_* CONDA_* MAMBA_* HOMEBREW_PREFIX",
    "C": "CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS CPATH *_INCLUDE_PATH *LIBRARY_PATH PKG_CONFIG*",
    "C builds": "CMAKE_* CCACHE_* LIBCLANG_PATH SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET CUDA_VISIBLE_DEVICES",
    "Nix": "NIX_PATH NIX_STORE NIX_CC* NIX_BINTOOLS* NIX_CFLAGS_* NIX_LDFLAGS* NIX_LD NIX_HARDENING_ENABLE",
    "Python": "PYTHON* VIRTUAL_ENV PIP_* PIPX_* PIPENV_* UV_* POETRY_* PDM_* HATCH_* PYTEST_* *_NUM_THREADS",
    "Node.js": "NODE_ENV NODE_OPTIONS NODE_PATH NODE_EXTRA_CA_CERTS NODE_USE_* NPM_CONFIG_* PNPM_* YARN_* COREPACK_*",
    "Bun, Deno": "BUN_INSTALL* BUN_CONFIG_* DENO_DIR DENO_CERT",
    "browsers": "PLAYWRIGHT_BROWSERS_PATH PLAYWRIGHT_*DOWNLOAD* PUPPETEER_* CYPRESS_CACHE_FOLDER CHROME_BIN",
    "Go": "GOROOT GOPATH GOBIN GOENV GOFLAGS GO*CACHE GO*PROXY GO*SUMDB GOPRIVATE GOINSECURE GOTOOLCHAIN GOWORK",
    "Go builds": "GOOS GOARCH GO111MODULE GODEBUG GOEXPERIMENT GOMAXPROCS GOTMPDIR CGO_*",
    "Rust": "CARGO_* RUSTUP_* RUSTC* RUST*FLAGS RUST_BACKTRACE RUST_MIN_STACK RUST_TEST_*",
    "Java": "JAVA_HOME* *JAVA_OPTIONS JAVA_TOOL_OPTIONS JAVA_OPTS CLASSPATH MAVEN_OPTS MAVEN_ARGS MVNW_REPOURL",
    "Java builds": "GRADLE_OPTS SBT_OPTS",
    "Ruby": "RUBYOPT RUBYLIB GEM_PATH BUNDLE_PATH BUNDLE_GEMFILE BUNDLE_WITH BUNDLE_WITHOUT BUNDLE_MIRROR__*",
    "others": "DOTNET_* NUGET_PACKAGES COMPOSER_* PHP_INI_SCAN_DIR MIX_ENV HEX_MIRROR ERL_* PUB_CACHE PUB_HOSTED_URL",
    "containers": "DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY TESTCONTAINERS_*",
    "Ralph": "RALPH_CHECKOUT RALPH_TREE RALPH_INSTALL_AGENTS_IN RALPH_PROCESS_TREE*",
}
# Tools keep credentials under the same prefix as their settings, as in UV_PUBLISH_TOKEN.
_CREDENTIAL = re.compile(r"TOKEN(?!S)|PASS|SECRET|AUTH(?!OR_)|KEY(?!RING)|CREDENTIAL|USERNAME|_(?:PAT|OTP|PWD?)$")
# The login in an address, apart from a bare ssh user, and an option such as -Dhttp.proxyPassword=….
_LOGIN = re.compile(
    r"""(?ix) (?<=://) (?<!ssh://) [^/\s]+@ | (?:^|(?<=ssh://)) [^/\s:]+:[^/\s]+@
    | (?<![\w.-]) [\w.-]* (?:password|token|secret|api.?key) [\w.-]* = (?:"[^"]*"|'[^']*'|[^\s&]*)"""
)
_ABOUT_A_VARIABLE = r"(?i:\benv|variable|unset|unbound|not (?:set|defined)|undefined|missing|required|KeyError)"


class Environment:
    def __init__(self, environ: Mapping[str, str], config: Config, checkout: Path | None = None) -> None:
        """`checkout` is the person's work tree, if the commands run in a clone of it."""
        self.executor: Executor = (
            confining_executor(config, without_github(environ), checkout) if config.confine else HostExecutor()
        )
        agents, gates = {*KEY_NAMES, *config.agent_secrets}, set(config.gate_secrets)
        self.secrets = Secrets.of(environ, (*agents, *gates, *GITHUB_TOKENS))
        common, on_actions = without_github(environ), environ.get("GITHUB_ACTIONS") == "true"
        # A workflow chooses its job's variables for Ralph. A shell holds all of a person's.
        names = common.pop(FROM_SHELL, "").split() if on_actions else common
        shell = {name: common[name] for name in names if name in common}
        # setup-go sets this, and Go then refuses a change that raises the `go` line.
        if "GOTOOLCHAIN" not in shell and common.get("GOTOOLCHAIN") == "local":
            common["GOTOOLCHAIN"] = "auto"
        passed = {name for name in shell if any(fnmatchcase(name, pattern) for pattern in config.pass_env)}
        if config.confine:
            agents |= cloud_variables(common) - passed
            common = without_keys(common, but=agents | gates)
        # A name in both lists is given to both.
        for_agent = {name: value for name, value in common.items() if name in agents or name not in gates}
        for_gates = {name: value for name, value in common.items() if name in gates or name not in agents}
        commands = (config.setup, config.fix, *(gate.cmd for gate in config.quality_gates.values()))
        unnamed = shell.keys() - passed - config.named_secrets.keys()
        self.for_agent = _only_listed(for_agent, unnamed - _needed_by_agent(config, common))
        self.for_gates = _only_listed(for_gates, unnamed - _named_by_commands(common, *commands))
        tokens = {name: environ[name] for name in GITHUB_TOKENS if name in environ and not on_actions}
        self.withheld_from_gates = Withheld(shell | tokens, self.for_gates, "gate_secrets")
        shell = {name: shell[name] for name in unnamed - agents}
        self.withheld_from_agent = Withheld(shell, self.for_agent, "agent_secrets")
        if config.copilot_uses_job_token and on_actions and environ.get("GITHUB_TOKEN"):
            self.for_agent[JOB_TOKEN] = environ["GITHUB_TOKEN"]

    def with_base_commit(self, commit: str) -> Self:
        """Return a copy that gives the agent and the gates the commit that the branch's changes are measured from."""
        copied = copy(self)
        copied.for_agent, copied.for_gates = ({**env, BASE_SHA: commit} for env in (self.for_agent, self.for_gates))
        return copied


def role_of(gate: Gate) -> Role:
    return Role.COMMAND if gate.confine else Role.EXEMPT_GATE


def _needed_by_agent(config: Config, environ: Mapping[str, str]) -> set[str]:
    adapters = possible_adapters(config, environ)
    settings = _listed_among(environ, " ".join(adapter.variables for adapter in adapters))
    keys = {name for adapter in adapters for name in adapter.key_names}
    # Only these agents' own settings can choose a cloud login.
    cloud = cloud_variables({name: value if name in settings else "" for name, value in environ.items()})
    return settings | keys | cloud | _named_by_commands(environ, config.agent_command)


def without_github(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables without any GitHub token, runner token or runner command file."""
    tokens = [value for name in (*GITHUB_TOKENS, "ACTIONS_RUNTIME_TOKEN") if len(value := environ.get(name, "")) >= 8]
    # On a laptop the user's own token may be Copilot's key. In Actions it would be the job's.
    may_hold_one = () if environ.get("GITHUB_ACTIONS") == "true" else KEY_NAMES
    return {
        name: value
        for name, value in environ.items()
        if name not in (*GITHUB_TOKENS, *_COMMAND_FILES, *_GIT)
        and not name.startswith(_PREFIXES)
        and (name in may_hold_one or not any(token in value for token in tokens))
    }


def confining_executor(config: Config, env: Mapping[str, str], checkout: Path | None = None) -> ConfinedExecutor:
    executor = SandboxRuntimeExecutor if sys.platform == "darwin" else BubblewrapExecutor
    return executor(config, env, checkout)


def _listed_among(names: Iterable[str], patterns: str) -> set[str]:
    return {
        name
        for name in names
        for pattern in patterns.split()
        if fnmatchcase(name.upper(), pattern) and not ("*" in pattern and _CREDENTIAL.search(name.upper()))
    }


def _named_by_commands(environ: Mapping[str, str], *commands: str | None) -> set[str]:
    """Return the variables that the commands expand, but no credential, which has to be named as a secret."""
    names = (name for command in commands for name in re.findall(r"\$\{?(\w+)", command or "") if name in environ)
    return {name for name in names if not (_CREDENTIAL.search(name.upper()) or _LOGIN.search(environ[name]))}


def _only_listed(environ: Mapping[str, str], unnamed: set[str]) -> dict[str, str]:
    """Of the `unnamed` variables keep only those of toolchains, without any credential that their values hold."""
    # Nothing gets out without the password of the machine's proxy. A confined process gets Ralph's proxy instead.
    unnamed = unnamed - _listed_among(unnamed, "HTTP_PROXY HTTPS_PROXY ALL_PROXY")
    listed = _listed_among(unnamed, " ".join(_TOOLCHAINS.values()))
    return {
        name: _LOGIN.sub("", value) if name in listed else value
        for name, value in environ.items()
        if name in listed or name not in unnamed
    }


class Withheld:
    """Explains a failure that names a variable which the process was not given."""

    def __init__(self, shell: Mapping[str, str], given: Mapping[str, str], key_for_secrets: str) -> None:
        self._given, self._key = set(given), key_for_secrets
        changed = (name for name, value in shell.items() if value and len(name) > 2 and given.get(name) != value)
        self._signs = {name: _sign_of(name, given.get(name)) for name in sorted(changed)}

    def named_in(self, command: str | None, output: str, but: Container[str] = ()) -> tuple[str, ...]:
        text = f"{command or ''}\n{output}"
        return tuple(name for name, sign in self._signs.items() if name not in but and re.search(sign, text))

    def advice(self, names: Sequence[str]) -> str:
        what = ", ".join(f"the password in {name}" if name in self._given else name for name in names)
        how = f"To pass a variable, name it in `pass_env`, or in `{self._key}` if it holds a secret."
        never = " Your own GitHub token is never passed: give a separate token another name."
        return f"Ralph withheld {what}, which your shell has. {how}{never if set(names) & set(GITHUB_TOKENS) else ''}"


def _sign_of(name: str, without_login: str | None) -> str:
    """Return a pattern for what a program says when it misses the variable, or the login that the variable held."""
    word = rf"(?<![\w-]){re.escape(name)}(?![\w-])"
    if without_login is not None:
        return "|".join([word, *(re.escape(found.host) for found in destinations_in(without_login))])
    # A short name, such as DEBUG or PORT, is also an ordinary word in a log.
    return word if "_" in name or len(name) >= 8 else rf"(?m)\$\{{?{word}|^(?=.*{word}).*{_ABOUT_A_VARIABLE}"
