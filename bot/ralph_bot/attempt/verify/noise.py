"""Decides from alternating runs whether a change has lowered a figure that may vary from run to run."""

from collections.abc import Callable
from statistics import median

RUNS = 5
# After this many runs of each, this many pairs of runs may be out of order. By chance that happens in 0.4% and 0.3%.
_ALLOWED_DISORDER = {RUNS: 0, 9: 10}
# A gain must be twice as large as the runs of one tree differ, or else this share of the figure.
_CERTAIN_SHARE = 0.1


def is_gain(run_old: Callable[[], float], run_new: Callable[[], float], known: float, is_exact: bool) -> bool:
    """With `is_exact`, every run of the old tree so far has given `known`. Three runs then decide, if they agree."""
    old, new = [run_old()], [run_new()]
    if is_exact and old == [known]:
        if new[0] >= known:
            return False
        if (new := [*new, run_new()])[0] == new[1]:
            return True
        old.append(run_old())
    for runs, allowed in _ALLOWED_DISORDER.items():
        while len(old) < runs:
            old.append(run_old())
            new.append(run_new())
        gain, spread = median(old) - median(new), max(max(each) - min(each) for each in (old, new))
        if gain <= 0 or gain < min(2 * spread, _CERTAIN_SHARE * abs(median(old))):
            return False
        if sum(one <= other for one in old for other in new) <= allowed:
            return True
    return False
