"""A repository that is ready for `ralph doctor --live`, with a stand-in for the agent's CLI and for its provider."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from ralph_bot.fake_github.models import Token
from tests.rig.github import GATE, publish_source
from tests.rig.patient import workflows

KEY = "made-up-model-key"
MAIN = ".github/workflows/ralph.yml"
CI = {".github/workflows/ci.yml": "name: ci\non: pull_request\n"}
# It installs a `claude` that only prints its version, and records how it was called.
_NPM = """#!/bin/sh
[ ! -e {home}/offline ] || {{ echo "npm error network request failed"; exit 1; }}
mkdir -p node_modules/.bin
printf '#!/bin/sh\\necho "$@" >> {home}/calls\\necho "2.1.0 (Claude Code)"\\n' > node_modules/.bin/claude
chmod +x node_modules/.bin/claude
"""


@contextmanager
def provider(answer=lambda headers: (200 if headers.get("x-api-key") == KEY else 401, "{}")):
    """Serve on loopback. Yield the URL, and the list of requests as "GET /path"."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, text = answer(self.headers)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_request(self, *_):
            requests.append(f"{self.command} {self.path}")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


class Installation:
    def __init__(self, github, folder, provider_url, source="tools/ralph"):
        self.github, self.folder, self._provider_url = github, folder, provider_url
        folder.mkdir()
        # The newest Node.js on PATH, so that no other npm is chosen.
        for name, script in (("npm", _NPM.format(home=folder)), ("node", "#!/bin/sh\necho v999.0.0\n")):
            (folder / name).write_text(script)
            (folder / name).chmod(0o755)
        (folder / "calls").touch()
        self.source = publish_source(github.site, source)
        github.repo.labels.add("ralph")
        github.repo.secrets |= {"ANTHROPIC_API_KEY": KEY, **github.runner.steer_env}
        github.runner.env = {
            **github.plain_env,
            "PATH": f"{folder}{os.pathsep}{os.defpath}",
            "ANTHROPIC_API_KEY": KEY,
            "RALPH_INSTALL_AGENTS_IN": str(folder / "agents"),
        }
        self.ci, self.execute = github.add_ci(), github.runner.execute
        self.token = github.site.issue_token(Token("alice"))
        self.files = {path: text.replace("tools/ralph", source) for path, text in workflows(ci=["ci"]).items()}
        github.push(self.files | CI)
        self.configure()
        self._refs_before = set(github.repo.refs)

    def configure(self, toml="", gates=GATE, agent="claude"):
        keys = f'agent = "{agent}"\nbase_url = "{self._provider_url}"\nchecks_grace = 0\n{toml}'
        self.github.configure(keys if "confine =" in toml else f"confine = false\n{keys}", gates)

    @property
    def agent_calls(self):
        return (self.folder / "calls").read_text().splitlines()

    @property
    def env(self):
        return {**self.github.plain_env, "GITHUB_TOKEN": self.token, "RALPH_GITHUB_API_URL": self.github.site.api_url}

    def run(self, *options):
        """Run the command, and meanwhile each self-test's run that is queued. Return its status and output."""
        github, log = self.github, self.folder / "doctor.log"
        log.write_text("")
        arguments = ["doctor", "--live", "--repo", github.repo.name, *options]
        with ThreadPoolExecutor(1) as pool:
            ending = pool.submit(github.zygote.launch, arguments, self.env, self.folder, log)
            try:
                while not wait([ending], timeout=0.05).done:
                    if (run := github.runner.queued(ci=False)) and "ticket" in run.inputs:
                        self.execute(run)
            finally:
                github.zygote.kill_jobs()
        logs = [log.read_text(), *(run.log for run in github.repo.runs)]
        assert not [text for text in logs if "Traceback (most" in text], "\n".join(logs)
        return ending.result(), logs[0]

    def report(self):
        code, output = self.run("--yes", "--json")
        report = json.loads(output[output.index("\n{") :])
        assert (code == 0) is report["passed"], output
        return report

    @property
    def leftovers(self):
        repo = self.github.repo
        refs = [ref for ref in repo.refs if ref not in self._refs_before]
        return [*refs, *(issue.title for issue in repo.issues.values() if issue.is_open), *repo.artifacts]


def links_that_are(verdict, report):
    """Each link with that verdict, with all its text."""
    found = [link for link in report["links"] if link["verdict"] == verdict]
    return {link["topic"]: f"{link['text']} {link['output']} Fix: {link['fix']}" for link in found}
