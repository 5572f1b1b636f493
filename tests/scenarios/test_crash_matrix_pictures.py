"""How `steer` checks, stores and prunes pictures, and the crash matrix for that. The test makes the result itself."""

import io
import json
import random
import zipfile

import pytest

from ralph_bot.attempt.preview.png import MAX_BYTES
from ralph_bot.loop.model.result import PICTURES_FOLDER, RESULT_FILE
from ralph_bot.store.git_ref import PICTURE_REFS
from tests.rig.github import ONE_STORY, PNG
from tests.scenarios.test_crash_matrix import COMMIT, FAULTS, IS_WHOLE, Saboteur

pytestmark = [pytest.mark.comments("ready"), pytest.mark.usefixtures("without_review")]
# The first write is the push of the pictures with the state. The others are the usual effects.
CASES = [(fault, 1) for fault in FAULTS]
AFTER = {"/good": PNG, "/script": b"<script>alert(1)</script>", "/large": PNG + bytes(MAX_BYTES), "/absent": None}


def play(github, then=lambda: None):
    github.runner.env["CHROME_BIN"] = "no-such-browser"
    github.configure('[preview]\ncmd = "true"\nurl = "localhost:4380"')
    issue = github.open_issue(ONE_STORY)
    github.run_until(iterations=1)

    def deliver():
        artifact = github.repo.artifacts[-1 if "result" in github.repo.artifacts[-1].name else -2]
        result = json.loads(zipfile.ZipFile(io.BytesIO(artifact.zipped)).read(RESULT_FILE))
        result["pictures"] = {"pages": list(AFTER), "commit": github.repo.head()}
        with zipfile.ZipFile(zipped := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(RESULT_FILE, json.dumps(result))
            for number, data in enumerate(AFTER.values(), 1):
                archive.writestr(f"{PICTURES_FOLDER}/{number}-before.png", PNG)
                archive.writestr(f"{PICTURES_FOLDER}/{number}-after.png" if data else "other.png", data or PNG)
        artifact.zipped = zipped.getvalue()
        then()

    github.during_next_iteration(deliver)
    github.run_until_idle(sweeps=8, may_fail=True)
    assert (issue.status, github.iterations) == ("ready", 2)
    return issue


def stored(github):
    return {ref: commit for ref, commit in github.repo.refs.items() if ref.startswith(PICTURE_REFS)}


@pytest.mark.parametrize(("fault", "write"), CASES if IS_WHOLE else random.Random(COMMIT).sample(CASES, 1))
def test_only_real_pictures_are_stored_whatever_the_fault_and_they_go_with_the_loop(github, fault, write):
    saboteurs = []
    issue = play(github, lambda: saboteurs.append(Saboteur(github, fault, write)))

    assert saboteurs[0].struck.path.endswith("git-receive-pack")
    (commit,) = stored(github).values()
    assert github.repo.storage.objects.files_under(commit) == ["1-after.png", "1-before.png"]
    assert f"/blob/{commit}/1-after.png?raw=true" in issue.pull_request.body
    assert [line[2:] for line in issue.pull_request.body.splitlines() if "refused" in line] == [
        "A picture of /script is refused, because it is not a PNG image.",
        "A picture of /large is refused, because it is larger than 5 MB.",
        "A picture of /absent is refused, because it is not a PNG image.",
    ]

    issue.pull_request.merge()
    github.run_until_idle()
    github.site.advance(36 * 86400)
    github.repo.workflows["ralph-sweep.yml"] = True
    github.run_until_idle(sweeps=1)
    assert (issue.state, stored(github)) == (None, {})


def test_a_refused_push_of_the_pictures_does_not_stop_the_loop(github):
    # No ref can be made below one that exists.
    issue = play(github, lambda: github.repo.storage.git("update-ref", f"{PICTURE_REFS}1", github.repo.head()))

    assert "GitHub refused the push that held the pictures." in issue.pull_request.body
    assert "/blob/" not in issue.pull_request.body
