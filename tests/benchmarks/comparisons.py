"""How often `compare` decides, in simulated quarters: `python -m tests.benchmarks.comparisons`."""

import numpy as np

from scoring.formulas.loss_ratio import ratio_margins
from tests.benchmarks.corrections import HALF_WIDTH
from tests.benchmarks.evidence import errors

# Periods in a quarter, and the autocorrelation of the errors.
CASES = [(13, 0.6), (90, 0), (90, 0.6), (90, 0.9), (2160, 0.95), (2160, 0.99)]


def decided(random, periods, autocorrelation, noise_of_b=1, half_width=HALF_WIDTH, quarters=2000):
    """The share of quarters with an outcome, for 90% bands on one series. B's errors and bands are
    `noise_of_b` times A's.
    """
    outside = np.maximum(np.abs(errors(random, (2 * quarters, periods), autocorrelation)) - half_width, 0)
    losses = (2 * half_width + 20 * outside).reshape(quarters, 2, periods) * [[1], [noise_of_b]]
    sums = losses.sum(axis=2)
    margins = np.array([ratio_margins(*quarter)[0, 1] for quarter in zip(losses, sums, strict=True)])
    return np.mean(sums.max(axis=1) / sums.min(axis=1) > margins)


def main():
    print("| periods, autocorrelation | equal and honest | equal, half as wide | B errs 1.5 times as much |")
    print("|---|---|---|---|")
    random = np.random.default_rng(0)
    for case in CASES:
        shares = [
            decided(random, *case, **how) for how in ({}, {"half_width": HALF_WIDTH / 2}, {"noise_of_b": 1.5})
        ]
        print(
            f"| {case[0]}, {case[1]} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True
        )


if __name__ == "__main__":
    main()
