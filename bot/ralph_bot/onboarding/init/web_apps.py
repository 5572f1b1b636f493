"""Proposes the `[preview]` table for common web projects."""

import re

from ralph_bot.onboarding.init.draft import InitDraft
from ralph_bot.project.files import Project

_PORT = 4380
# A development server that takes `--port`, as the script's last command.
_SERVER = re.compile(
    r"(?:^|&& )(?:\w+=\S+ )*(vite(?: dev| serve)?|(?:next|nuxt|nuxi|astro) dev|ng serve|docusaurus start)"
    r"(?: -[^&|;]*)?$"
)
_WEB_FILES = ("*.html", "*.css", "*.scss", "*.js", "*.jsx", "*.ts", "*.tsx", "*.vue", "*.svelte", "*.astro")
_NOT_TESTS = ("!*.test.*", "!*.spec.*", "!tests/", "!e2e/")


def propose_preview(project: Project, draft: InitDraft) -> dict[str, object] | None:
    if not (found := _node_server(project, draft) or _other_server(project, draft)):
        return None
    cmd, port, paths = found
    return {"cmd": cmd, "url": f"http://localhost:{port}", "pages": ["/"], "paths": [*_WEB_FILES, *paths, *_NOT_TESTS]}


def _node_server(project: Project, draft: InitDraft) -> tuple[str, int, list[str]] | None:
    tool = next((found[1] for kind in draft.kinds if (found := re.fullmatch(r"Node \((\w+)\)", kind))), "npm")
    scripts, paths = project.package_scripts(), ["public/", "static/", "src/", "*.mdx"]
    for name in filter(scripts.__contains__, ("dev", "start")):
        if scripts[name] == "react-scripts start":
            return f"PORT={_PORT} BROWSER=none CI=true {tool} run {name}", _PORT, paths
        if not (server := _SERVER.search(scripts[name])):
            continue
        # Vite also builds libraries, which have no page.
        if server[1].startswith("vite") and not project.first("index.html", "src/app.html"):
            continue
        if port := re.search(r" (?:--port[ =]|-p )(\d+)", server[0]):
            return f"{tool} run {name}", int(port[1]), paths
        return f"{tool} run {name}{' --' if tool == 'npm' else ''} --port {_PORT}", _PORT, paths
    return None


def _other_server(project: Project, draft: InitDraft) -> tuple[str, int, list[str]] | None:
    setup, paths = " ".join(draft.setup), ["*.py", "templates/", "static/"]
    python = ".venv/bin/python" if re.search(r"venv|uv sync", setup) else "python3"
    python = "poetry run python" if "poetry" in setup else python
    if "django" in project.text("manage.py"):
        return f"{python} manage.py runserver --noreload {_PORT}", _PORT, paths
    if "Flask(" in project.text("app.py", "wsgi.py") and (project.root / "templates").is_dir():
        return f"{python} -m flask run --port {_PORT}", _PORT, paths
    if project.first("index.html") and not project.first("package.json", "_config.yml"):
        return f"python3 -m http.server --bind 127.0.0.1 {_PORT}", _PORT, ["*.svg", "*.png", "*.jpg"]
    return None
