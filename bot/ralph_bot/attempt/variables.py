"""The variables of a person's shell that toolchains and agents need. `*` matches anything, in either letter case."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from ralph_bot.attempt.confinement.registries import destinations_in

# No setting passes these.
GITHUB_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "RALPH_PUSH_TOKEN")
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


def listed_among(names: Iterable[str], patterns: str) -> set[str]:
    return {
        name
        for name in names
        for pattern in patterns.split()
        if fnmatchcase(name.upper(), pattern) and not ("*" in pattern and _CREDENTIAL.search(name.upper()))
    }


def named_by_commands(environ: Mapping[str, str], *commands: str | None) -> set[str]:
    """Return the variables that the commands expand, but no credential, which has to be named as a secret."""
    names = (name for command in commands for name in re.findall(r"\$\{?(\w+)", command or "") if name in environ)
    return {name for name in names if not (_CREDENTIAL.search(name.upper()) or _LOGIN.search(environ[name]))}


def only_listed(environ: Mapping[str, str], unnamed: set[str]) -> dict[str, str]:
    """Of the `unnamed` variables keep only those of toolchains, without any credential that their values hold."""
    # Nothing gets out without the password of the machine's proxy. A confined process gets Ralph's proxy instead.
    unnamed = unnamed - listed_among(unnamed, "HTTP_PROXY HTTPS_PROXY ALL_PROXY")
    listed = listed_among(unnamed, " ".join(_TOOLCHAINS.values()))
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
