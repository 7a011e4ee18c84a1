"""Judges a month: its figures in, and the tables that say how each agent stands in each scope out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from pipelines.review.figures.gaps import Gap, gaps_by_group, gaps_of, judge_gaps, typed_gaps
from pipelines.review.figures.owners import Owners
from pipelines.review.figures.results import BANDS, PROBABILITIES, Judgement, RowCount
from pipelines.review.figures.rows import Rows
from pipelines.review.figures.status import VERDICTS, Status
from pipelines.review.figures.tables import Key, Read, keyed, keys_of, reader
from pipelines.settings.model import Settings
from scoring.bands.gaps import PRESENCE_MONTHS, find_gaps, unscored_series
from scoring.bands.hot_spots import telling_hot_spots
from scoring.bands.severity import dead_meters, severity
from scoring.schema.columns import JUDGEMENT_TABLES, PROMISE, SCOPE
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN
from scoring.schema.scoped import in_scope
from scoring.schema.tables import Tables, conform, stack

# How long an agent is missed for. More than one month, since that one may have been a backfill.
MONTHS_EXPECTED = 3


def judge_month(month: str, read: Read, rules: Rules, settings: Settings) -> Tables:
    """Make the `JUDGEMENT_TABLES`. `read` gives the month's results, trends and gaps in every scope."""
    owners, feeds, slices = Owners(settings, read("labels", 2)), read("presence"), read("slices")
    presence, gaps = feeds[feeds["feed"] == "bands"], read("gaps")
    if len(unscored := unscored_series(presence, in_scope(slices), rules, settings.timezone)):
        gaps = pd.concat([conform("gaps", gaps), unscored])
        gaps = gaps[(gaps["kind"] != "unscored") | ~gaps.duplicated(["agent", "series"])]
    gaps = judge_gaps(gaps, presence, owners)
    dead = conform("dead_meters", dead_meters(read("scorecards"), read))
    evidence = _Evidence(
        month,
        read,
        rules,
        without_dead_meters(slices, dead),
        gaps_by_group(typed_gaps(gaps, settings.timezone), owners, rules.group_by),
        settings.alerts.max_unscorable_pct,
    )
    agents = pd.DataFrame(
        {"month": month, **key.scope._asdict(), "agent": key.agent, **vars(evidence.judge(key))}
        for key in evidence.agents
    )
    return {"judged_agents": conform("judged_agents", agents), "judged_gaps": gaps, "dead_meters": dead}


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
    keys = dead[[*SCOPE, *PROMISE]].assign(dimension="series", slice=dead["series"])
    is_dead = slices[list(keys)].merge(keys, "left", indicator=True)["_merge"] == "both"
    return slices.assign(clear_failure=slices["clear_failure"].mask(is_dead.to_numpy(), False))


