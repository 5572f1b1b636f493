"""The Dockerfile, built by buildah. No image registry is asked: its base images are stand-ins from .ci/tools."""

import contextlib
import json
import re
import shutil
import ssl
import subprocess
import time
from pathlib import Path

import psutil
import pytest
import requests

from ralph_bot.fake_github import apps
from tests.rig import ROOT
from tests.rig.laptop import prd

TOOLS = ROOT / ".tools"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
TRUSTED = "/etc/ssl/host-certificates.crt"
pytestmark = pytest.mark.timeout(1800)


class Buildah:
    def __init__(self, folder):
        self.folder = folder
        self.command = ["buildah", "--root", f"{folder}/root", "--runroot", f"{folder}/run", "--storage-driver", "vfs"]
        self.env = {"PATH": PATH, "HOME": str(folder), "BUILDAH_ISOLATION": "chroot", "BUILDAH_FORMAT": "docker"}

    def __call__(self, *arguments):
        done = subprocess.run([*self.command, *map(str, arguments)], env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout.strip()

    def stand_in(self, name, *additions):
        """It trusts what this machine trusts, so that it reaches the same package indexes."""
        container = self("from", "scratch")
        self("add", container, TOOLS / "image-base.tar", "/")
        for source, target in (*additions, (Path(ssl.get_default_verify_paths().cafile).resolve(), TRUSTED)):
            self("copy", container, source, target)
        settings = (f"PATH={PATH}", f"PIP_CERT={TRUSTED}", f"NODE_EXTRA_CA_CERTS={TRUSTED}")
        self("config", *(f"--env={setting}" for setting in settings), container)
        self("commit", "--rm", container, name)

    def build(self, *options):
        """The image's configuration, and a container of it."""
        self("build", "--pull-never", "--tag", "ralph", *options, ROOT)
        return json.loads(self("inspect", "--type", "image", "ralph"))["Docker"]["config"], self("from", "ralph")


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    tool = Buildah(tmp_path_factory.mktemp("images"))
    node, python = dict.fromkeys(re.findall(r"(?m)^FROM (\S+:\S+)", (ROOT / "Dockerfile").read_text()))
    tool.stand_in(python)
    tool.stand_in(node, *((TOOLS / "image-node" / part, f"/usr/local/{part}") for part in ("bin", "lib")))
    yield tool
    shutil.rmtree(tool.folder, ignore_errors=True)


def test_hadolint_finds_nothing_here_and_does_find_a_planted_fault():
    def lint(text):
        return subprocess.run([TOOLS / "hadolint/bin/hadolint", "-"], input=text, capture_output=True, text=True)

    text = (ROOT / "Dockerfile").read_text()

    assert (lint(text).returncode, lint(text).stdout) == (0, "")
    assert "DL3002" in lint(text.replace("USER 10001", "USER root")).stdout


def test_the_default_image_serves_as_no_root_and_passes_its_own_health_check(buildah, site, tmp_path):
    config, container = buildah.build()
    app, log = apps.register(site), tmp_path / "server.log"
    settings = {
        "RALPH_APP_ID": app.id,
        "RALPH_PRIVATE_KEY": app.pem,
        "RALPH_WEBHOOK_SECRET": app.webhook_secret,
        "RALPH_GITHUB_API_URL": site.api_url,
        "RALPH_HOST": "127.0.0.1",
        "RALPH_PORT": 0,
    }
    run = ["run", *(f"--env={name}={value}" for name, value in settings.items()), container, "--"]
    with log.open("w") as output:
        command = [*buildah.command, *run, *config["Entrypoint"], *config["Cmd"]]
        server = subprocess.Popen(
            command, env=buildah.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        )
    started = psutil.Process(server.pid)
    try:
        while not (listening := re.search(r'"url": "(http://127.0.0.1:(\d+))"', log.read_text())):
            assert server.poll() is None, log.read_text()
            time.sleep(0.2)
        assert requests.get(f"{listening[1]}/healthz", timeout=120).json()["status"] == "ok"
        kind, *check = config["Healthcheck"]["Test"]
        assert kind == "CMD"
        assert '"ok"' in buildah("run", f"--env=RALPH_PORT={listening[2]}", container, "--", *check)
    finally:
        for process in (*started.children(recursive=True), started):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()

    with pytest.raises(AssertionError, match="does not answer"):
        buildah("run", f"--env=RALPH_PORT={listening[2]}", container, "--", *check)
    assert buildah("run", container, "--", "id", "-u") == "10001"
    assert buildah("run", container, "--", "git", "--version").startswith("git version")


@pytest.fixture(scope="module")
def run_image(buildah):
    return buildah.build("--target", "run")


@pytest.fixture
def project(tmp_path):
    """A checkout that belongs to a user whom the image does not know. Its agent notes what it can do."""
    (project := tmp_path / "project").mkdir()
    notes = "{ id -u; claude --version; touch /project/escaped && echo escaped; } > hello.txt; true"
    (project / "agent.sh").write_text(
        f"""[ $RALPH_STEP = story ] && {notes}; echo '{{"summary": "", "unmet": []}}'\n"""
    )
    (project / "prd.json").write_text(prd("Greet", branch="ralph/greet"))
    (project / "ralph.json").write_text(json.dumps({"agent_command": "sh agent.sh", "quality_gates": {"test": "true"}}))
    identity = "git config user.name Alice && git config user.email alice@example.com"
    commands = f"git init -qb main && {identity} && git add . && git commit -qm Start && chown -R 1234:1234 ."
    subprocess.run(commands, shell=True, cwd=project, env={"PATH": PATH}, check=True)
    return project


def test_the_run_image_confines_its_agent_where_the_container_allows_namespaces(buildah, run_image, project):
    config, container = run_image
    # No namespace can be made in buildah's chroot, so this is the container that the manual's options give.
    mounts = ["--bind", buildah("mount", container), "/", "--bind", project, "/project", "--bind", "/proc", "/proc"]
    user = ["setpriv", "--reuid=1234", "--regid=1234", "--clear-groups", "--inh-caps=-all"]
    run = ["bwrap", *mounts, "--dev", "/dev", "--unshare-net", "--cap-add", "ALL", "--chdir", "/project", *user]
    env = dict(setting.split("=", 1) for setting in config["Env"])

    ran = subprocess.run([*run, *config["Entrypoint"]], env=env, capture_output=True, text=True)

    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert re.fullmatch(r"1234\n\S+ \(Claude Code\)\n(escaped\n)?", (project / "hello.txt").read_text())
    assert not (project / "escaped").exists()
    assert config["User"] == "10001"


def test_in_an_ordinary_container_it_gives_the_choices_and_runs_unconfined_only_when_told(buildah, run_image, project):
    config, container = run_image
    options = ["--user", "1234:1234", "--volume", f"{project}:/project", container, "--", *config["Entrypoint"]]

    with pytest.raises(AssertionError, match=r"(?s)seccomp=unconfined.*RALPH_CONFINE=false"):
        buildah("run", *options)
    assert not (project / "escaped").exists()

    buildah("run", "--env", "RALPH_CONFINE=false", *options)
    assert re.fullmatch(r"1234\n\S+ \(Claude Code\)\nescaped\n", (project / "hello.txt").read_text())
