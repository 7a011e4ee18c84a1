"""Judges a month: its figures in, and the tables that say how each agent stands in each scope out."""

from collections.abc import Iterable, Sequence

import pandas as pd

from pipelines.common.months import add_months
from pipelines.review.figures.gaps import Gap, gaps_by_group, gaps_of, judge_gaps, typed_gaps
from pipelines.review.figures.owners import Owners
from pipelines.review.figures.results import BANDS, PROBABILITIES, Row, RowCount
from pipelines.review.figures.rows import Rows
from pipelines.review.figures.status import VERDICTS, Status
from pipelines.review.figures.tables import Key, Read, by_key, keys_of, reader
from pipelines.settings.model import Settings
from scoring.bands.gaps import PRESENCE_MONTHS, find_gaps, unscored_series
from scoring.bands.hot_spots import telling_hot_spots
from scoring.bands.severity import dead_meters, monthly_share, probabilities_severity
from scoring.schema.columns import AGENT_LEVEL, JUDGEMENT_TABLES, SCOPE
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN
from scoring.schema.selection import in_scope
from scoring.schema.tables import Tables, conform, stack

# How long an agent is missed for. More than one month, since that one may have been a backfill.
MONTHS_EXPECTED = 3
_JUDGED_BY = [
    "month",
    *SCOPE,
    "agent",
    "verdict",
    "evidence",
    "window_evidence",
    "findings",
    "periods",
    "severity",
    "top_exceeded",
]


class Judgement(Row):
    """A row of `judged_agents`. The defaults are for an agent that the month knows nothing of."""

    status = Status.STOPPED.style
    counts_as_broken = is_doubtful = is_lost_lead = lost_too_many = False
    severity: str | None = None
    probabilities_severity: str | None = None
    last_bands: str | None = None
    last_probabilities: str | None = None

    @property
    def stops(self) -> dict[str, str]:
        """What the agent no longer gives, with the last month in which it did."""
        lasts = {BANDS: self.last_bands, PROBABILITIES: self.last_probabilities}
        return {kind: last for kind, last in lasts.items() if last}


def judge_month(month: str, read: Read, rules: Rules, settings: Settings) -> Tables:
    """Make the `JUDGEMENT_TABLES`. `read` gives the month's results, trends and gaps in every scope."""
    owners, feeds, slices = Owners(settings, read("labels", 2)), read("presence"), read("slices")
    presence, gaps = feeds[feeds["feed"] == "bands"], read("gaps")
    if len(unscored := unscored_series(presence, in_scope(slices), rules, settings.timezone)):
        gaps = pd.concat([conform("gaps", gaps), unscored])
        gaps = gaps[(gaps["kind"] != "unscored") | ~gaps.duplicated(["agent", "series"])]
    gaps = judge_gaps(gaps, presence, owners)
    dead = conform("dead_meters", dead_meters(read("scorecards"), read))
    by_group = gaps_by_group(typed_gaps(gaps, settings.timezone), owners, rules.group_by)
    judged = _judge_agents(month, read, without_dead_meters(slices, dead), by_group, rules, settings)
    agents = [{**key.scope._asdict(), "agent": key.agent, **vars(one)} for key, one in judged.items()]
    table = conform("judged_agents", pd.DataFrame(agents).assign(month=month))
    return {"judged_agents": table, "judged_gaps": gaps, "dead_meters": dead}


def judge_in_memory(tables: Tables, months: Sequence[str], rules: Rules, settings: Settings) -> Tables:
    """Judge months that were scored from files, as publishing them would."""
    judged = []
    for month in months:
        presence = reader(tables, month)("presence", PRESENCE_MONTHS)
        gaps = {} if "gaps" in tables else {"gaps": find_gaps(presence, month, settings.timezone, rules)}
        judged.append(judge_month(month, reader(tables | gaps, month), rules, settings))
    return {name: stack(name, [one[name] for one in judged]) for name in JUDGEMENT_TABLES}


def without_dead_meters(slices: pd.DataFrame, dead: pd.DataFrame) -> pd.DataFrame:
    """The slices, in which a dead meter's series is no clear failure."""
    if dead.empty:
        return slices
    keys = dead[[*SCOPE, *AGENT_LEVEL]].assign(dimension="series", slice=dead["series"])
    is_dead = slices[list(keys)].merge(keys, "left", indicator=True)["_merge"] == "both"
    return slices.assign(clear_failure=slices["clear_failure"].mask(is_dead.to_numpy(), False))


