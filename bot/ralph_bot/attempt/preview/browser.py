"""Starts the app, and photographs its pages with Chromium. It runs as a script, with only the standard library.

A sandbox has its own localhost, so the app and the browser must be started by one process. Chromium's `--screenshot`
takes only the top of a page, follows any redirect and gives no status, so this uses its DevTools protocol instead.
For each page it prints a line with the page's number and its HTTP status, or else what went wrong.
"""

import base64
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

WIDTH, HEIGHT, MAX_HEIGHT = 1280, 720, 8000
PAGE_SECONDS, IDLE_SECONDS = 60, 10
_TRIES_TO_BE_STILL = 4
# The script's own folder, which is made for one run. The pictures go there.
_FOLDER = Path(__file__).parent
# On Ubuntu `chromium` can be a snap, which does not start in a sandbox.
_BROWSERS = ("google-chrome", "chromium", "chromium-browser")
_ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
# Chromium reads from descriptor 3 and writes to 4.
_WITH_PIPES = ("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh")
_OPTIONS = (
    # Its own sandbox cannot start inside Ralph's.
    *("--headless", "--remote-debugging-pipe", "--no-sandbox", "--disable-dev-shm-usage", "--disable-gpu"),
    *("--hide-scrollbars", "--force-prefers-reduced-motion", "--ignore-certificate-errors", "--use-mock-keychain"),
    # The browser's own requests, as for updates, go nowhere. Each page gets the real proxy.
    *("--proxy-server=none.invalid:1", "--host-resolver-rules=MAP none.invalid ~NOTFOUND"),
)
# Whatever moves or loads late would make two pictures of the same page differ.
_SETTLE = """(async () => {
  document.documentElement.style.caretColor = "transparent";
  const loading = [...document.images].map((image) => ((image.loading = "eager"), image.decode()));
  const limit = new Promise((resolve) => setTimeout(resolve, 5000));
  await Promise.race([Promise.allSettled([document.fonts.ready, ...loading]), limit]);
  for (const animation of document.getAnimations()) try { animation.finish(); } catch { animation.cancel(); }
})()"""
_STATUS = 'performance.getEntriesByType("navigation")[0].responseStatus'


class PageError(Exception):
    pass


