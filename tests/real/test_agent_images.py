"""Each real agent CLI can show the scripted model an image that is outside the work tree."""

import base64
import re

import pytest

from tests.rig.clis import CLIS, CODEX, COPILOT
from tests.rig.github import PNG
from tests.rig.model import scripted_model

# A CLI may encode the image again, but every PNG starts with these bytes.
ENCODED = base64.b64encode(PNG[:24]).decode()


@pytest.mark.parametrize("read_only", [True, False], ids=["planning", "building"])
@pytest.mark.parametrize("cli", CLIS, ids=str)
def test_it_sends_an_image_and_a_log_to_the_model(cli, read_only, tmp_path):
    (folder := tmp_path / "attached").mkdir()
    (image := folder / "attachment-1.png").write_bytes(PNG)
    (log := folder / "attachment-2.txt").write_text("The badger is asleep.\n")
    with scripted_model() as model:
        # Codex and Copilot get the image with the prompt. The others open it with a tool.
        model.script = [cli.read(log)] if cli in (CODEX, COPILOT) else [cli.read(log), cli.read(image)]
        answer = cli.run(tmp_path, model, read_only=read_only, attachments=(image, log))

    assert answer.failure is None
    assert "The badger is asleep." in model.requests[-1]
    assert ENCODED in model.requests[-1]


def test_an_issues_screenshot_reaches_the_planners_model(github, tmp_path):
    with scripted_model() as model:
        del github.runner.env["RALPH_AGENT_COMMAND"]
        github.runner.env |= CODEX.environment(tmp_path / "home", model)
        github.configure(f'model = "{CODEX.model}"\nbase_url = "{model.url}{CODEX.api_path}"')
        issue = github.open_issue(f"The labels look like this:\n\n![]({github.upload()})", labels=(), by="rita")
        issue.label()
        github.run_until(iterations=1)

    assert issue.state.ledger[0].step == "plan"
    assert re.search(rf"data:image/png;base64,{re.escape(ENCODED)}", model.requests[0])
