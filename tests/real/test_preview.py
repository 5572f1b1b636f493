"""Before and after pictures, with bubblewrap and Chromium. The rendered pull request is left in pytest's tmp_path."""

import json
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from cmarkgfm import Options, github_flavored_markdown_to_html
from flask import Response

from ralph_bot.loop.model.result import PICTURES_FOLDER
from tests.rig import ROOT
from tests.rig.agent import says
from tests.rig.github import ONE_STORY
from tests.rig.laptop import prd
from tests.rig.servers import web_server

PAGE = """<!doctype html><meta charset="utf-8"><link rel="stylesheet" href="/style.css">
<header>Acme Notes</header><main><h1>{}</h1>{}</main>"""
STYLE = """body { margin: 0; font: 28px sans-serif } main { padding: 20px 60px }
header { background: #24508f; color: white; padding: 30px 60px }
.plan { display: inline-block; width: 260px; margin-right: 30px; padding: 30px; border: 3px solid #24508f }
.spin { width: 50px; height: 50px; background: orange; animation: spin 1s linear infinite }
@keyframes spin { to { rotate: 360deg } }"""
SITE = {
    "site/style.css": STYLE,
    "site/index.html": PAGE.format("Welcome", '<div class="spin"></div><p><input autofocus>'),
    "site/pricing.html": PAGE.format("Pricing", '<div class="plan"><h2>Free</h2>$0 a month</div>'),
}
ADD_A_PLAN = """echo '<main><div class="plan"><h2>Team</h2>$8 a month</div></main>' >> site/pricing.html"""
PREVIEW = {"cmd": "python3 -m http.server 4380 -d site", "url": "http://localhost:4380", "paths": ["site/"]}
TABLE = "[preview]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in PREVIEW.items())
REPORT = says(outcome="done", summary="Added the Team plan.", pages=["/pricing.html"])
STYLES = "body { font: 14px sans-serif } img { max-width: 100% } td, th { border: 1px solid #ccc; padding: 6px }"
APP = """
import http.server, os, time
class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/away":
            self.send_response(302)
            self.send_header("Location", open("other").read())
            return self.end_headers()
        if self.path == "/secret":
            return self.send_error(500 if os.environ.get("DB_PASSWORD") else 404)
        time.sleep(2 * (self.path == "/late.txt"))
        super().do_GET()
http.server.test(Handler, port=4380)
"""


def review(bench, base, pages, *agent, **config):
    ticket = {"merge_base": base, "pages": pages, "may_use_agent": bool(agent)}
    return bench.attempt(*agent, step="review", ticket=ticket, **{"confine": True, "preview": PREVIEW, **config})


@pytest.mark.comments("ready")
def test_a_changed_page_appears_in_the_rendered_pull_request_and_an_unchanged_one_does_not(github, agent, tmp_path):
    del github.runner.env["RALPH_CONFINE"]
    github.configure(f'writable_paths = ["{tmp_path}/agent"]\n{TABLE}')
    github.push(SITE)
    agent.always("story", ADD_A_PLAN, REPORT)
    agent.once("review", f'cp $(grep -o "/[^ ]*\\.png" $PROMPT) {tmp_path}/agent', says(summary="Fine.", unmet=[]))
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    assert (issue.status, agent.calls, github.iterations) == ("ready", ["story US-001", "review"], 2)
    assert (issue.state.pictures.pages, issue.state.pictures.same) == (["/pricing.html"], 1)
    objects, served = github.repo.storage.objects, []

    def serve_blob(exchange):
        if "/blob/" in exchange.path:
            served.append(objects.file(*exchange.path.partition("?")[0].split("/")[-2:]))
            return Response(served[-1], mimetype="image/png")
        return None

    github.site.before.append(serve_blob)
    html = github_flavored_markdown_to_html(issue.pull_request.body, Options.CMARK_OPT_UNSAFE)
    (page := tmp_path / "pull.html").write_text(f"<meta charset=utf-8><style>{STYLES}</style>{html}")
    script = ROOT / "docs/picture/screenshot.cjs"
    subprocess.run(["node", script, ROOT / ".tools", page.as_uri(), tmp_path / "pull.png"], check=True)
    assert len(set(served)) == 2 == html.count("<img")
    assert set(served) == {file.read_bytes() for file in (tmp_path / "agent").glob("*.png")}


