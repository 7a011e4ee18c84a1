import numpy as np
import pytest

from scoring.bands.tally.hits import band_position
from scoring.watch.sequential import NO_WARNING, Days, allowed_miss_share, sequential_test
from tests.benchmarks.early_warning import Case, Errors, days_to_warn, warned

# Three months of one period a day, with a miss on every tenth day and errors that say nothing of the next.
USUAL = ".........^" * 9


def course(marks, periods=1, chances=1):
    """A mark per day: ^ all above the band, v all below, . all covered, and a space for no periods."""
    days = np.array([list(marks)])
    above, below = (periods * (days == mark) * 1.0 for mark in "^v")
    position = above - below + (days == ".") * periods * 0.5 * (-1) ** np.arange(len(marks))
    sums = Days(periods * (days != " ") * 1.0, above, below, position)
    one = np.ones(1)
    found = sequential_test(sums, range(0, len(marks), 30), 90 * one, 5 * one, 5, chances * one)
    return found.evidence[0], found.since[0]


def first_warning(marks, **how):
    return np.flatnonzero(course(marks, **how)[1] != NO_WARNING)[0]


def test_a_miss_and_a_hit_move_the_sum_by_their_log_likelihood_ratios():
    # Odds of 15:85 times e² are 56.6%: ln(0.566 / 0.15) = 1.328 and ln(0.434 / 0.85) = −0.672.
    evidence, _ = course(".^v.")
    assert evidence * 5.05 == pytest.approx([0, 1.328, 2.656, 1.984], abs=0.001)


def test_four_misses_warn_and_the_break_is_dated_to_the_first():
    _, since = course(USUAL + ".....^^^^")
    assert since[-2:].tolist() == [NO_WARNING, 95]


def test_without_history_a_run_on_one_side_counts_for_less_than_misses_on_both():
    assert first_warning("^v" * 10) == 3
    assert first_warning("^" * 20) > 8


def test_the_sum_carries_over_the_edge_of_a_month():
    assert first_warning(USUAL + "." * 28 + "^^" + "^^^^") == 121


def test_days_without_periods_neither_add_nor_clear_evidence():
    evidence, since = course(USUAL + "....^v^v" + " " * 20)
    assert (evidence[-1], since[-1]) == (1, 94)


def test_one_day_alone_never_warns_however_many_periods_it_has():
    usual = "." * 90
    assert course(usual + "^.", periods=1000)[0].max() == 0.6
    assert first_warning(usual + "^^", periods=1000) == 91


def test_a_warning_outlasts_a_good_day_and_ends_after_a_run_of_them():
    # From the threshold of 5.05, it takes eight hits at 0.672 each.
    _, since = course(USUAL + "....^v^v.^" + "." * 8)
    assert since[97:].tolist() == [94] * 10 + [NO_WARNING]


def test_a_long_break_is_not_learnt_as_usual_clustering():
    mended = USUAL + "." * 10 + "^" * 35 + "." * 15
    assert (course(mended)[1][103:135] == 100).all()
    assert course(mended + "^^^^")[1][-1] == 150


def test_more_chances_need_more_misses():
    # 5.05 + 1.5 ln 12 = 8.78, which is 6.6 misses.
    assert first_warning("^v" * 10, chances=12) == 6


def test_a_later_day_changes_nothing_about_an_earlier_one():
    marks = USUAL + "..^^.^^^^..v......^.........^^^^^^...."
    whole = course(marks)
    for length in (95, 99, 120, 123):
        for part, full in zip(course(marks[:length]), whole, strict=True):
            assert part.tolist() == full[:length].tolist()


def test_positions_are_bounded_whatever_the_band():
    low = np.array([10, 10, 10, 5, 5, -np.inf, -np.inf, 0])
    high = np.array([20, 20, 20, 5, 5, 100, 0, np.inf])
    actual = np.array([17.5, 1e9, 9, 5, 6, 25, 3, 4])
    assert band_position(low, high, actual).tolist() == [0.5, 1, -1, 0, 1, -0.5, 1, 0]


@pytest.mark.parametrize(
    ("target", "tolerance", "allowed"),
    [(90, 5, 0.15), (90, 10, 0.2), (90, 0, 0.15), (99, 0, 0.015), (100, 0, 0.001)],
)
def test_the_allowed_share_of_misses(target, tolerance, allowed):
    assert allowed_miss_share(np.array([target]), tolerance) == pytest.approx([allowed])


@pytest.mark.parametrize(
    ("case", "agents", "most_days"),
    [
        (Case(30, 1, 0), 2000, 4),
        (Case(30, 1, 0.6), 3000, 7),
        (Case(720, 1, 0.8, tails="heavy tails"), 300, 2),
    ],
)
def test_honest_agents_are_rarely_warned_and_broken_ones_soon(case, agents, most_days):
    drawn = Errors(case, agents, seed=7)
    assert warned(drawn).mean() <= 0.015
    assert int(days_to_warn(drawn, 10, "grow")) <= most_days
