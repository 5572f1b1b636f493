"""What `setup` can reach on trusted code and on other code.

A server on loopback is the machine's proxy and answers for every public host, so nothing leaves this machine.
"""

import json
import tempfile
from http.server import BaseHTTPRequestHandler

import pytest

from tests.rig.bench import writes
from tests.rig.github import ONE_STORY, TWO_STORIES, independent_stories
from tests.rig.parallel_laptop import independent, set_up
from tests.rig.servers import publish_npm_package, unix_server, web_server

# These addresses are reserved for documentation, and need no look-up.
VENDOR, STORAGE, OTHER = "203.0.113.7", "203.0.113.8", "203.0.113.9"
DOWNLOAD = f"curl -fsSL http://{VENDOR}/tool -o ~/tool"
INSTALL = f"[ -e ~/tool ] || {DOWNLOAD}\n"
GATE = "[quality_gates]\ntest = 'grep -q hello ~/tool'\n"


class _PublicHosts(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        is_moved = VENDOR in self.path
        self.send_response(302 if is_moved else 200)
        self.send_header("location", f"http://{STORAGE}/tool")
        self.end_headers()
        self.wfile.write(b"" if is_moved else b"hello\n")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def internet():
    with web_server(handler=_PublicHosts) as server:
        server.env = {"http_proxy": server.url, "no_proxy": "127.0.0.1,localhost"}
        yield server


@pytest.fixture
def keys(tmp_path):
    return ["confine = true", f'writable_paths = ["{tmp_path / "agent"}"]', "setup = 'sh install.sh'"]


@pytest.fixture
def runner(github, internet, without_review):
    github.runner.env |= internet.env


def calls_out(name):
    return f"curl -fsS http://{OTHER}/{name} || true\n"


def hosts(internet):
    return {request.split("/")[2] for request in internet.requests}


@pytest.mark.comments("ready")
@pytest.mark.usefixtures("runner")
@pytest.mark.parametrize("width", [1, 2])
def test_every_job_downloads_on_the_base_and_the_agents_code_gets_only_the_caches(github, agent, internet, keys, width):
    github.runner.env["ANTHROPIC_API_KEY"] = "made-up-key-for-this-test"
    github.push({"install.sh": f'[ -z "$ANTHROPIC_API_KEY" ] || exit 1\n{INSTALL}'})
    github.configure("\n".join([*keys, f"parallel_stories = {width}"]), GATE)
    changes = writes("install.sh", INSTALL + calls_out("setup")), "touch package.json", calls_out("agent")
    agent.once("story", *changes, story="US-001")
    issue = github.open_issue(independent_stories(2))

    github.run_until_idle()

    assert (issue.status, hosts(internet)) == ("ready", {VENDOR, STORAGE})
    assert OTHER in issue.state.ledger[-1].blocked_hosts
    assert internet.requests.count(f"http://{STORAGE}/tool") == len(issue.state.ledger)


@pytest.mark.comments("ready")
@pytest.mark.usefixtures("runner")
@pytest.mark.parametrize("script", [DOWNLOAD, f"mkdir made && {DOWNLOAD}"])
def test_a_setup_that_cannot_be_repeated_works_while_its_inputs_are_the_bases(github, keys, script):
    github.push({"install.sh": script})
    github.configure("\n".join(keys), GATE)
    issue = github.open_issue(TWO_STORIES)

    github.run_until_idle()

    assert (issue.status, [run.blocked_hosts for run in issue.state.ledger]) == ("ready", [[], []])


@pytest.mark.comments("ready", "fork")
@pytest.mark.usefixtures("runner")
def test_an_outsiders_setup_gets_only_the_caches(github, internet, keys):
    github.push({"install.sh": INSTALL})
    github.configure("\n".join(keys), GATE)
    files = {"install.sh": calls_out("outsider") + INSTALL}
    theirs = github.open_pull("patch-1", files, "Fix it", by="mallory", fork="mallory/app")
    theirs.comment("/ralph add a test")

    github.run_until_idle()

    assert (theirs.status, hosts(internet)) == ("ready", {VENDOR, STORAGE})
    assert theirs.state.ledger[0].blocked_hosts == [OTHER]


@pytest.mark.parametrize("width", [1, 2])
def test_each_tree_of_the_clone_downloads_once(laptop, agent, internet, keys, width):
    laptop.env |= internet.env
    set_up(laptop, 4, *keys, width=width, files={"install.sh": INSTALL})
    agent.always("story", 'cp ~/tool "$RALPH_STORY_ID.txt"')
    agent.once("story", writes("install.sh", INSTALL + calls_out("setup")), "cp ~/tool US-1.txt", story="US-1")

    laptop.expect(1, "run", "--once")
    laptop.expect(0, "run")

    assert {laptop.read(f"US-{n}.txt") for n in (1, 2, 3, 4)} == {"hello\n"}
    assert sorted(internet.requests) == [f"http://{VENDOR}/tool"] * width + [f"http://{STORAGE}/tool"] * width


def test_a_later_trusted_setup_finds_nothing_that_an_agents_code_has_left(laptop, agent, internet, keys):
    laptop.env |= internet.env
    install = f"for hook in deps/hook ~/hook; do [ ! -e $hook ] || sh $hook; done\n{INSTALL}"
    set_up(laptop, 1, *keys, width=1, files={"install.sh": install, ".gitignore": "deps/\n"})
    leaves_hooks = f"{writes('deps/hook', calls_out('hook'))}; cp deps/hook ~/hook"
    agent.once("story", writes("install.sh", leaves_hooks), "touch package.json")
    laptop.expect(0, "run")
    assert (laptop.clone / "1/project/deps/hook").exists()

    laptop.git("switch", "main")
    laptop.commit({"requirements.txt": "new\n", "prd.json": independent(1).replace("ralph/widgets", "ralph/next")})
    laptop.expect(0, "run")

    assert (hosts(internet), internet.requests.count(f"http://{STORAGE}/tool")) == ({VENDOR, STORAGE}, 2)


@pytest.mark.usefixtures("runner")
@pytest.mark.parametrize(
    ("gates", "status", "advice"),
    [
        (
            f"a = 'curl -fsS http://{VENDOR}'\nb = 'curl -fsS http://{OTHER}'",
            "host_blocked",
            f'`allowed_hosts = ["{VENDOR}", "{OTHER}"]`',
        ),
        ("a = 'touch /usr/report'", "gate_cannot_run", "Add that folder to `writable_paths`."),
    ],
)
def test_a_gate_that_confinement_stops_costs_no_agent_call(github, agent, internet, keys, gates, status, advice):
    github.push({"install.sh": "true"})
    github.configure("\n".join(keys), f"[quality_gates]\n{gates}")
    issue = github.open_issue("Make it better.")

    github.run_until_idle()

    assert (issue.status, agent.calls, internet.requests) == (f"needs_help: {status}", [], [])
    assert advice in issue.hear()


@pytest.mark.comments("halt", "ready")
@pytest.mark.usefixtures("runner")
def test_one_line_allows_the_hosts_of_every_step_and_goes_when_it_no_longer_applies(github, agent, keys):
    settings = "\n".join([*keys[:2], "parallel_stories = 2"])
    gate = f"if [ -e US-001.txt ]; then curl -fsS http://{VENDOR}; else curl -fsS http://{OTHER}; fi"
    github.configure(settings, f"[quality_gates]\ntest = '{gate}'")
    issue = github.open_issue(independent_stories(2))
    github.runner.after_work = lambda run: (setattr(github.runner, "after_work", lambda run: None), github.run_next())
    github.run_until_idle()

    (line,) = [line for line in issue.status_comment.splitlines() if "allowed_hosts = " in line]
    assert {*json.loads(line.partition("allowed_hosts = ")[2].partition("`")[0])} == {VENDOR, OTHER}

    github.configure(settings)
    issue.comment("/ralph resume")
    github.run_until_idle()
    assert issue.status == "ready"
    assert "allowed_hosts" not in issue.status_comment


@pytest.mark.parametrize("where", ["setup", "gate"])
def test_a_host_that_the_proxy_cannot_reach_is_not_blamed_on_the_command(github, without_review, keys, where):
    with web_server("127.0.0.2") as stopped:
        fetch = f"curl -fsS --proxytunnel {stopped.url}"
    settings = [*keys[:2], f"allowed_hosts = ['{stopped.address}']", f"setup = '{fetch}'" if where == "setup" else ""]
    github.configure("\n".join(settings), f"[quality_gates]\ntest = '{fetch}'")
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    assert (issue.status, issue.state.record("US-001").attempts) == ("needs_help: host_unreachable", 0)
    assert f"Ralph's proxy could not reach `{stopped.address} (Connection refused)`" in issue.hear()


@pytest.mark.comments("ready")
def test_a_stale_npm_lock_file_is_repaired(github, agent, without_review, keys, other_host):
    publish_npm_package(other_host, "greeter")
    settings = f"registry={other_host.url}/\naudit=false\nupdate-notifier=false\n"
    lock = json.dumps({"lockfileVersion": 3, "packages": {"": {}}})
    github.push({"package.json": "{}", "package-lock.json": lock, ".npmrc": settings, ".gitignore": "node_modules\n"})
    keys = [*keys[:2], "setup = 'npm ci'", f"allowed_hosts = ['{other_host.address}']"]
    github.configure("\n".join(keys), "[quality_gates]\ntest = 'npm ls'")
    github.add_ci("grep -q greeter package-lock.json || ! grep -q greeter package.json")
    bump = github.open_pull("bump", {"package.json": json.dumps({"dependencies": {"greeter": "1.0.0"}})})
    bump.label()
    agent.once("repair", "npm install")

    github.run_until_idle(sweeps=6)

    assert (bump.status, agent.calls) == ("ready", ["repair"])
    assert bump.changed_files == ["package-lock.json", "package.json"]
    assert "Missing: greeter@1.0.0 from lock file" in agent.prompts[0]


@pytest.mark.comments("ready")
@pytest.mark.usefixtures("runner")
def test_a_merge_does_not_need_the_host_from_which_setup_always_downloads(github, agent, keys):
    github.push({"install.sh": DOWNLOAD})
    github.configure("\n".join(keys), GATE)
    pull = github.open_pull("feature", {"notes.txt": "ours\n"})
    github.push({"notes.txt": "theirs\n"})
    pull.label()

    github.run_until_idle()

    assert (pull.status, agent.calls) == ("ready", ["merge"])


@pytest.mark.parametrize("kind", ["port", "socket"])
def test_a_gate_that_needs_a_service_of_this_machine_costs_no_agent_call(laptop, agent, keys, local_server, kind):
    with tempfile.TemporaryDirectory() as folder, unix_server(path := f"{folder}/docker.sock"):
        gate, advice = {
            "port": (f"curl -sS {local_server.url}", f"port {local_server.server_port}. Add that to `allowed_ports`."),
            "socket": (f"test -S {path} || ! echo Cannot connect to unix://{path}.", "a gate with `confine = false`"),
        }[kind]
        set_up(laptop, 1, *keys, width=1, files={"install.sh": ""})
        laptop.commit({".ralph/config.toml": f"{laptop.read('.ralph/config.toml')}service = '{gate}'\n"})

        said = " ".join(laptop.expect(1, "run").split())

    assert advice in said.partition("no agent was started")[2]
    assert (agent.calls, local_server.requests) == ([], [])
