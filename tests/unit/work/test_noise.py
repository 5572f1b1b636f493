"""The rule that decides whether a noisy figure has improved, on seeded samples."""

import random

import pytest

from ralph_bot.attempt.verify.noise import is_gain


def kept(attempts, gain, noise=0.03, digits=6, spikes=0):
    def attempt(seed):
        chance = random.Random(seed)

        def runs_of(mean):
            return lambda: round(chance.gauss(mean, noise * mean) * (2 if chance.random() < spikes else 1), digits)

        first = {runs_of(30)() for _ in range(3)}
        return is_gain(runs_of(30), runs_of(30 * (1 - gain)), min(first), is_exact=len(first) == 1)

    return sum(map(attempt, range(attempts)))


@pytest.mark.parametrize("options", [{}, {"digits": 0}, {"spikes": 0.05}], ids=["plain", "coarse timer", "spikes"])
def test_with_3_percent_noise_no_change_is_dropped_and_a_gain_of_a_fifth_is_kept(options):
    assert kept(50, gain=0, **options) <= 1 and kept(1000, gain=0, **options) <= 20
    assert kept(10, gain=0.2, **options) >= 9 and kept(1000, gain=0.2, **options) >= 900


def test_a_small_gain_counts_where_the_noise_is_smaller_still():
    assert kept(100, gain=0.02, noise=0.001) == 100


def test_an_exact_figure_takes_three_runs_for_a_gain_and_two_for_none():
    for new, verdict, count in ((9, True, 3), (10, False, 2)):
        runs = []
        assert is_gain(lambda: runs.append(1) or 10, lambda: runs.append(1) or new, 10, is_exact=True) is verdict  # noqa: B023
        assert len(runs) == count
