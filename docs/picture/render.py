"""Runs the demo, and saves its status comment and pull request as the README's picture.

cmark-gfm is GitHub's Markdown parser, and github-markdown-css has GitHub's styles. Only the two frames are ours.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from cmarkgfm import Options, github_flavored_markdown_to_html

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parent.parent / ".tools"
STYLES = "github-markdown-css@5.9.0"
PAGE = """<!doctype html>
<meta charset="utf-8">
<link rel="stylesheet" href="node_modules/github-markdown-css/github-markdown-light.css">
<style>
  body {{ margin: 0; padding: 12px; font: 14px "Noto Sans", sans-serif; color: #59636e; }}
  section {{ border: 1px solid #d1d9e0; border-radius: 6px; overflow: hidden; }}
  section + section {{ margin-top: 16px; }}
  header {{ padding: 8px 16px; background: #f6f8fa; border-bottom: 1px solid #d1d9e0; }}
  .markdown-body {{ padding: 16px; font-size: 14px; }}
  .markdown-body li:has(> input) {{ list-style: none; }}
  .markdown-body li > input {{ margin: 0 0.2em 0.25em -1.4em; vertical-align: middle; }}
</style>
<section><header>The status comment on issue #1</header><div class="markdown-body">{comment}</div></section>
<section><header>Pull request #2: {title}</header><div class="markdown-body">{pull}</div></section>
"""


def as_html(markdown):
    """In a comment, GitHub keeps line breaks and tags such as `details`."""
    return github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_HARDBREAKS | Options.CMARK_OPT_UNSAFE)


def main():
    demo = json.loads(subprocess.check_output([sys.executable, "-m", "ralph_bot", "demo", "--json"]))
    comment, pull = as_html(demo["comments"][0]), as_html(demo["pull_request"]["body"])
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, STYLES], check=True)
        page = Path(folder, "page.html")
        page.write_text(PAGE.format(comment=comment, pull=pull, title=demo["pull_request"]["title"]), encoding="utf-8")
        subprocess.run(["node", HERE / "screenshot.cjs", TOOLS, page.as_uri(), HERE / "demo.png"], check=True)


if __name__ == "__main__":
    main()
