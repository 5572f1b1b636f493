"""`ralph init` says so if no job could fetch the actions that it names."""

from tests.rig.checkout import Checkout
from tests.rig.github import publish_source


def test_a_private_source_that_shares_nothing_is_pointed_out(github, zygote, tmp_path):
    checkout, source = Checkout(tmp_path / "project", zygote).connect(github), publish_source(github.site, "acme/ralph")
    assert "holds Ralph's actions" not in checkout.init("--dry-run").words

    source.settings.private = True

    assert "is private and does not share them. Under Access at" in checkout.init("--dry-run").words
