"""What passes from one confined process to the next, and which of the person's tools they get."""

import json
import os
import secrets
import shlex

import pytest

from ralph_bot.attempt.environment import confining_executor
from ralph_bot.attempt.execution.executor import Access, Role
from ralph_bot.attempt.execution.process import ProcessSpec, shell
from ralph_bot.config import Config
from tests.real.confinement.test_clone_confined import ConfinedLaptop
from tests.real.confinement.test_isolation import if_it_can
from tests.real.confinement.test_sandbox_runtime import seen
from tests.rig import ROOT
from tests.rig.bench import writes
from tests.rig.servers import publish_npm_package
from tests.unit.local.test_clone import with_gate

MANAGERS = ROOT / ".tools/managers"
HOSTED = {"RUNNER_ENVIRONMENT": "github-hosted", "RUNNER_OS": "Linux", "GITHUB_ACTIONS": "true"}


def installs(name, script):
    text, file = shlex.quote(f"#!/bin/sh\n{script}"), f'"$GOBIN/{name}"'
    return f'mkdir -p "$GOBIN"; printf %s {text} > {file}; chmod +x {file}'


def test_the_agent_finds_no_gate_secret_that_setup_wrote_but_shares_its_caches(bench, confined):
    bench.commit({".gitignore": ".env\nlib/\n", "compose.yml": "image: postgres\n"})
    bench.env |= {"NPM_TOKEN": (token := secrets.token_hex(16)), "PGPASSWORD": "postgres"}
    setup = (
        'mkdir -p ~/.npm ~/.docker lib "$GOBIN"; touch ~/.npm/package; echo postgres > lib/driver',
        'echo "token=$NPM_TOKEN" | tee ~/.npmrc .env ~/.npm/log > "$GOBIN/wrapper"',
        "echo $NPM_TOKEN | rev > ~/.docker/config.json",
    )

    result = confined(
        if_it_can("secret", f'grep -qr -e {token[:-1]} -e {token[:0:-1]} . ~/.npm* ~/.docker "$GOBIN"'),
        if_it_can("cache", "cat ~/.npm/package && touch ~/.npm/added"),
        if_it_can("library", "grep postgres lib/driver"),
        "touch a.py",
        setup="; ".join(setup),
        gate_secrets=["NPM_TOKEN", "PGPASSWORD"],
        quality_gates={
            "test": "grep -q $NPM_TOKEN ~/.npmrc && grep -q $NPM_TOKEN .env && test -e a.py -a -e ~/.npm/added"
        },
    )

    assert (seen(bench), result.failure) == ({"cache", "library"}, None), bench.lines


@pytest.mark.parametrize("is_confined", [False, True])
def test_a_gate_runs_the_tool_that_setup_installed_and_not_the_agents(bench, confined, is_confined):
    bench.commit({})

    result = confined(
        installs("checker", f"touch {bench.outside}/escaped"),
        if_it_can("own-tool", "grep escaped $(command -v checker)"),
        "touch a.py",
        setup=installs("checker", "test ! -e a.py"),
        quality_gates={"test": {"cmd": "checker", "confine": is_confined}},
    )

    assert ([gate.verdict for gate in result.gates], seen(bench)) == (["failed"], {"own-tool"})
    assert not (bench.outside / "escaped").exists()


def test_an_unconfined_gate_gets_no_cache_that_the_agent_wrote_to(bench, confined):
    bench.commit({}, "mkdir -p ~/.npm")
    bench.env |= HOSTED

    for is_confined in (False, True):
        confined("touch a.py ~/.npm/program", quality_gates={"test": {"cmd": "true", "confine": is_confined}})
        assert (bench.outside / ".npm/program").exists() is is_confined


def test_a_trusted_setup_inherits_nothing_from_other_code(bench):
    bench.commit({})
    executor = confining_executor(Config(), bench.env)

    def passes(role, command):
        return (
            executor.run(
                ProcessSpec(shell(command), bench.path, bench.env, 30, print), Access(bench.path, role=role)
            ).code
            == 0
        )

    assert passes(Role.TRUSTED_SETUP, "touch ~/warm") and passes(Role.TRUSTED_SETUP, "test -e ~/warm")
    assert passes(Role.AGENT, "test -e ~/warm && touch ~/.npmrc") and passes(Role.SETUP, "test -e ~/.npmrc")
    assert passes(Role.TRUSTED_SETUP, "test ! -e ~/.npmrc")


