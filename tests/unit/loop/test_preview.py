"""When pictures are taken, and that those shown are always of the head."""

from ralph_bot.loop import updates
from ralph_bot.loop.model.facts import Push
from ralph_bot.loop.model.result import Pictures
from ralph_bot.text.messages.pull import pull_body
from ralph_bot.text.messages.view import LoopView
from tests.rig.engine import Loop

PREVIEW = {"cmd": "serve", "url": "localhost:3000", "paths": ["./web/"]}
TAKEN = Pictures(pages=["/"], same=1, commit="a" * 40)


def body(loop):
    return pull_body(LoopView(loop.state, loop.config, "https://github.test/acme/app"), "")


def photographed(pictures=TAKEN):
    return Loop(preview=PREVIEW, review=False).finish(files=["web/a.css"]).finish(pictures=pictures)


def test_a_change_outside_the_paths_costs_no_run():
    loop = Loop(preview=PREVIEW, review=False).finish(files=["server/web/a.py"])

    assert (loop.status, len(loop.state.ledger)) == ("ready", 1)


def test_the_review_takes_the_pictures_and_a_report_adds_only_pages_of_the_app():
    named = ["/cart?items=2", "/", "//other.test/", "https://other.test/", "/\\other.test", "/a\nb"]
    named += ["about.html", "./about.html", "@other.test"]
    loop = Loop(preview=PREVIEW).finish(files=["web/a.css"], report={"pages": named})

    assert loop.ticket.may_use_agent
    assert loop.ticket.step.pages == ["/", "/cart?items=2", "/about.html", "/@other.test"]
    assert (loop.finish(pictures=TAKEN).status, len(loop.state.ledger)) == ("ready", 2)
    assert f"[after](https://github.test/acme/app/blob/{TAKEN.commit}/1-after.png)" in body(loop)


def test_a_new_head_hides_the_pictures_and_gets_its_own_without_an_agent():
    loop = photographed()
    loop.say("/ralph Make it blue.")

    loop.finish(files=["server/colours.py"])

    assert (loop.step, loop.ticket.may_use_agent, "/blob/" in body(loop)) == ("review", False, False)
    assert "b" * 40 in body(loop.finish(pictures=TAKEN.replace(commit="b" * 40)))


def test_a_persons_push_to_the_paths_gets_pictures():
    loop = Loop(preview=PREVIEW, review=False).finish()
    loop.move_branch("by-hand")

    loop.see(push=Push(changed_paths=frozenset({"web/a.css"})))

    assert (loop.ticket.start, loop.ticket.step.pages, loop.ticket.may_use_agent) == ("by-hand", ["/"], False)


def test_pictures_of_a_commit_that_is_no_longer_the_head_are_taken_again():
    loop = Loop(preview=PREVIEW, review=False).finish(files=["web/a.css"])
    loop.move_branch("by-hand")

    loop.settle().finish(pictures=TAKEN)

    assert (loop.ticket.start, loop.state.pictures) == ("by-hand", Pictures())


def test_a_verdict_that_arrives_without_pictures_costs_one_more_run_at_most():
    loop = Loop(preview=PREVIEW).finish(files=["web/a.css"]).finish()

    assert (loop.step, loop.ticket.may_use_agent) == ("review", False)
    assert loop.finish().status == "ready"


def test_a_commit_of_ralphs_own_records_keeps_them():
    assert updates.with_bookkeeping_commit(photographed().state, "ticked").pictures == TAKEN


def test_what_was_not_checked_blocks_nothing_and_stays_text():
    loop = photographed(Pictures(not_checked=["The app said: </details> @alice ![x](https://other.test/x.png)"]))

    assert loop.status == "ready" and "Pictures: not checked<" in body(loop)
    assert [live for live in ("said: </details>", "@alice", "![x](") if live in body(loop)] == []