class Browser:
    def __init__(self, program: str, url: str) -> None:
        self._origin, self._unread, self._last_id = urlsplit(url)[:2], bytearray(), 0
        self._received: list[dict[str, Any]] = []
        # The id of the tab's latest document, and why the page was not let through.
        self._document = self._refused = ""
        argv = [*_WITH_PIPES, program, *_OPTIONS, f"--user-data-dir={_FOLDER / 'profile'}"]
        with (_FOLDER / "browser.log").open("wb") as log:
            self.process = subprocess.Popen(argv, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        # This covers frames and new windows too.
        self._call("Fetch.enable", patterns=[{"resourceType": "Document"}])

    def photograph(self, url: str, file: Path) -> int:
        """Save the picture and the text, and return the HTTP status. Each page has its own cookies and storage."""
        context = self._call("Target.createBrowserContext", proxyServer=os.environ.get("https_proxy") or "direct://")
        try:
            target = self._call("Target.createTarget", url="about:blank", **context)
            tab = self._call("Target.attachToTarget", flatten=True, **target)["sessionId"]
            self._load(tab, url)
            picture = self._capture(tab)
            for _ in range(_TRIES_TO_BE_STILL):
                self._wait(lambda said: False, 0.2)
                if picture == (picture := self._capture(tab)):
                    break
            if not (status := self._evaluate(tab, _STATUS)):
                raise PageError(self._refused or "it did not load")
            texts = self._call("DOMSnapshot.captureSnapshot", tab, computedStyles=[])["strings"]
            file.with_suffix(".txt").write_text("\n".join(texts), "utf-8", "replace")
            file.write_bytes(picture)
            return int(status)
        finally:
            self._call("Target.disposeBrowserContext", **context)

    def _load(self, tab: str, url: str) -> None:
        self._received, self._document, self._refused = [], "", ""
        size = {"width": WIDTH, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", tab, **size)
        self._call("Page.enable", tab)
        self._call("Page.setLifecycleEventsEnabled", tab, enabled=True)
        if error := self._call("Page.navigate", tab, url=url).get("errorText"):
            raise PageError(self._refused or error)
        # A page that keeps a request open is never idle, and is photographed all the same.
        self._wait_for_stage("load", PAGE_SECONDS)
        self._wait_for_stage("networkIdle", IDLE_SECONDS)

    def _wait_for_stage(self, name: str, seconds: float) -> None:
        self._wait(lambda said: said.get("stage") == (name, self._document), seconds)

    def _capture(self, tab: str) -> bytes:
        self._evaluate(tab, _SETTLE)
        height = min(self._call("Page.getLayoutMetrics", tab)["cssContentSize"]["height"], MAX_HEIGHT)
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": height, "scale": 1}
        taken = self._call("Page.captureScreenshot", tab, clip=clip, captureBeyondViewport=True)
        return base64.b64decode(taken["data"])

    def _evaluate(self, tab: str, script: str) -> Any:
        return self._call("Runtime.evaluate", tab, expression=script, awaitPromise=True)["result"].get("value")

    def _call(self, method: str, tab: str = "", /, **params: object) -> dict[str, Any]:
        number = self._send(method, tab, params)
        if (answer := self._wait(lambda said: said.get("id") == number, PAGE_SECONDS)) is None:
            raise PageError(f"it did not answer within {PAGE_SECONDS} seconds")
        if "error" in answer:
            raise PageError(answer["error"]["message"])
        return dict(answer["result"])

    def _send(self, method: str, tab: str, params: dict[str, object]) -> int:
        assert self.process.stdin
        self._last_id += 1
        message = {"id": self._last_id, "method": method, "params": params} | ({"sessionId": tab} if tab else {})
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        return self._last_id

    def _wait(self, is_wanted: Callable[[dict[str, Any]], bool], seconds: float) -> dict[str, Any] | None:
        assert self.process.stdout
        deadline = time.monotonic() + seconds
        while (found := next(filter(is_wanted, self._received), None)) is None:
            if (left := deadline - time.monotonic()) < 0 or not select.select([self.process.stdout], [], [], left)[0]:
                break
            if not (chunk := self.process.stdout.read(1 << 20)):
                sys.exit(f"The browser ended. {_end_of('browser.log')}")
            *whole, self._unread = (self._unread + chunk).split(b"\0")
            for message in map(json.loads, whole):
                self._receive(message)
        return found

    def _receive(self, message: dict[str, Any]) -> None:
        match message.get("method"), message.get("params"):
            case "Page.lifecycleEvent", {"name": name, "loaderId": document}:
                self._received.append({"stage": (name, document)})
            # The empty page with which a tab starts reports its stages too, and a page may reload itself.
            case "Page.frameNavigated", {"frame": frame} if "parentId" not in frame and frame["url"] != "about:blank":
                self._document = frame["loaderId"]
            case "Fetch.requestPaused", {"requestId": id, "request": {"url": url}} if urlsplit(url)[:2] == self._origin:
                self._send("Fetch.continueRequest", "", {"requestId": id})
            case "Fetch.requestPaused", {"requestId": id, "request": {"url": url}}:
                self._refused = f"it leads away from the app, to {urlsplit(url).hostname}"
                self._send("Fetch.failRequest", "", {"requestId": id, "errorReason": "BlockedByClient"})
            case None, _:
                self._received.append(message)


def _end_of(log: str) -> str:
    return (_FOLDER / log).read_bytes()[-300:].decode(errors="replace")


def _is_listening(url: str) -> bool:
    with suppress(OSError), socket.create_connection((urlsplit(url).hostname, urlsplit(url).port or 0), 5):
        return True
    return False


def _start_app(argv: list[str], url: str, timeout: float) -> subprocess.Popen[bytes]:
    """Whoever runs this script ends the app afterwards, with all that it has started."""
    if _is_listening(url):
        sys.exit(f"Another program already listens at {url}. Give the preview a port of its own.")
    with (_FOLDER / "app.log").open("wb") as output:
        # Some development servers end when their input does.
        app = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=output, stderr=output)
    deadline = time.monotonic() + timeout
    while not _is_listening(url):
        # A command that succeeds may have left the app running in the background.
        if app.poll():
            sys.exit(f"The app ended with status {app.returncode}: {_end_of('app.log')}")
        if time.monotonic() > deadline:
            sys.exit(f"The app did not listen at {url} within {timeout:g} seconds: {_end_of('app.log')}")
        time.sleep(0.1)
    return app


def main(argv: list[str], url: str, timeout: float, pages: list[str]) -> None:
    names = [named] if (named := os.environ.get("CHROME_BIN")) else [*_BROWSERS, _ON_MACOS]
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        sys.exit("No browser was found. Install Chromium or Chrome, or name it in CHROME_BIN.")
    app, browser = _start_app(argv, url, timeout), Browser(program, url)
    for number, page in enumerate(pages):
        try:
            print(f"Page {number}: {browser.photograph(url + page, _FOLDER / f'{number}.png')}", flush=True)
        except PageError as error:
            print(f"Page {number}: {error}", flush=True)
    app.kill()


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
