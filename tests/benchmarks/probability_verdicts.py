"""Each verdict's rate on simulated agents: python -m tests.benchmarks.probability_verdicts [AGENT]"""

import sys
from collections import Counter

import numpy as np
from scipy.special import expit, logit

from scoring.probabilities.verdict import judge

# The true chances of a month's events.
WORLDS = {
    "uniform": lambda rng, n: rng.uniform(0.02, 0.98, n),
    "close calls": lambda rng, n: expit(rng.normal(0.3, 0.6, n)),
    "rare": lambda rng, n: expit(rng.normal(-3, 1, n)),
    "near-certain": lambda rng, n: rng.beta(0.3, 0.3, n),
    "constant": lambda rng, n: np.full(n, 0.9),
}
# What an agent states, given the true chance.
AGENTS = {
    "honest": lambda chance: chance,
    "percents": lambda chance: chance.round(2),
    "tenths": lambda chance: chance.round(1),
    "doubled": lambda chance: expit(2 * logit(chance)),
    "doubled tenths": lambda chance: expit(2 * logit(chance)).round(1),
    "0 or 1": lambda chance: chance.round(),
    "halved": lambda chance: expit(logit(chance) / 2),
    "shifted": lambda chance: expit(logit(chance) + 0.7),
}


def verdict_rates(world, agent, events, months):
    """The share of months with each verdict, and under `critical` those that could page."""
    rng, seen = np.random.default_rng(events), Counter()
    for _ in range(months):
        chance = WORLDS[world](rng, events)
        verdict, evidence, *_ = judge(AGENTS[agent](chance), rng.random(events) < chance)
        seen[verdict] += 1
        seen["critical"] += (verdict, evidence) == ("overconfident", "strong")
    return Counter({name: count / months for name, count in seen.items()})


if __name__ == "__main__":
    shown = ["critical", "overconfident", "underconfident", "biased", "calibrated"]
    print(f"{'agent':15}{'world':13}events", *(f"{name:>14}" for name in shown))
    for agent in sys.argv[1:] or AGENTS:
        for world in WORLDS:
            for events in (30, 100, 720):
                rates = verdict_rates(world, agent, events, months=2000)
                print(f"{agent:15}{world:13}{events:6}", *(f"{rates[name]:14.1%}" for name in shown))
