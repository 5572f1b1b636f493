"""An `agent_command` that follows a script and records what it was asked."""

import json
import shlex

_MAIN = """\
home={home}
[ -w "$home/calls" ] || {{ echo "The scripted agent cannot write to $home. Add it to writable_paths." >&2; exit 1; }}
n=$(ls "$home/calls" | wc -l)
until mkdir "${{call:=$home/calls/$(printf %04d "$n")}}" 2>/dev/null; do n=$((n + 1)); call=; done
cat > "$call/prompt"; env > "$call/env"; echo "$RALPH_STEP $RALPH_STORY_ID" > "$call/step"
export PROMPT="$call/prompt" CALL="$n"
for script in "$home/once/"*".$RALPH_STEP.$RALPH_STORY_ID" "$home/once/"*".$RALPH_STEP."; do
  [ -f "$script" ] && mv "$script" "$call/script" && exec bash "$call/script"
done
exec bash "$home/always/$RALPH_STEP"
"""


def says(**fields):
    """A line of shell that prints a final JSON message."""
    return f"printf '%s\\n' {shlex.quote(json.dumps(fields))}"


def plans(*titles, **fields):
    stories = [
        {"id": f"P-{n}", "title": title, "acceptanceCriteria": [f"{title} is there"]}
        for n, title in enumerate(titles, 1)
    ]
    return says(userStories=stories, **fields)


class Agent:
    """Unless told otherwise it does each step well: a story writes `<id>.txt`, and a review finds nothing."""

    def __init__(self, home):
        self._home = home
        self._queued = 0
        for folder in ("calls", "once", "always"):
            (home / folder).mkdir(parents=True)
        (home / "main").write_text(_MAIN.format(home=shlex.quote(str(home))))
        self.command = f"bash {shlex.quote(str(home / 'main'))}"
        self.always("story", 'echo "$RALPH_STORY_ID" >> "$RALPH_STORY_ID.txt"', says(outcome="done"))
        self.always("plan", plans("First", "Second"))
        self.always("split", plans("First half", "Second half"))
        self.always("review", says(summary="It does what was asked.", unmet=[]))
        self.always("merge", "git diff --name-only --diff-filter=U | xargs -r sed -i '/^[<=>]\\{7\\}/d'")
        for step in ("repair", "feedback"):
            self.always(step, f"echo {step} >> {step}.txt", says(outcome="done"))

    def always(self, step, *lines):
        (self._home / "always" / step).write_text("\n".join(lines) + "\n")

    def once(self, step, *lines, story=""):
        """For the next such call only. The script has $PROMPT (a file) and $CALL (a number)."""
        self._queued += 1
        (self._home / "once" / f"{self._queued:04}.{step}.{story}").write_text("\n".join(lines) + "\n")

    def _recorded(self, name):
        return [(call / name).read_text() for call in sorted((self._home / "calls").iterdir())]

    @property
    def calls(self):
        """Such as ["story US-001", "review"]."""
        return [step.strip() for step in self._recorded("step")]

    @property
    def prompts(self):
        return self._recorded("prompt")

    @property
    def environments(self):
        return self._recorded("env")