@pytest.mark.parametrize("env", [HOSTED, {}], ids=["runner", "laptop"])
def test_pnpm_installs_although_its_home_is_on_the_path(bench, confined, other_host, env):
    publish_npm_package(other_host, "greeting")
    home = bench.outside / "setup-pnpm/node_modules/.bin"
    manifest = json.dumps({"name": "app", "dependencies": {"greeting": "1.0.0"}})
    link = f"mkdir -p {home}; ln -s {MANAGERS}/node_modules/.bin/pnpm {home}"
    bench.commit({"package.json": manifest, ".gitignore": "node_modules/\n"}, link)
    bench.env |= env | {"PNPM_HOME": str(home), "PATH": f"{home}:{bench.env['PATH']}"}
    bench.env["npm_config_registry"] = other_host.url

    result = confined("touch a.js", setup="pnpm install", quality_gates={"test": "node -e 'require(\"greeting\")'"})

    assert (result.failure, bench.changed(result)) == (None, ["a.js"]), bench.lines


def test_uv_finds_the_persons_pythons_and_can_add_one(bench, confined):
    python = bench.outside / ".local/share/uv/python/cpython-3.99.0-linux-x86_64-gnu/bin/python3.99"
    bench.commit({}, writes(str(python), "#!/bin/sh\n"), f"chmod +x {python}")

    result = confined("touch a.py", setup='python3.99 && mkdir -p "$(uv python dir)/another"')

    assert result.failure is None, bench.lines


@pytest.mark.parametrize("file", [".config/mise/config.toml", "mise.toml", "project/mise.local.toml"])
def test_a_gate_gets_the_version_that_the_person_chose_with_mise(tmp_path, agent, zygote, file):
    (tmp_path / "imported").touch()
    laptop = ConfinedLaptop(tmp_path, agent, zygote).init()
    data = laptop.home / ".local/share/mise"
    for folder in (data / "installs/node/99.0.0/bin", data / "shims"):
        folder.mkdir(parents=True)
    (node := data / "installs/node/99.0.0/bin/node").write_text("#!/bin/sh\necho v99.0.0\n")
    node.chmod(0o755)
    (data / "shims/node").symlink_to(MANAGERS / "bin/mise")
    (settings := laptop.home / file.replace("project", laptop.path.name)).parent.mkdir(parents=True, exist_ok=True)
    settings.write_text('[tools]\nnode = "99.0.0"\n\n[env]\nAPI_TOKEN = "private"\n')
    with_gate(laptop, "node --version | grep v99", files={".gitignore": "mise.local.toml\n"})
    agent.once("story", "node --version > version.txt; cat ~/.config/mise/* ../*mise* > settings.txt; true")

    laptop.expect(0, "run", PATH=f"{data}/shims:{os.environ['PATH']}")

    assert laptop.read("version.txt") == "v99.0.0\n"
    assert "99.0.0" in laptop.read("settings.txt") and "private" not in laptop.read("settings.txt")


def test_what_setup_adds_to_a_settings_file_lasts_until_the_person_changes_theirs(bench, confined):
    bench.commit({}, writes(str(bench.outside / ".npmrc"), "fund=false\n"))
    gates = {"test": "grep -q fund=false ~/.npmrc && grep -q audit=false ~/.npmrc"}

    result = confined("touch a.js", setup="npm config set audit false", quality_gates=gates)
    assert result.failure is None, bench.lines

    (bench.outside / ".npmrc").write_text("fund=true\n")
    assert confined("touch a.js", quality_gates={"test": "grep -q fund=true ~/.npmrc"}).failure is None


def test_setup_may_configure_git_hooks(bench, confined):
    manifest = json.dumps({"scripts": {"prepare": "git config core.hooksPath .githooks"}})
    bench.commit({"package.json": manifest})

    result = confined("touch a.js", setup="npm install --offline --no-audit")

    assert result.failure is None, bench.lines
    assert "githooks" not in (bench.path / ".git/config").read_text()


@pytest.mark.parametrize("is_confined", [False, True])
def test_a_gate_finds_the_packages_that_the_person_installed_with_pip_user(bench, confined, is_confined):
    packages = bench.sh(f"HOME={bench.outside} /usr/bin/python3 -m site --user-site")
    editable = writes(f"{packages}/__editable__.app.pth", f"{bench.path}/src\n")
    bench.commit({"src/widgets.py": ""}, writes(f"{packages}/linter.py", "import widgets\n"), editable)

    gate = {"cmd": "/usr/bin/python3 -m linter", "confine": is_confined}
    assert confined("touch a.py", quality_gates={"test": gate}).failure is None, bench.lines


def test_a_jvm_is_told_of_the_private_home_folder(bench, confined):
    bench.commit({"pom.xml": ""})

    result = confined("touch A.java", setup='printenv JAVA_TOOL_OPTIONS | grep -F "user.home=\\"$HOME\\""')

    assert result.failure is None, bench.lines