def test_on_a_laptop_the_pictures_are_files_and_setup_builds_each_side(laptop, agent, tmp_path):
    table = TABLE.replace("-d site", "-d built")
    laptop.configure(
        "review = false", "confine = true", f'writable_paths = ["{tmp_path}/agent"]', "setup = 'cp -rT site built'"
    )
    config = laptop.read(".ralph/config.toml") + table
    laptop.commit({**SITE, "prd.json": prd("One"), ".ralph/config.toml": config, ".gitignore": "built/\n"})
    agent.always("story", ADD_A_PLAN, REPORT)

    output = laptop.expect(0, "run")

    folder = laptop.path / ".git/ralph/files" / PICTURES_FOLDER
    assert f"Pictures of /pricing.html: {folder}/1-before.png and 1-after.png" in output
    assert sorted(file.name for file in folder.iterdir()) == ["1-after.png", "1-before.png"]
    assert (agent.calls, laptop.uncommitted) == (["story US-1"], [])


def test_whole_pages_are_compared_and_none_outside_the_app_is_opened(bench):
    bench.env["DB_PASSWORD"] = "correct-horse-battery"
    long = '<div style="height: 3000px"></div>'
    with web_server() as other:
        away = f"http://127.0.0.1:{other.server_port}/"
        leaves = {
            "script.html": f'<script>location = "{away}"</script>',
            "frame.html": f'<iframe src="{away}"></iframe>',
        }
        late = '<script>fetch("/late.txt").then(async (got) => document.write(await got.text()))</script>'
        bench.commit({"late.html": late, "late.txt": "Old"})
        base = bench.commit({"app.py": APP, "other": away, "long.html": f"{long}Old", **leaves})
        bench.commit({"long.html": f"{long}New", "new.html": "New", "late.txt": "New"})
        pages = ["/late.html", "/long.html", "/new.html", "/frame.html", "/away", "/script.html", "/secret"]
        config = {"preview": {"cmd": "python3 app.py", "url": PREVIEW["url"]}, "gate_secrets": ["DB_PASSWORD"]}

        result = review(bench, base, pages, allowed_ports=[other.server_port], **config)

        assert (other.requests, result.blocked_hosts) == ([], [])
    assert (result.pictures.pages, result.pictures.same) == (["/late.html", "/long.html", "/new.html"], 1)
    assert result.pictures.not_checked == [
        "/away, after the change: it leads away from the app, to 127.0.0.1.",
        "/script.html, after the change: it leads away from the app, to 127.0.0.1.",
        "/secret answers with status 404 before the change and 404 after it.",
    ]
    width, height = struct.unpack_from(">II", Path(result.pictures.folder, "2-after.png").read_bytes(), 16)
    assert width == 1280 and height > 3000


def test_a_page_into_which_setup_has_built_a_secret_is_not_shown(bench):
    bench.env["DB_PASSWORD"] = "correct-horse-battery"
    base = bench.commit({**SITE, ".gitignore": "built/\n"})
    bench.commit({"site/index.html": "New", "site/pricing.html": "New"})
    setup = 'cp -rT site built; echo "<p>$DB_PASSWORD" >> built/pricing.html'
    preview = PREVIEW | {"cmd": PREVIEW["cmd"].replace("site", "built")}

    result = review(bench, base, ["/", "/pricing.html"], preview=preview, setup=setup, gate_secrets=["DB_PASSWORD"])

    assert result.pictures.pages == ["/"]
    assert result.pictures.not_checked == ["/pricing.html, after the change: it holds the secret DB_PASSWORD."]


def test_an_app_that_fails_on_the_base_is_not_checked_and_the_reviewer_gets_the_head(bench):
    assert shutil.which("chromium"), "Chromium is missing: run `make tools`."
    base = bench.commit({**SITE, "start": "echo No database; exit 3"})
    bench.commit({"start": PREVIEW["cmd"], "site/index.html": "New"})
    reviewer = """printf '{"summary": "%s", "unmet": []}' "$(cat site/index.html)" """

    result = review(bench, base, ["/"], reviewer, preview=PREVIEW | {"cmd": "sh start"}, agent_command=reviewer)

    assert result.pictures.not_checked == ["Before the change: The app ended with status 3: No database"]
    assert result.verdict.summary == "New"