def _judge_agents(
    month: str, read: Read, slices: pd.DataFrame, gaps: dict[Key, list[Gap]], rules: Rules, settings: Settings
) -> dict[Key, Judgement]:
    """Judge each agent in each scope where it has a result, or is still expected to."""
    recent_cards, recent_stated = (
        read(name, MONTHS_EXPECTED + 1) for name in ("scorecards", "probabilities")
    )
    share = monthly_share(settings.alerts.false_pages_per_year, read("scorecards"), read("probabilities"))
    graded = recent_stated.assign(severity=probabilities_severity(recent_stated, month, share))
    cards, stated, trends = (
        by_key(Row, rows.filter(_JUDGED_BY)) for rows in (recent_cards, graded, read("trends"))
    )
    counts, limit_pct = by_key(RowCount, read("rows")), settings.alerts.max_unscorable_pct
    with_failing_series = set(keys_of(slices[slices["clear_failure"].fillna(False)]))
    with_hot_spots = set(keys_of(telling_hot_spots(slices, rules)))

    def judge(key: Key) -> Judgement:
        levels, probabilities = ([one for one in rows[key] if one.month == month] for rows in (cards, stated))
        verdicts = [VERDICTS[one.verdict] for one in (*levels, *probabilities)]
        rows, own_gaps = Rows(counts[key]), gaps_of(gaps, key)
        worst_severity = _worst_severity([*trends[key], *probabilities])
        # Among many groups some fall short by chance every month, so a group needs strong evidence.
        evidence = [(one.verdict, one.evidence) for one in levels]
        evidence += [(one.verdict, one.window_evidence) for one in trends[key]]
        is_sure = worst_severity == "critical" or ("overconfident", "strong") in evidence
        is_doubtful = key in with_failing_series or any(level.findings for level in levels)
        is_doubtful |= any(trend.top_exceeded for trend in trends[key])
        is_blind = rows.lost_over(limit_pct) or rows.mismatched or any(gap.is_data_fault for gap in own_gaps)
        is_excluded = any(gap.kind == "excluded" for gap in own_gaps)
        is_lead = bool(key.scope.lead and not key.scope.group and levels)
        statuses = list(verdicts)
        if not verdicts or any(gap.is_stop for gap in own_gaps):
            statuses.append(Status.STOPPED)
        if is_doubtful or is_blind or key in with_hot_spots:
            statuses.append(Status.LOOK)
        return Judgement(
            status=min(statuses).style,
            severity=worst_severity,
            probabilities_severity=_worst_severity(probabilities),
            counts_as_broken=Status.OVERCONFIDENT in verdicts and (is_sure or not key.scope.group),
            is_doubtful=is_doubtful,
            is_lost_lead=is_lead and _has_halved(month, cards[key], cards[Key(MAIN, key.agent)]),
            lost_too_many=rows.lost_over(limit_pct),
            max_unscorable_pct=limit_pct,
            last_bands=None if levels or is_excluded else _last_month(cards[key]),
            last_probabilities=None if probabilities else _last_month(stated[key]),
        )

    judged = {key: judge(key) for key in list({**cards, **stated})}
    for key, one in judged.items():
        if key.scope != MAIN and (whole := judged.get(Key(MAIN, key.agent))):
            _hold_against_the_whole(whole, one, is_group=bool(key.scope.group))
    return judged


def _hold_against_the_whole(whole: Judgement, other: Judgement, is_group: bool) -> None:
    """An agent's main scope also answers for what is wrong in another."""
    whole.is_doubtful |= other.is_doubtful and not is_group
    applies = {
        Status.OVERCONFIDENT: other.counts_as_broken,
        Status.STOPPED: other.is_lost_lead,
        Status.LOOK: whole.is_doubtful,
    }
    whole.status = min([VERDICTS[whole.status], *filter(applies.get, applies)]).style


def _worst_severity(results: Iterable[Row]) -> str | None:
    found = {result.severity for result in results}
    return next((grade for grade in ("critical", "warning") if grade in found), None)


def _last_month(results: Iterable[Row]) -> str | None:
    return max((result.month for result in results), default=None)


def _has_halved(month: str, at_lead: Sequence[Row], at_shortest: Sequence[Row]) -> bool:
    """Whether a lead has under half of last month's bands, and the shortest lead has not shrunk alike."""

    def growth(cards: Sequence[Row]) -> float:
        now, before = (
            max((card.periods for card in cards if card.month == each), default=0)
            for each in (month, add_months(month, -1))
        )
        return now / before if before else 1

    return 2 * growth(at_lead) < min(growth(at_shortest), 1)
