"""Figures as they are shown, and the estimate of the time left."""

from math import nan

import pytest

from arena.store.manifest import Running
from arena.views.progress import Progress
from arena.views.wording import listing, number, reward


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0.0123456, "0.0123"),
        (-9.996, "-10.0"),
        (12345.6, "12,346"),
        (999_999, "1.00e6"),
        (-2.5e-9, "-2.50e-9"),
        (nan, ""),
    ],
)
def test_numbers(value, shown):
    assert number(value) == shown


@pytest.mark.parametrize(
    ("value", "width", "shown"),
    [
        (0.5234, 0.99, "0.5234"),
        (-1e-17, 2, "0.0000"),
        (5.234e8, 1e9, "0.5234e9"),
        (5.234e-10, 1e-9, "0.5234e-9"),
        (1e9 + 0.5234, 1, "1,000,000,000.5234"),
        (7, 0, "7.00"),
    ],
)
def test_rewards_are_shown_to_a_ten_thousandth_of_their_range(value, width, shown):
    assert reward(value, width) == shown


def test_listings():
    assert listing(["q, greedy", "b", "c"]) == "q, greedy; b and c"
    assert listing("abcdefgh") == "a, b, c, d, e and 3 more"


def test_time_left_counts_matches_in_play_but_not_reuse_or_compiling():
    progress = Progress(total=100, horizon=1000, now=0)
    progress.reused = 90
    progress.update([], 30, compiling=True)
    progress.update([Running(None, 100, 0, 0)], 40, compiling=False)
    assert progress.seconds_left is None
    progress.played = 1
    progress.update([Running(None, 100, 0, 0)], 50, compiling=False)
    assert str(progress) == "91/100 matches (90 reused) · 0:50 · 1:29 left"