@dataclass
class _Evidence:
    """A month's figures by agent and scope. There may be hundreds of scopes, so each table is read once."""

    month: str
    read: Read
    rules: Rules
    slices: pd.DataFrame
    gaps: dict[Key, list[Gap]]
    max_unscorable_pct: float

    def judge(self, key: Key) -> Judgement:
        """The main scope also answers for what is wrong in the agent's others."""
        scopes = self._scopes[key.agent] if key.scope == MAIN else [key]
        rows, gaps = Rows(self._row_counts[key]), gaps_of(self.gaps, key)
        lost_too_many = rows.lost_over(self.max_unscorable_pct)
        is_doubtful = any(one in self._doubtful for one in scopes if one == key or not one.scope.group)
        is_blind = lost_too_many or rows.mismatched or any(gap.is_data_fault for gap in gaps)
        has_lost_a_lead = key.scope == MAIN and any(map(self._is_lost_lead, scopes))

        statuses = list(self._verdicts[key])
        if any(map(self._counts_as_broken, scopes)):
            statuses.append(Status.OVERCONFIDENT)
        if not self._verdicts[key] or has_lost_a_lead or any(gap.is_stop for gap in gaps):
            statuses.append(Status.STOPPED)
        if is_doubtful or is_blind or key in self._with_hot_spots:
            statuses.append(Status.LOOK)

        is_excluded = any(gap.kind == "excluded" for gap in gaps)
        of_bands, of_probabilities = (self._severities[kind].get(key) for kind in (BANDS, PROBABILITIES))
        return Judgement(
            status=min(statuses, key=lambda status: status.order).style,
            severity=min(filter(None, [of_bands, of_probabilities]), default=None, key=_is_mild),
            probabilities_severity=of_probabilities,
            counts_as_broken=self._counts_as_broken(key),
            is_doubtful=is_doubtful,
            is_lost_lead=self._is_lost_lead(key),
            lost_too_many=lost_too_many,
            max_unscorable_pct=self.max_unscorable_pct,
            last_bands=None if is_excluded else self._last_before_a_stop(key, BANDS),
            last_probabilities=self._last_before_a_stop(key, PROBABILITIES),
        )

    def _counts_as_broken(self, key: Key) -> bool:
        """Among many groups some fall short by chance every month, so a group needs strong evidence."""
        if not key.scope.group:
            return Status.OVERCONFIDENT in self._verdicts[key]
        return self._severities[BANDS].get(key) == "critical" or key in self._strongly_broken

    def _is_lost_lead(self, key: Key) -> bool:
        """It has under half of last month's bands, and the shortest lead has not shrunk alike."""
        is_lead = key.scope.lead and not key.scope.group and self._verdicts[key]
        return bool(is_lead) and 2 * self._growth(key) < min(self._growth(Key(MAIN, key.agent)), 1)

    def _growth(self, key: Key) -> float:
        """The periods scored, over those of the month before. 1 if that had none."""
        now, before = (self._periods.get((key, is_now), 0) for is_now in (True, False))
        return now / before if before else 1

    def _last_before_a_stop(self, key: Key, kind: str) -> str | None:
        last = self._last_months[kind].get(key)
        return None if last == self.month else last

    @cached_property
    def agents(self) -> list[Key]:
        """Each agent that has a result in a scope, or is still expected to."""
        return list({**self._last_months[BANDS], **self._last_months[PROBABILITIES]})

    @cached_property
    def _scopes(self) -> dict[str, list[Key]]:
        return _grouped((key.agent, key) for key in self.agents)

    @cached_property
    def _last_months(self) -> dict[str, dict[Key, str]]:
        tables = {BANDS: "scorecards", PROBABILITIES: "probabilities"}
        recent = {kind: self.read(name, MONTHS_EXPECTED + 1) for kind, name in tables.items()}
        return {kind: dict(_by_key(rows.sort_values("month"), "month")) for kind, rows in recent.items()}

    @cached_property
    def _verdicts(self) -> dict[Key, list[Status]]:
        pairs = (
            pair for name in ("scorecards", "probabilities") for pair in _by_key(self.read(name), "verdict")
        )
        return _grouped((key, VERDICTS[verdict]) for key, verdict in pairs)

    @cached_property
    def _severities(self) -> dict[str, dict[Key, str]]:
        """The worst of each agent's bands, and that of its probabilities."""
        stated = self.read("probabilities")
        graded = {BANDS: self.read("trends"), PROBABILITIES: stated.assign(severity=severity(stated))}
        worst: dict[str, dict[Key, str]] = {kind: {} for kind in graded}
        for kind, rows in graded.items():
            for key, grade in _by_key(rows, "severity"):
                if grade and worst[kind].get(key) != "critical":
                    worst[kind][key] = grade
        return worst

    @cached_property
    def _strongly_broken(self) -> set[Key]:
        cards = self.read("scorecards")
        return set(keys_of(cards[(cards["verdict"] == "overconfident") & (cards["evidence"] == "strong")]))

    @cached_property
    def _doubtful(self) -> set[Key]:
        """A series clearly fails, or a scorecard has a finding."""
        failing = self.slices[self.slices["clear_failure"].fillna(False)]
        return {
            *keys_of(failing),
            *(key for key, some in _by_key(self.read("scorecards"), "findings") if some),
        }

    @cached_property
    def _with_hot_spots(self) -> set[Key]:
        return set(keys_of(telling_hot_spots(self.slices, self.rules.tolerance_pct)))

    @cached_property
    def _row_counts(self) -> dict[Key, list[RowCount]]:
        return _grouped(keyed(RowCount, self.read("rows")))

    @cached_property
    def _periods(self) -> dict[tuple[Key, bool], int]:
        """The most at any level, in this month (True) and the one before (False)."""
        cards = self.read("scorecards", 2).sort_values("periods")
        keys = zip(keys_of(cards), (cards["month"] == self.month).tolist(), strict=True)
        return dict(zip(keys, cards["periods"].tolist(), strict=True))


def _is_mild(grade: str) -> bool:
    return grade != "critical"


def _by_key(rows: pd.DataFrame, column: str) -> Iterable[tuple[Key, Any]]:
    return zip(keys_of(rows), rows[column].to_numpy(object, na_value=None), strict=True)


def _grouped(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
