"""An attempt's transcript, and the job summary that shows it."""

import pytest
from cmarkgfm import Options, github_flavored_markdown_to_html

from ralph_bot.attempt.stages import attempt
from ralph_bot.attempt.transcript import LAST_LINES, MAX_BYTES, record
from ralph_bot.drivers.work.summary import with_summary
from ralph_bot.loop.model.result import Result
from tests.rig.agent import says

KEY = "sk-test-0123456789abcdefghij"
MARKUP = f"{'`' * 300}\n</details>\n# Title\n[Approve](https://a.test)\n"


def test_an_endless_output_keeps_its_start_and_its_end(bench, tmp_path):
    def chatter(ctx):
        for number in range(11_000):
            ctx.record(f"line {number} {'x' * 1980}")
        ctx.display.phase("Gate: test")
        return Result(ticket="1")

    bench.commit({})
    record(bench.context(), file := tmp_path / "transcript.txt", chatter)

    text = file.read_text()
    assert len(text) < MAX_BYTES + (LAST_LINES + 2) * 2100
    assert all(part in text for part in ("| line 0 ", "lines left out", "| line 10999 ")) and text.endswith("test\n")


def test_a_transcript_that_cannot_be_written_loses_no_work(bench, tmp_path):
    bench.commit({})
    (tmp_path / "file").touch()

    result = record(bench.context("echo Hello; touch a", says(outcome="done")), tmp_path / "file" / "x.txt", attempt)

    assert (result.failure, bench.changed(result)) == (None, ["a"])


def test_the_summary_is_only_text_has_no_secret_and_fits(bench, tmp_path):
    bench.env["ANTHROPIC_API_KEY"] = KEY
    bench.commit({"notes.md": f"{KEY}\n{MARKUP}"})
    ctx = bench.context("cat notes.md; sed -i '1a new' notes.md; seq 300000 > z", says(), keeps_transcript=True)

    with_summary(ctx, tmp_path / "summary", attempt)

    text = (tmp_path / "summary").read_text()
    page = github_flavored_markdown_to_html(text, Options.CMARK_OPT_UNSAFE)
    assert (page.count("<pre"), page.count("</details>"), "<h1" in page, "<a " in page) == (2, 1, False, False)
    assert KEY not in text and "| ***" in text and "\n ***\n" in text
    assert "+300000" in text and len(text.encode()) < 2**20


def test_a_job_that_is_cut_short_still_has_a_summary(bench, tmp_path):
    def cancelled(ctx):
        ctx.record("Halfway")
        raise KeyboardInterrupt

    bench.commit({})
    with pytest.raises(KeyboardInterrupt):
        with_summary(bench.context(keeps_transcript=True), tmp_path / "summary", cancelled)

    assert "| Halfway\nResult: The run ended early." in (tmp_path / "summary").read_text()
