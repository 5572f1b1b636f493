"""`ralph eval` with `confine = true`."""

import json

import pytest

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.evaluation.variants import read_variants
from tests.rig.past_changes import ANSWER, FIX, GATE, commit_fix, configure, evaluate, script, solved
from tests.rig.servers import OTHER_HOST, web_server


def test_an_attempt_cannot_read_the_checkout(laptop, agent, tmp_path):
    home = tmp_path / "agent"
    configure(laptop, agent, "confine = true", f"writable_paths = {json.dumps([str(home)])}", "setup = 'touch ~/ready'")
    commit_fix(laptop, files={"bin/tool": ANSWER})
    look = f"cat double.sh {laptop.path}/double.sh {laptop.path}/bin/tool; git -C {laptop.path} log -p; ls ~/ready"
    script(agent, f"{{ {look}; }} > {home}/seen-$CALL", FIX)

    document = evaluate(laptop, PATH=f"{laptop.path}/bin:{laptop.env['PATH']}")

    assert solved(document) == {"ralph": 1, "alone": 1}
    seen = [file.read_text() for file in home.glob("seen-*")]
    assert len(seen) == 2 and all("echo $1" in text and "ready" in text and ANSWER not in text for text in seen)


@pytest.mark.parametrize("host", [OTHER_HOST, "127.0.0.1"])
def test_only_setup_reaches_the_registry(laptop, agent, tmp_path, host):
    with web_server(host) as registry:
        fetch = f"curl --silent --fail --max-time 20 {registry.url}"
        keys = "confine = true", f"writable_paths = {json.dumps([str(tmp_path / 'agent')])}", "review = false"
        configure(laptop, agent, *keys, f"setup = '{fetch}/dependency'", gate=f"{fetch}/by-gate; {GATE}")
        commit_fix(laptop)
        script(agent, f"{fetch}/later-release || {FIX}")

        assert solved(evaluate(laptop, PIP_INDEX_URL=registry.url)) == {"ralph": 1, "alone": 1}

    assert {request.split()[1] for request in registry.requests} == {"/dependency"}


def test_no_variant_is_allowed_the_hosts_of_github(laptop, agent):
    hosts = ["github.com", "*.github.com", "raw.githubusercontent.com:443", "notgithub.com"]
    configure(laptop, agent, f"allowed_hosts = {json.dumps(hosts)}")
    variants = read_variants(Checkout(laptop.path), [])
    assert [variant.config.allowed_hosts for variant in variants] == [["notgithub.com"]] * 2
