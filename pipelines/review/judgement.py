"""Judges a month: its figures in, and the tables that say how each agent stands in each scope out."""

from collections.abc import Sequence

import pandas as pd

from pipelines.common.months import add_months
from pipelines.review.figures.gaps import gaps_in, judge_gaps, typed_gaps
from pipelines.review.figures.owners import Owners
from pipelines.review.figures.results import VERDICTS, Judgement, Result, RowCount, Status, typed
from pipelines.review.figures.rows import Rows
from pipelines.review.figures.series import without_dead_meters
from pipelines.review.figures.tables import Key, Read, by_key, grouped, reader, row_numbers
from pipelines.settings.model import Settings
from scoring.bands.gaps import PRESENCE_MONTHS, find_gaps, unscored_series
from scoring.bands.hot_spots import telling_hot_spots
from scoring.bands.severity import dead_meters, monthly_share, probabilities_severity
from scoring.schema.columns import JUDGEMENT_TABLES, SCOPE
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, in_scope
from scoring.schema.tables import Tables, conform, stack

# How long an agent is missed for. More than one month, since that one may have been a backfill.
MONTHS_EXPECTED = 3
_JUDGED_BY = ["month", *SCOPE, "agent", "periods", "verdict", "findings", "severity", "top_exceeded"]
_JUDGED_BY += ["evidence", "window_evidence"]


def judge_month(month: str, read: Read, rules: Rules, settings: Settings) -> Tables:
    """Make the `JUDGEMENT_TABLES`. `read` gives the month's results, trends and gaps in every scope."""
    owners, feeds, slices = Owners(settings, read("labels", 2)), read("presence"), read("slices")
    presence, gaps = feeds[feeds["feed"] == "bands"], read("gaps")
    if len(unscored := unscored_series(presence, in_scope(slices), rules, settings.timezone)):
        gaps = pd.concat([conform("gaps", gaps), unscored])
        gaps = gaps[(gaps["kind"] != "unscored") | ~gaps.duplicated(["agent", "series"])]
    gaps = judge_gaps(gaps, presence, owners)
    dead = conform("dead_meters", dead_meters(read("scorecards"), read))
    slices = without_dead_meters(slices, dead)
    with_failing_series = row_numbers(slices[slices["clear_failure"].fillna(False)])
    with_hot_spots = row_numbers(telling_hot_spots(slices, rules))
    gaps_of = grouped(typed_gaps(gaps, settings.timezone), lambda gap: gap.agent)
    counts, limit_pct = by_key(typed(RowCount, read("rows"))), settings.alerts.max_unscorable_pct
    tables = read("scorecards", MONTHS_EXPECTED + 1), _graded(month, read, settings), read("trends")
    cards, stated, trends = (by_key(typed(Result, rows, _JUDGED_BY)) for rows in tables)

    def judge(key: Key) -> Judgement:
        scope, agent = key
        levels, probabilities = ([one for one in rows[key] if one.month == month] for rows in (cards, stated))
        verdicts = [one.status for one in (*levels, *probabilities)]
        rows, own_gaps = Rows(counts[key]), gaps_in(scope, gaps_of[agent], owners)
        severity = _worst_severity([*trends[key], *probabilities])
        # Among many groups some fall short by chance every month, so a group needs strong evidence.
        evidence = [one.evidence for one in levels if one.is_broken]
        evidence += [one.window_evidence for one in trends[key] if one.is_broken]
        is_sure = not scope.group or severity == "critical" or "strong" in evidence
        is_doubtful = key in with_failing_series or any(level.findings for level in levels)
        is_doubtful |= any(trend.top_exceeded for trend in trends[key])
        is_blind = rows.lost_over(limit_pct) or rows.mismatched or any(gap.is_data_fault for gap in own_gaps)
        is_excluded = any(gap.kind == "excluded" for gap in own_gaps)
        is_lead = bool(scope.lead and not scope.group and levels)
        statuses = list(verdicts)
        if not verdicts or any(gap.is_stop for gap in own_gaps):
            statuses.append(Status.STOPPED)
        if is_doubtful or is_blind or key in with_hot_spots:
            statuses.append(Status.LOOK)
        return Judgement(
            **scope._asdict(),
            month=month,
            agent=agent,
            status=min(statuses).style,
            severity=severity,
            probabilities_severity=_worst_severity(probabilities),
            counts_as_broken=Status.OVERCONFIDENT in verdicts and is_sure,
            is_doubtful=is_doubtful,
            is_lost_lead=is_lead and _has_halved(month, cards[key], cards[MAIN, agent]),
            lost_too_many=rows.lost_over(limit_pct),
            max_unscorable_pct=limit_pct,
            last_bands=None if levels or is_excluded else _last_month(cards[key]),
            last_probabilities=None if probabilities else _last_month(stated[key]),
        )

    # Each agent is judged in each scope where it has a result, or is still expected to.
    judged = {key: judge(key) for key in list({**cards, **stated})}
    for (scope, agent), other in judged.items():
        if scope != MAIN and (whole := judged.get((MAIN, agent))):
            _hold_against(whole, other)
    agents = conform("judged_agents", pd.DataFrame(map(vars, judged.values())))
    return {"judged_agents": agents, "judged_gaps": gaps, "dead_meters": dead}


def judge_in_memory(tables: Tables, months: Sequence[str], rules: Rules, settings: Settings) -> Tables:
    """Judge months that were scored from files, as publishing them would."""
    judged = []
    for month in months:
        presence = reader(tables, month)("presence", PRESENCE_MONTHS)
        gaps = {} if "gaps" in tables else {"gaps": find_gaps(presence, month, settings.timezone, rules)}
        judged.append(judge_month(month, reader(tables | gaps, month), rules, settings))
    return {name: stack(name, [one[name] for one in judged]) for name in JUDGEMENT_TABLES}


def _graded(month: str, read: Read, settings: Settings) -> pd.DataFrame:
    """The recent months' probabilities, with a severity."""
    if (recent := read("probabilities", MONTHS_EXPECTED + 1)).empty:
        return recent
    share = monthly_share(settings.alerts.false_pages_per_year, read("scorecards"), read("probabilities"))
    return recent.assign(severity=probabilities_severity(recent, month, share))


def _hold_against(whole: Judgement, other: Judgement) -> None:
    """An agent's main scope also answers for what is wrong in another."""
    whole.is_doubtful |= other.is_doubtful and not other.group
    applies = {Status.OVERCONFIDENT: other.counts_as_broken, Status.STOPPED: other.is_lost_lead}
    applies[Status.LOOK] = whole.is_doubtful
    whole.status = min([VERDICTS[whole.status], *filter(applies.get, applies)]).style


def _worst_severity(results: Sequence[Result]) -> str | None:
    found = {result.severity for result in results}
    return next((grade for grade in ("critical", "warning") if grade in found), None)


def _last_month(results: Sequence[Result]) -> str | None:
    return max((result.month for result in results), default=None)


def _has_halved(month: str, at_lead: Sequence[Result], at_shortest: Sequence[Result]) -> bool:
    """Whether a lead has under half of last month's bands, and the shortest lead has not shrunk alike."""

    def growth(cards: Sequence[Result]) -> float:
        now = max((card.periods for card in cards if card.month == month), default=0)
        before = max((card.periods for card in cards if card.month == add_months(month, -1)), default=0)
        return now / before if before else 1

    return 2 * growth(at_lead) < min(growth(at_shortest), 1)
