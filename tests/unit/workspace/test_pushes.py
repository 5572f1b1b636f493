"""Which pushes count as taking a story back."""

import pytest

from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.git.objects import Objects
from ralph_bot.git.pushes import compare_push

BASE = {"app.py": b"a\nb\n"}
ONE = {"app.py": b"a\nb\none\n", "one.py": b"first\n"}
TWO = {"app.py": b"A\nb\none\ntwo\n", "one.py": b"first\n"}


@pytest.mark.parametrize(
    ("files", "undone"),
    [
        (ONE, {"two"}),
        ({"app.py": b"A\nb\ntwo\n"}, {"one"}),
        (BASE, {"one", "two"}),
        (ONE | {"other.py": b"mine\n"}, {"two"}),
        (TWO | {"app.py": b"A\nb\nuno\ntwo\n", "one.py": b"primero\n"}, set()),
        ({"moved.py": TWO["app.py"], "also.py": b"first\n"}, set()),
    ],
)
def test_only_lines_that_are_gone_and_not_moved_or_rewritten_count(tmp_path, files, undone):
    objects, commits = Objects.bare(tmp_path), [None]
    for each in (BASE, ONE, TWO, files):
        commits.append(objects.commit_files(each, commits[-1], "Change\n", ACTIONS_BOT))
    *_, one, two, pushed = commits
    groups = {"one": [one], "two": [two]}

    assert compare_push(objects, two, pushed, groups, ()).reverted == undone
    assert compare_push(objects, pushed, two, groups, ()).restored >= undone
