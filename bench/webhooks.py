"""How fast `ralph serve` acknowledges webhooks while it steers, beside a floor: gunicorn answering with no work.

    .venv/bin/python bench/webhooks.py [--deliveries 2000] [--rate 200] [--json]

Everything runs on loopback. Each delivery has a connection of its own, and is timed from the moment at which it
was due, so a stall counts against every delivery that it delays. Exits 1 if one is lost.
"""

import argparse
import http.client
import json
import math
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

REPOS, ISSUES = 5, 4
SENDERS = 64
PATIENCE = 600
BODY = "### US-001: A story\n\nAcceptance criteria:\n\n- It works\n"


def floor(environ, start_response):
    environ["wsgi.input"].read()
    start_response("202 Accepted", [("Content-Length", "0")])
    return []


def send_all(port, deliveries, rate):
    """In a process of its own. Gives each delivery's status, its delay, and the time at which it was sent."""

    def send(due, headers, body):
        sent, connection = time.time(), http.client.HTTPConnection("127.0.0.1", port, timeout=10)
        try:
            connection.request("POST", "/webhook", body, headers | {"Connection": "close"})
            response = connection.getresponse()
            response.read()
            return response.status, time.perf_counter() - due, sent
        except (OSError, http.client.HTTPException):
            return 0, time.perf_counter() - due, sent
        finally:
            connection.close()

    with ThreadPoolExecutor(SENDERS) as senders:
        start, answers = time.perf_counter(), []
        for index, (headers, body) in enumerate(deliveries):
            due = start + index / rate
            time.sleep(max(0, due - time.perf_counter()))
            answers.append(senders.submit(send, due, headers, body))
    return [answer.result() for answer in answers]


def load(port, deliveries, rate):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as sender:
        return sender.submit(send_all, port, deliveries, rate).result()


def figures(answers):
    delays = sorted(delay * 1000 for _, delay, _ in answers)
    return {
        "acknowledged": sum(200 <= status < 300 for status, _, _ in answers),
        **{f"p{rank}_ms": round(delays[math.ceil(len(delays) * rank / 100) - 1], 1) for rank in (50, 99)},
        "max_ms": round(delays[-1], 1),
    }


@contextmanager
def floor_server(folder):
    from ralph_bot.server.wsgi import THREADS

    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = f"--bind fd://{listener.fileno()} --worker-class gthread --threads {THREADS} --log-level warning"
        command = [sys.executable, "-m", "gunicorn", *options.split(), "--pythonpath", Path(__file__).parent]
        process = subprocess.Popen([*command, "webhooks:floor"], pass_fds=[listener.fileno()], env={"HOME": folder})
        port = listener.getsockname()[1]
    try:
        first = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        first.request("POST", "/", b"")
        first.getresponse().read()
        first.close()
        yield port
    finally:
        process.terminate()
        process.wait()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"The server did not come to rest in {PATIENCE} seconds.")
        time.sleep(0.2)


def measure(count, rate):
    from ralph_bot.fake_github import apps, issues
    from ralph_bot.fake_github.app_server import AppServer, add_workflow
    from ralph_bot.fake_github.models import RepoEvent, Token
    from ralph_bot.fake_github.web import serving
    from ralph_bot.fake_github.webhooks import payload_of, signed_headers
    from ralph_bot.git.command import Identity

    alice, author = Token("alice"), Identity("Alice", "alice@example.com")
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as site:
        app, repos = apps.register(site), [site.create_repo(f"acme/app-{number}") for number in range(REPOS)]
        for repo in repos:
            repo.roles[alice.login] = "admin"
            repo.set_branch(alice, "main", repo.storage.objects.commit_files({"a": b"a"}, None, "Start\n", author))
            add_workflow(repo)
            apps.install(site, app, repo.name)
        with AppServer(site, app, {"PATH": os.environ["PATH"], "HOME": folder}, Path(folder, "server.log")) as server:
            # After the first sweep, so that only the deliveries can start these loops.
            wait_until(lambda: server.metric("ralph_sweeps_total") and server.is_idle)
            with site.lock:
                prepared = [
                    (r, issues.open_issue(r, alice, "Add", BODY, ["ralph"])) for _ in range(ISSUES) for r in repos
                ]
            targets = [prepared[index % len(prepared)] for index in range(count)]
            deliveries = []
            for repo, issue in targets:
                event = RepoEvent("issues", "labeled", alice, issue, label="ralph")
                body = json.dumps(payload_of(site, repo, event)).encode()
                deliveries.append((signed_headers(app.webhook_secret, event.name, body), body))
            with floor_server(folder) as port:
                lowest = load(port, deliveries, rate)
            answers = load(int(server.url.rpartition(":")[2]), deliveries, rate)
            wait_until(lambda: server.is_idle)
            log = server.entries()

    logged = {entry.get("delivery") for entry in log if entry["message"] == "delivery"}
    looks = [entry for entry in log if entry["message"] == "wake done"]
    # The log's times are cut to milliseconds.
    last_look = {
        (look["repo"], look["issue"]): datetime.fromisoformat(look["time"]).timestamp() - look["seconds"] + 0.002
        for look in looks
    }
    kept = sum(
        200 <= status < 300
        and headers["X-GitHub-Delivery"] in logged
        and last_look.get((repo.name, issue.number), 0) >= sent
        and bool(issue.comments)
        for (status, _, sent), (headers, _), (repo, issue) in zip(answers, deliveries, targets, strict=True)
    )
    return {
        "deliveries": count,
        "rate": rate,
        "bytes": len(deliveries[0][1]),
        "floor": figures(lowest),
        "ralph": figures(answers),
        "looks": len(looks),
        "lost": count - kept,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--deliveries", type=int, default=2000)
    parser.add_argument("--rate", type=float, default=200, help="deliveries a second")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.deliveries < 1 or options.rate <= 0:
        parser.error("--deliveries and --rate must be above 0")
    found = measure(options.deliveries, options.rate)
    if options.json:
        print(json.dumps(found))
    else:
        print(f"{found['deliveries']} deliveries of {found['bytes']} bytes at {found['rate']:g} a second")
        print(f"{'':6}{'2xx':>7}{'p50 ms':>9}{'p99 ms':>9}{'max ms':>9}")
        for name in ("floor", "ralph"):
            print("{:6}{acknowledged:7}{p50_ms:9}{p99_ms:9}{max_ms:9}".format(name, **found[name]))
        print(f"{found['looks']} reads of {REPOS * ISSUES} issues in {REPOS} repositories")
        print(f"Lost (not acknowledged, not logged, or followed by no read of its issue): {found['lost']}")
    raise SystemExit(found["lost"] > 0)


if __name__ == "__main__":
    main()
