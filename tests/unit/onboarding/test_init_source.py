"""`ralph init` says so if no job could fetch the actions that it names."""

from ralph_bot.fake_github.models import Token
from tests.rig import ROOT
from tests.rig.checkout import Checkout
from tests.rig.github import ALICE, publish_source


def test_a_private_source_that_shares_nothing_is_pointed_out(github, zygote, tmp_path):
    checkout, source = Checkout(tmp_path / "project", zygote).connect(github), publish_source(github.site, "acme/ralph")
    assert "holds Ralph's actions" not in checkout.init("--dry-run").words

    source.settings.private = True

    assert "is private and does not share them. Under Access at" in checkout.init("--dry-run").words


def test_an_older_release_is_refused_as_the_source_for_a_server(github, zygote, tmp_path):
    checkout, source = Checkout(tmp_path / "project", zygote).connect(github), publish_source(github.site, "acme/ralph")
    action = "actions/steer/action.yml"
    for branch, text in (("old", b"inputs: {issue: {}}\n"), ("new", (ROOT / action).read_bytes())):
        source.set_branch(Token("alice"), branch, source.storage.objects.commit_files({action: text}, None, "A", ALICE))
    before, server = checkout.files, ("--yes", "--server", "https://ralph.example.com")

    refused = checkout.run(*server, "--source", "acme/ralph@old")

    assert (refused.code, checkout.files) == (2, before) and "is an older release of Ralph" in refused.words
    assert checkout.run(*server, "--source", "acme/ralph@new").code == 0
