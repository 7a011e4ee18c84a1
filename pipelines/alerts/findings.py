"""Reads a scored month for what is wrong, what is fine and what cannot be told."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from pipelines.alerts.lifecycle import Review
from pipelines.alerts.overconfidence import NAME_LIMIT, PROBABILITIES, forecast_name, overconfident_agents
from pipelines.common.finding import Finding, Subject
from pipelines.common.months import add_months, month_range
from pipelines.common.wording import one_line
from pipelines.results.alert_records import Alert
from pipelines.results.store import ResultsStore
from pipelines.review.quality import quality_problem, rows_scored
from pipelines.settings.alerts import AlertSettings
from scoring.schema.sources import BANDS
from scoring.schema.tables import NO_AGENT, Tables

_SOURCES = {"forecast_bands": "bands", "forecast_probabilities": PROBABILITIES}
# More than one, so that an agent that stopped in a month that did not notify is still reported.
_MONTHS_EXPECTED = 3


def recent_months(month: str) -> list[str]:
    """The month, and those before it whose agents it is expected to have."""
    return month_range(add_months(month, -_MONTHS_EXPECTED), month)


def read_month(store: ResultsStore, month: str) -> Tables:
    """What `review_month` needs: the month's tables, with `rows` for all of `recent_months`."""
    tables = {name: store.read(name, [month]) for name in ("scorecards", "trends", "slices", "probabilities")}
    return tables | {"rows": store.read("rows", recent_months(month))}


def review_month(month: str, tables: Tables, alerts: Sequence[Alert], settings: AlertSettings) -> Review:
    """`alerts` are those of the recent months, so that an agent's stop is told once."""
    rows = tables["rows"][tables["rows"]["month"] == month]
    findings = overconfident_agents(month, tables)
    healthy: set[Subject] = set()
    undecided: dict[Subject, set[str]] = defaultdict(set)

    verdicts = [
        *(
            (c.agent, forecast_name(c.target_pct, c.below_pct), c.verdict)
            for c in tables["scorecards"].itertuples()
        ),
        *((p.agent, PROBABILITIES, p.verdict) for p in tables["probabilities"].itertuples()),
    ]
    present: dict[str | None, set[str]] = defaultdict(set)
    for agent, forecast, verdict in verdicts:
        present[agent].add(forecast)
        if verdict == "insufficient_data":
            undecided["overconfident", agent].add(forecast)
        else:
            healthy.add(("overconfident", agent))
    with_valid_bands = _agents_with_valid_bands(rows)
    for alert in alerts:
        if alert.kind == "overconfident" and alert.state == "open" and alert.month < month:
            missing = {figures["forecast"] for figures in alert.figures} - present[alert.agent]
            # A level that gave way to other valid ones has not gone missing.
            undecided[alert.subject] |= (
                missing & {PROBABILITIES} if alert.agent in with_valid_bands else missing
            )

    if problem := quality_problem(rows, settings):
        findings.append(_poor_data(month, problem, rows))
    else:
        healthy.add(("data_quality", None))

    # An empty month is one fault, not one for each agent.
    last_seen = _last_seen(tables["rows"]) if len(rows) else {}
    told = {
        alert.agent: alert.month
        for alert in sorted(alerts, key=lambda alert: alert.month)
        if alert.kind == "agent_stopped"
        and alert.month < month
        and alert.state in ("open", "superseded", "resolved")
    }
    for agent, seen in last_seen.items():
        undecided["agent_stopped", agent] = {name for name in _SOURCES.values() if seen.get(name) != month}
        if stopped := {name: last for name, last in seen.items() if told.get(agent, "") <= last < month}:
            findings.append(_stopped(month, agent, stopped))
        elif month in seen.values():
            healthy.add(("agent_stopped", agent))

    kinds = ("overconfident", "agent_stopped", "data_quality")
    return Review(month, findings, kinds, healthy, undecided, is_empty=rows.empty)


def _agents_with_valid_bands(rows: pd.DataFrame) -> set[str]:
    """Those that gave bands, none of them invalid."""
    bands = rows[rows["source"] == BANDS.name]
    return set(bands["agent"]) - set(bands.loc[bands["reason"] == "invalid", "agent"])


def _last_seen(rows: pd.DataFrame) -> dict[str, dict[str, str]]:
    """For each agent, the latest month with its bands and with its probabilities."""
    seen: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows[rows["agent"] != NO_AGENT].sort_values(["agent", "month"]).itertuples():
        seen[row.agent][_SOURCES[row.source]] = row.month
    return seen


def _stopped(month: str, agent: str, last_seen: dict[str, str]) -> Finding:
    what = " or ".join(sorted(last_seen))
    return Finding(
        month=month,
        kind="agent_stopped",
        agent=agent,
        severity="warning",
        summary=f"{one_line(agent, NAME_LIMIT)} stopped forecasting: no {what} for {month}",
        details=[
            f"Its last were for {max(last_seen.values())}.",
            "Check its job. If it was retired, close this with `bandwatch alerts resolve`.",
        ],
        figures=[{"forecast": name, "last_month": last} for name, last in sorted(last_seen.items())],
    )


def _poor_data(month: str, problem: str, rows: pd.DataFrame) -> Finding:
    scored = rows_scored(rows)
    return Finding(
        month=month,
        kind="data_quality",
        severity="warning" if scored else "critical",
        summary=f"Too many rows of {month} could not be scored"
        if scored
        else f"Nothing was scored for {month}",
        details=[one_line(problem, 1000), f"`bandwatch show rows --month {month}` has the counts by agent."],
    )
