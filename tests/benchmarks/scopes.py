"""Whether looking closer pages more often: `python -m tests.benchmarks.scopes`."""

import sys

import numpy as np
import pandas as pd
from scipy import stats

from scoring.api import score_sources
from scoring.schema.labels import Labels, listed_labels
from scoring.schema.rules import Rules
from tests.benchmarks.evidence import Case, errors, simulated_periods

# Each with its number of simulated months.
CASES = {Case(30, 25, 0): 600, Case(30, 25, 0.6, 0.5): 600, Case(720, 25, 0.95, 0.5): 100}
LEADS = ("7d", "14d", "28d")


def simulate(case, agents, seed, leads=(), groups=0, true_pct=90, dead=False, months=3):
    """The share of agents with each alert in the last month. Errors at different leads are independent."""
    random, periods = np.random.default_rng(seed), simulated_periods(case)[-months * case.periods :]
    names = [f"s{number}" for number in range(case.series)]
    keys = [[f"a{number}" for number in range(agents)], names, periods]
    rows = pd.MultiIndex.from_product(keys, names=["agent", "series", "period"]).to_frame(index=False)
    half, issues = stats.norm.ppf(0.5 + true_pct / 200), []
    for lead in ("1h", *leads):
        own, common = (
            errors(random, (agents, n, len(periods)), case.autocorrelation) for n in (case.series, 1)
        )
        centre = np.sqrt(1 - case.shared) * own + np.sqrt(case.shared) * common
        centre[:, 0] += 10 * half * dead
        band = {"low": centre.ravel() - half, "high": centre.ravel() + half, "target_pct": 90}
        issues.append(rows.assign(**band, issued_at=rows["period"] - pd.Timedelta(lead.replace("d", "D"))))
    teams = pd.DataFrame({"series": names, "team": np.arange(case.series) % max(groups, 1)})
    frames = {
        "forecast_bands": pd.concat(issues),
        "realised_demand": rows.query("agent == 'a0'").assign(actual=0.0),
    }
    rules = Rules(leads=leads, group_by=["team"] if groups else [])
    tables = score_sources(frames, "UTC", rules, Labels(listed=listed_labels(teams)), false_pages=agents)

    def flagged(name, condition):
        return set(tables[name].query(f"month == '2026-11' and {condition}")["agent"])

    critical = flagged("trends", "severity == 'critical'")
    hot = flagged("slices", "clear_failure" + (" and slice == 's0'" if dead else ""))
    return (
        pd.Series({"critical": len(critical), "hot_spot": len(hot), "either": len(critical | hot)}) / agents
    )


def shares(case, total, **options):
    rows = case.periods * case.series * (1 + len(options.get("leads", ()))) * options.get("months", 3)
    agents = min(max(2_000_000 // rows, 1), 50, total)
    return sum(simulate(case, agents, seed, **options) for seed in range(total // agents)) / (total // agents)


def main(*places):
    """`places` chooses among the cases."""
    print(
        "| periods × series, autocorrelation, shared part | months | honest, 3 leads × 5 groups: critical ",
        end="",
    )
    print("| or `hot_spot` | 500 honest series: `hot_spot` | one dead series: caught |\n" + "|---" * 6 + "|")
    for case, total in [list(CASES.items())[int(place)] for place in places] or CASES.items():
        scoped = shares(case, total, leads=LEADS, groups=5)
        many = shares(case._replace(series=500), total, months=1)
        dead = shares(case, total // 4, leads=LEADS, groups=5, dead=True, months=1)
        cells = [scoped["critical"], scoped["either"], many["hot_spot"], dead["hot_spot"]]
        name = f"{case.periods} × {case.series}, {case.autocorrelation:g}, {case.shared or '–'}"
        print(f"| {name} | {total} | {' | '.join(f'{share:.1%}' for share in cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
