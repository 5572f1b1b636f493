"""The `[preview]` table, the check of a picture, and all that happens before a browser starts."""

import json
import socket
import struct
import zlib

import pytest

from ralph_bot.attempt.preview.png import MAX_BYTES, why_refused
from ralph_bot.config.load import parse_config
from ralph_bot.errors import BadInput
from ralph_bot.loop.model.result import Pictures
from ralph_bot.onboarding.init.config_file import new_config
from ralph_bot.onboarding.init.draft import read_project
from ralph_bot.onboarding.init.project_proposal import propose
from tests.rig.github import PNG

HEADER = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
HUGE = PNG[:12] + HEADER + zlib.crc32(HEADER).to_bytes(4) + PNG[33:]


def table(text):
    return parse_config(f'[preview]\ncmd = "serve"\n{text}'.encode(), "config.toml").config.preview


def test_the_table_as_people_type_it():
    preview = table('url = " localhost:3000/app/ "\npages = ["about", " /café "]\npaths = "src/"')

    assert (preview.url, preview.pages, preview.paths) == ("http://localhost:3000/app", ["/about", "/café"], ["src/"])


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "`preview.url` is missing"),
        ('url = "https://example.com:443"', "Give the address on localhost"),
        ('url = "http://localhost:3000@example.com:80"', "Give the address on localhost"),
        ('url = "file://localhost:1/etc"', "Give the address on localhost"),
        ('url = "localhost:3000"\npages = ["https://example.com/"]', "Give only the path"),
        ('url = "localhost:3000"\npage = "/"', "Did you mean `pages`?"),
    ],
)
def test_a_wrong_table_is_refused_with_the_fix(text, error):
    with pytest.raises(BadInput) as refusal:
        table(text)

    assert error in str(refusal.value)


def test_only_a_whole_png_of_a_sensible_size_is_accepted():
    wrong = (b"", b"<svg onload='x()'/>", PNG[:-1], PNG[:40], PNG + b"<html>", PNG[:50] + b"!" + PNG[51:])

    assert (why_refused(PNG), {*map(why_refused, wrong)}) == ("", {"is not a PNG image"})
    assert why_refused(PNG + bytes(MAX_BYTES)) == "is larger than 5 MB"
    assert why_refused(HUGE) == "has 60000 by 60000 pixels"


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def pictures_of(bench, listener, changed, browser, is_taken=False, **preview):
    url, bench.env["CHROME_BIN"] = f"127.0.0.1:{listener.getsockname()[1]}", browser
    if not is_taken:
        listener.close()
    base = bench.commit({"web/a.html": "Old"})
    bench.commit({changed: "New"})
    ticket = {"merge_base": base, "pages": ["/"], "may_use_agent": False}
    result = bench.attempt(step="review", ticket=ticket, preview={"url": url, "paths": ["web/"], **preview})
    assert not (result.failure or result.head_fails)
    return result.pictures


def test_nothing_is_started_for_a_change_outside_the_paths(bench, listener):
    assert pictures_of(bench, listener, "a.py", "true", cmd='touch "$OUTSIDE/started"') == Pictures()
    assert not (bench.outside / "started").exists()


@pytest.mark.parametrize(
    ("browser", "options", "cause"),
    [
        ("no-such-browser", {"cmd": "true"}, "No browser was found."),
        ("true", {"cmd": "echo No database; exit 3"}, "The app ended with status 3: No database"),
        ("true", {"cmd": "sleep 60", "timeout": 0.1}, "The app did not listen at http://127.0.0.1:"),
        ("true", {"cmd": "true", "is_taken": True}, "Another program already listens at"),
    ],
)
def test_what_keeps_the_pictures_from_being_taken_is_named(bench, listener, browser, options, cause):
    (said,) = pictures_of(bench, listener, "web/a.html", browser, **options).not_checked

    assert said.startswith(f"After the change: {cause}")


def scripts(**named):
    return {"package.json": json.dumps({"scripts": named})}


@pytest.mark.parametrize(
    ("files", "cmd", "port"),
    [
        ({**scripts(dev="vite"), "index.html": ""}, "npm run dev -- --port 4380", 4380),
        ({**scripts(dev="next dev --turbopack"), "pnpm-lock.yaml": ""}, "pnpm run dev --port 4380", 4380),
        (scripts(dev="next dev -p 3001"), "npm run dev", 3001),
        (scripts(start="ng serve"), "npm run start -- --port 4380", 4380),
        (scripts(start="react-scripts start"), "PORT=4380 BROWSER=none CI=true npm run start", 4380),
        (
            {"manage.py": "import django", "requirements.txt": ""},
            ".venv/bin/python manage.py runserver --noreload 4380",
            4380,
        ),
        ({"index.html": ""}, "python3 -m http.server --bind 127.0.0.1 4380", 4380),
        (scripts(dev="vite"), None, None),
        ({**scripts(dev="vite build --watch", start="node cli.js"), "index.html": ""}, None, None),
    ],
)
def test_init_proposes_the_table_for_a_web_project(bench, files, cmd, port):
    bench.commit(files)

    written = new_config(propose(read_project(bench.path)), {"agent": "claude"})

    preview = parse_config(written.encode(), "config.toml").config.preview
    assert (preview and (preview.cmd, preview.url)) == (cmd and (cmd, f"http://localhost:{port}"))
