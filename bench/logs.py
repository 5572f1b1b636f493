"""`ralph logs` on a very large transcript."""

from statistics import median

from bench.commands import ralph_loop, repository
from bench.meter import RALPH, timed

SIZE = 100_000_000
LINES = "12m07s   | > Bash pytest -q tests/test_ordinal.py\n12m09s   | The suffix is wrong for -1 → I will fix that.\n"


def measure(folder):
    path = repository(folder, 1)
    ralph_loop(path, 1, "echo done > S0.txt")
    (file,) = (path / ".git/ralph/transcripts").iterdir()
    small = [timed([*RALPH, "logs"], cwd=path) for _ in range(4)][1:]
    # Ralph itself stops recording at a fifth of this size.
    file.write_text(LINES * (SIZE // len(LINES)))
    with (folder / "printed").open("wb") as output:
        timed([*RALPH, "logs"], cwd=path, output=output)
    assert (folder / "printed").stat().st_size > SIZE
    large = [timed([*RALPH, "logs"], cwd=path) for _ in range(3)]
    yield "`ralph logs`, printing all of a 100 MB transcript", _figures(large), f"{_figures(small)}, a short one"


def _figures(readings):
    return f"{median(each.seconds for each in readings):.1f} s, {max(each.megabytes for each in readings):.0f} MB"
