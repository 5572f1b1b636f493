"""`ralph eval` with `confine = true`."""

import json

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.evaluation.variants import read_variants
from tests.rig.past_changes import ANSWER, FIX, commit_fix, configure, evaluate, script, solved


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


def test_no_variant_is_allowed_the_hosts_of_github(laptop, agent):
    hosts = ["github.com", "*.github.com", "raw.githubusercontent.com:443", "notgithub.com"]
    configure(laptop, agent, f"allowed_hosts = {json.dumps(hosts)}")
    variants = read_variants(Checkout(laptop.path), [])
    assert [variant.config.allowed_hosts for variant in variants] == [["notgithub.com"]] * 2
