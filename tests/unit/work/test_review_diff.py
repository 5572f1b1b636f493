"""A diff that is too large for the prompt reaches the review in parts."""

import re

import pytest

from ralph_bot.attempt.propose.review_diff import MAX_DIFF, PART_LENGTH
from tests.rig.agent import says

pytestmark = pytest.mark.slow

FILES = 'mkdir src; for n in $(seq 100 299); do seq -f "line_$n = %060g" 40 > src/m$n.py; done'
PARTS = """cat > "$OUTSIDE/prompt"; parts=$(grep -o '/[^ ]*ralph-diff-[^ ,]*' "$OUTSIDE/prompt")"""


def review(bench, change, *agent):
    base = bench.commit({"README.md": "A project.\n"})
    bench.commit({}, change)
    result = bench.attempt(PARTS, *agent, step="review", ticket={"merge_base": base})
    return result, (bench.outside / "prompt").read_text()


def reads(pattern):
    return (
        f'cat "$parts"/{pattern} > "$OUTSIDE/read"',
        r"""codes=$(sed -n 's/^End.*code: \(.*\)/"\1"/p' "$OUTSIDE/read" | paste -sd,)""",
        r"""echo "{\"unmet\": [], \"read\": [$codes]}" """,
    )


def test_one_call_can_read_every_line_of_200_files(bench):
    result, prompt = review(bench, FILES, *reads("*"))

    lines = re.findall(r"(?m)^\+line_\d+ = \d{60}$", prompt + (bench.outside / "read").read_text())
    assert len(lines) == len(set(lines)) == 200 * 40
    assert len(prompt) < MAX_DIFF + 10_000
    assert result.verdict and result.not_shown == []


def test_the_files_of_a_part_whose_code_is_missing_count_as_not_read(bench):
    result, prompt = review(bench, FILES, *reads("part-[!2]*"))

    seen = prompt + (bench.outside / "read").read_text()
    missed = [f"src/m{n}.py (not read)" for n in range(100, 300) if f"line_{n}" not in seen]
    assert result.not_shown == missed != []


def test_a_file_and_a_line_that_are_longer_than_a_part_are_divided(bench):
    change = "seq -f 'wide %0200g' 1500 > big.py; head -c 60000 /dev/zero | tr '\\0' @ >> big.py"
    result, _ = review(bench, change, 'cp -r "$parts" "$OUTSIDE/parts"', says(unmet=[], read=["1", "part-2.txt"]))

    parts = [file.read_text() for file in (bench.outside / "parts").iterdir()]
    assert max(map(len, parts)) < PART_LENGTH + 100
    assert len(re.findall(r"(?m)^\+wide \d{200}$", "".join(parts))) == 1500
    assert sum(map(len, re.findall("@{3,}", "".join(parts)))) == 60_000
    assert result.not_shown == ["big.py (not read)"]


def test_a_small_diff_has_no_parts(bench):
    result, prompt = review(bench, "echo 'small = 1' > z.py", says(unmet=[]))

    assert "+small = 1" in prompt and "part-N" not in prompt and result.not_shown == []
