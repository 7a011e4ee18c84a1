"""False alarms and delays of the daily watch: `python -m tests.benchmarks.early_warning`."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, signal

from scoring.bands.tally.hits import band_position
from scoring.watch.sequential import NO_WARNING, Days, sequential_test
from tests.benchmarks.evidence import errors

MONTH, STORED_MONTHS, BREAK_DAY = 30, 3, 6
START = STORED_MONTHS * MONTH
BREAK = START + BREAK_DAY - 1


class Case(NamedTuple):
    periods: int  # a month's worth: 4 is weekly, 30 daily, 720 hourly
    series: int
    autocorrelation: float
    shared: float = 0
    tails: str = ""

    def __str__(self):
        plain = f"{self.periods} × {self.series}, {self.autocorrelation:g}, {self.shared or '–'}"
        return f"{plain}, {self.tails}" if self.tails else plain


CASES = [
    Case(30, 1, 0),
    Case(30, 1, 0.6),
    Case(720, 1, 0.8),
    Case(720, 1, 0.95),
    Case(30, 20, 0.6, 0.5),
    Case(30, 1, 0, tails="heavy tails"),
    Case(30, 1, 0.6, tails="heavy tails"),
    Case(720, 1, 0.8, tails="heavy tails"),
    Case(720, 1, 0.95, tails="heavy tails"),
    Case(720, 1, 0.8, tails="stormy days"),
    Case(4, 1, 0),
    Case(4, 1, 0.6),
    Case(4, 20, 0.6, 0.5),
]


class Errors:
    """Agents' errors, as agents × days that have periods × series × periods of the day."""

    def __init__(self, case, agents, seed, months=STORED_MONTHS + 1):
        random, per_day = np.random.default_rng(seed), max(case.periods // MONTH, 1)
        self.length = months * MONTH
        self.days = np.arange(0, self.length, 7 if case.periods == 4 else 1)

        def draw(series):
            shape = (agents, series, len(self.days) * per_day)
            if case.tails == "heavy tails":
                return signal.lfilter([1], [1, -case.autocorrelation], random.standard_t(3, shape))
            return errors(random, shape, case.autocorrelation)

        values = np.sqrt(1 - case.shared) * draw(case.series)
        if case.shared:
            values += np.sqrt(case.shared) * draw(1)
        self.values = values.reshape(agents, case.series, -1, per_day).swapaxes(1, 2).astype(np.float32)
        if case.tails == "stormy days":
            self.values *= np.exp(0.4 * errors(random, self.values.shape[:2], 0.7))[..., None, None]
        self.sample = random.choice(self.values.ravel(), 400_000)

    def half_width(self, coverage_pct):
        return np.quantile(np.abs(self.sample), coverage_pct / 100)

    def broken(self, coverage_pct, how, until=np.inf):
        """The errors when a 90% band covers only so much, because they grow or because demand shifts."""
        values, half = self.values.copy(), self.half_width(90)
        during = (self.days >= BREAK) & (self.days < until)
        if how == "grow":
            values[:, during] *= half / self.half_width(coverage_pct)
        else:
            short = lambda shift: 100 * np.mean(np.abs(self.sample + shift) <= half) - coverage_pct  # noqa: E731
            values[:, during] += optimize.brentq(short, 0, 10 * half, xtol=1e-3)
        return values

    def test(self, values, target_pct=90, chances=1, upper_bound=False, first_day=0):
        """For each agent and day from `START`, whether a warning stands."""
        half = np.float32(self.half_width(target_pct))
        low, high = -half, half
        if upper_bound:
            values, low = values + 10 * half, np.float32(-np.inf)
            high = np.quantile(self.sample, target_pct / 100) + 10 * half
        sums = np.zeros((4, len(values), self.length))
        sums[0][:, self.days] = values[0, 0].size
        for place, each in enumerate([values > high, values < low, band_position(low, high, values)], 1):
            sums[place][:, self.days] = each.sum(axis=(2, 3))
        sums[..., :first_day] = 0
        each = np.ones(len(values))
        below_pct = 0 if upper_bound else (100 - target_pct) / 2
        starts = range(0, self.length, MONTH)
        course = sequential_test(Days(*sums), starts, target_pct * each, below_pct * each, 5, chances * each)
        return course.since[:, START:] != NO_WARNING, course.evidence[:, START:] == 1


def warned(drawn, **how):
    """Whether each honest agent has a `warned_on` in the month after the stored ones."""
    return drawn.test(drawn.values, **how)[1][:, :MONTH].any(axis=1)


def median_days(flags):
    """The day of the first flag, counted from 1."""
    days = np.quantile(np.where(flags.any(axis=1), flags.argmax(axis=1) + 1, np.inf), 0.5, method="higher")
    return f"{days:.0f}" if np.isfinite(days) else f"over {flags.shape[1]}"


def days_to_warn(drawn, coverage_pct, how):
    return median_days(drawn.test(drawn.broken(coverage_pct, how))[0][:, BREAK - START :])


def main_row(case, agents):
    drawn = Errors(case, agents, seed=1, months=STORED_MONTHS + (3 if case.periods == 4 else 1))
    delays = [days_to_warn(drawn, coverage, how) for how in ("grow", "shift") for coverage in (50, 10)]
    return [f"{warned(drawn).mean():.1%}", *delays]


def other_row(case, agents):
    drawn = Errors(case, agents, seed=2)
    levels = [warned(drawn, target_pct=level, chances=4) for level in (50, 80, 90, 95)]
    # The worst case for an agent with many scopes is that their errors are unrelated.
    scopes = 1 - (1 - warned(drawn, chances=12).mean()) ** 12
    shares = [
        np.any(levels, axis=0).mean(),
        scopes,
        warned(drawn, upper_bound=True).mean(),
        warned(drawn, first_day=START).mean(),
    ]
    mended = BREAK + 7
    stands = drawn.test(drawn.broken(10, "grow", until=mended))[0][:, mended - START - 1 :]
    recovery = median_days(~stands[stands[:, 0], 1:]) if stands[:, 0].any() else "–"
    return [*(f"{share:.1%}" for share in shares), recovery]


def print_table(headings, row, agents):
    print(f"| periods × series, autocorrelation, shared part | {' | '.join(headings)} |")
    print("|---" * (len(headings) + 1) + "|")
    for case in CASES:
        # Sparse rows are cheap, and are the closest to the limit.
        count = agents * (5 if case.periods * case.series <= MONTH else 1)
        print(f"| {case} | {' | '.join(row(case, count))} |", flush=True)
    print()


def main(agents=3000):
    print(
        f"At least {agents} months a row; 90% promised; three stored months; a break on the {BREAK_DAY}th.\n"
    )
    delays = ["days to warn: errors grow, to 50%", "to 10%", "demand shifts, to 50%", "to 10%"]
    print_table(["honest months with a warning", *delays], main_row, agents)
    others = ["honest: four levels", "twelve scopes", "an upper bound", "no stored month", "days to resolve"]
    print_table(others, other_row, agents)


if __name__ == "__main__":
    main()
