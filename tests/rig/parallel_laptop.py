"""Helpers for `ralph run` with several stories at once. The order of events is set with files, never with time."""

from tests.rig.laptop import prd, wait_until

WRITE = 'echo "$RALPH_STORY_ID" > "$RALPH_STORY_ID.txt"'


def independent(count):
    return prd(*(f"Story {n}" for n in range(1, count + 1)), dependsOn=[])


def set_up(laptop, stories, *keys, width=3, files=None):
    laptop.configure(f"parallel_stories = {width}", "review = false", *keys)
    laptop.commit({"prd.json": independent(stories), **(files or {})})


def until(condition):
    """A line of shell that waits for the condition, and gives up after a minute."""
    return f"for _ in $(seq 1200); do {condition} && break; sleep 0.05; done; {condition} || exit 9"


def arrives(name="$RALPH_STORY_ID"):
    return f'touch "$HOME/at-{name}"'


def after(*names):
    return until(" && ".join(f'[ -e "$HOME/at-{name}" ]' for name in names))


def after_commit_of(story):
    return until(f'git -C "$HOME/project" cat-file -e ralph/widgets:{story}.txt 2>/dev/null')


def wait_for(laptop, *names):
    wait_until(lambda: all((laptop.home / f"at-{name}").exists() for name in names))


def let_go(laptop, name="go"):
    (laptop.home / f"at-{name}").touch()
