"""A migration of 200 files with `ralph run`, by an agent that cannot do three of them."""

import json

from bench.commands import commit_all
from bench.meter import RALPH, timed

FILES, BAD, WIDTH, TARGET = 200, ("m017.py", "m101.py", "m188.py"), 3, 0.5
START_SECONDS, FILE_SECONDS = 5, 0.5
AGENT = """
cat > "$prompt"; wc -c < "$prompt" >> "$calls"; sleep $start
if [ "$RALPH_STEP" = review ]; then echo '{"unmet": []}'; exit; fi
for file in $(sed -n '/^## Your batch/,/^Earlier/p' "$prompt" | grep '^src/'); do
  sleep $each
  [[ $bad = *${file#src/}* ]] || sed -i s/old_log/log/ $file
done
"""


def measure(folder):
    timed([*RALPH, "run", "--help"])
    (serial, serial_sizes), (parallel, sizes) = (_run(folder / f"width-{width}", width) for width in (1, WIDTH))
    ratio = f"{parallel / serial:.2f} times; target {TARGET}"
    yield f"{FILES} files, {len(BAD)} left, width {WIDTH}", f"{parallel:.0f} s ({ratio})", f"{serial:.0f} s, width 1"
    yield "Agent calls in that run", len(sizes), f"{len(serial_sizes)}, width 1"
    yield "Bytes in each prompt before the review, width 1", " ".join(serial_sizes[:-1]), ""


def _run(folder, width):
    """Return the seconds that the whole command takes, and the size of each prompt."""
    path, calls = folder / "repository", folder / "calls"
    for name in (".ralph", "src"):
        (path / name).mkdir(parents=True)
    for number in range(FILES):
        (path / f"src/m{number:03}.py").write_text(f"old_log({number})\n")
    (path / "PRD.md").write_text("Replace `old_log` by `log`.\n\nRemaining: `grep -rlw old_log src | sort`\n")
    files = f'calls="{calls}" prompt="{folder}/prompt-$RALPH_STORY_ID"'
    agent = f"{files} start={START_SECONDS} each={FILE_SECONDS} bad={','.join(BAD)}\n{AGENT}"
    keys = f"confine = false\nparallel_stories = {width}\nagent_command = {json.dumps(agent)}\n"
    (path / ".ralph/config.toml").write_text(f'{keys}[quality_gates]\ntest = "true"\n')
    commit_all(path)
    # It exits 1, because the goal is not met.
    seconds = timed(["bash", "-c", '"$@" > "$0"; [ $? = 1 ]', folder / "log", *RALPH, "run"], cwd=path).seconds
    assert sorted(file.name for file in path.glob("src/*") if "old_log" in file.read_text()) == list(BAD)
    assert f"Left to do: {', '.join(f'`src/{name}`' for name in BAD)}." in (folder / "log").read_text()
    return seconds, calls.read_text().split()
