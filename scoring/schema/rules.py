"""The choices that decide which rows are scored and how they are judged.

They are the `[scoring]` settings, and the keys of `[[agents]]` and `[[series]]` that take their place.
"""

import json
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from scoring.schema.names import matches
from scoring.schema.periods import DAY, MONTH, lead_key, parse_duration, parse_length

# Where the acceptable range of each metric ends, unless `ranges` says otherwise.
USUAL_LIMITS = {
    "average_coverage_gap": 0.05,
    "coverage_consistency": 0.8,
    "ece": 0.05,
    "mce": 0.15,
    "brier": 0.1,
    "width_variation": 0.5,
    "normalized_sharpness": 0.7,
    "uncertainty_score": 0.8,
    "reliability_sharpness_balance": 0.7,
}


def _refuse_unknown(keys: Iterable[object], known: list[str]) -> None:
    for key in keys:
        if key not in known:
            nearest = get_close_matches(str(key), known, n=1, cutoff=0.5)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"the keys are {', '.join(known)}"
            raise ValueError(f"unknown key {key!r}; {hint}")


def _checked_by(check: Callable[[Any], object]) -> AfterValidator:
    """Keeps a setting as it is written, unless `check` raises ValueError."""

    def keep(value: object) -> object:
        check(value)
        return value

    return AfterValidator(keep)


def _refuse_repeated_leads(leads: tuple[str, ...]) -> None:
    if len(set(map(lead_key, leads))) < len(leads):
        raise ValueError(f"leads has the same lead twice: {', '.join(leads)}")


_Limits = Annotated[dict[str, float], _checked_by(lambda limits: _refuse_unknown(limits, list(USUAL_LIMITS)))]
_Aggregate = Literal["max", "sum", "mean", "instant"]
_Length = Annotated[str, _checked_by(parse_length)]
_Lead = Annotated[str, _checked_by(parse_duration)]
_Leads = Annotated[tuple[str, ...], Field(max_length=12), _checked_by(_refuse_repeated_leads)]
_Tolerance = Annotated[float, Field(ge=0, lt=100)]
_OWN_KEYS = ("aggregate", "period_length", "period_label", "tolerance_pct", "min_lead", "leads")


class StrictModel(BaseModel):
    """Frozen settings that refuse an unknown key and suggest the nearest known one."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: object) -> object:
        if isinstance(values, dict):
            _refuse_unknown(values, [field.alias or name for name, field in cls.model_fields.items()])
        return values


class Exclusion(StrictModel):
    """A half-open time range in which the matching series count against nobody. A date is its midnight."""

    series: str = "*"
    start: datetime
    end: datetime
    reason: str = Field(min_length=1)

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if (self.start.tzinfo is None) != (self.end.tzinfo is None):
            raise ValueError("give both start and end a UTC offset, or neither")
        if self.end <= self.start:
            raise ValueError("end must be after start; the end itself is not excluded")
        return self

    def edges(self, zone: tzinfo | None) -> list[datetime]:
        """Its start and its end. Those without an offset are in the zone."""
        return [edge.replace(tzinfo=edge.tzinfo or zone) for edge in (self.start, self.end)]

    def overlaps(self, start: datetime, end: datetime) -> bool:
        """Whether it covers any of this half-open range, which is in the configured zone."""
        since, until = self.edges(start.tzinfo)
        return since < end and start < until


class _Choices(StrictModel):
    """Settings that have some of the keys which may differ from agent to agent."""

    @property
    def choices(self) -> dict[str, Any]:
        """Those of the keys that are not left at their default."""
        chosen = self.model_dump(include={*_OWN_KEYS}, exclude_defaults=True)
        return {key: chosen[key] for key in _OWN_KEYS if key in chosen}

    @property
    def as_written(self) -> str:
        """The `choices` as a settings file has them, such as `aggregate = "max", min_lead = "1d"`."""
        return ", ".join(
            f"{key} = {value:g}" if key == "tolerance_pct" else f"{key} = {json.dumps(value)}"
            for key, value in self.choices.items()
        )


class SeriesRules(_Choices):
    """What the series that match `name` have in place of `[scoring]`."""

    name: str = Field(min_length=1)
    aggregate: _Aggregate | None = None


class AgentRules(SeriesRules):
    """What the agents that match `name` have in place of that, and of `[scoring]`."""

    period_length: _Length | None = None
    period_label: Literal["start", "end"] | None = None
    tolerance_pct: _Tolerance | None = None
    min_lead: _Lead | None = None
    leads: _Leads | None = None


class Rules(_Choices):
    """How forecasts are scored. The settings template explains each key.

    `agents` and `series` are the entries that set any of these keys, and `of` applies them.
    """

    tolerance_pct: _Tolerance = 5
    forecasts: Literal["latest", "all"] = "latest"
    min_lead: _Lead = "0h"
    leads: _Leads = ()
    group_by: tuple[str, ...] = Field(default=(), max_length=5)
    allow_late: bool = False
    aggregate: _Aggregate | None = None
    period_length: _Length | None = None
    period_label: Literal["start", "end"] = "start"
    baseline: str | None = None
    exclusions: tuple[Exclusion, ...] = ()
    ranges: _Limits = Field(default_factory=dict)
    agents: tuple[AgentRules, ...] = Field(default=(), exclude_if=lambda entries: not entries)
    series: tuple[SeriesRules, ...] = Field(default=(), exclude_if=lambda entries: not entries)

    def of(self, agent: str | None, series: str | None = None) -> "Rules":
        """One agent's rules for one series, as a deployment for it alone would have them.

        For each key the first match that sets it counts, the agent's before the series' before `[scoring]`.
        """
        if not (self.agents or self.series):
            return self
        own: dict[str, Any] = {"agents": (), "series": ()}
        for entries, name in ((self.agents, agent), (self.series, series)):
            for entry in entries:
                if name is not None and matches(entry.name, name):
                    own = entry.choices | own
        return self.model_copy(update=own)

    @property
    def all_leads(self) -> tuple[str, ...]:
        """The `leads` of any agent, each as it is first spelled."""
        spelled: dict[object, str] = {}
        for lead in (*self.leads, *(lead for entry in self.agents for lead in entry.leads or ())):
            spelled.setdefault(lead_key(lead), lead)
        return tuple(spelled.values())

    def has_lead(self, lead: str) -> bool:
        return lead_key(lead) in map(lead_key, self.leads)

    @property
    def has_spans(self) -> bool:
        """Whether any band meets the demand within its period, and not only that stamped with it."""
        return bool(self._span_lengths)

    @property
    def _span_lengths(self) -> list[int]:
        """The longest that such periods may be, by each part of the settings that may bring them about."""
        entries = (*self.agents, *self.series)
        parts = [part.choices for part in (entries if self.aggregate == "instant" else (*entries, self))]
        return [
            parse_length(part.get("period_length") or self.period_length or "1w")
            for part in parts
            if "period_length" in part or part.get("aggregate", "instant") != "instant"
        ]

    @property
    def demand_reach(self) -> tuple[int, int]:
        """How long before and after some months their bands may need demand, in microseconds."""
        # A period of months starts with a month, so the one that holds its label is within the bounds.
        reaches = [each if each % MONTH else (each // MONTH - 1) * 31 * DAY for each in self._span_lengths]
        reach = max(reaches, default=0)
        labels = {self.period_label, *(entry.period_label for entry in self.agents)}
        return reach * ("end" in labels), reach if "start" in labels else min(reach, DAY)

    def demand_bounds(self, start: datetime, end: datetime) -> tuple[datetime, datetime]:
        """The time, half-open and in UTC, whose demand the bands from `start` up to `end` may need."""
        before, after = (timedelta(microseconds=reach) for reach in self.demand_reach)
        return start.astimezone(UTC) - before, end.astimezone(UTC) + after

    @property
    def leads_scored(self) -> tuple[object, ...]:
        """What decides how far ahead the scored forecasts were issued."""
        own = [(entry.name, lead_key(entry.min_lead)) for entry in self.agents if entry.min_lead]
        return (self.forecasts,) if self.allow_late else (self.forecasts, lead_key(self.min_lead), *own)

    def including(self, lead: str | None, by: str | None) -> "Rules":
        """The rules with this lead among every agent's `leads`, and this label in their `group_by`."""
        values = self.model_dump()
        for part in (values, *values.get("agents", ())):
            if lead and part["leads"] is not None and lead_key(lead) not in map(lead_key, part["leads"]):
                part["leads"] += (lead,)
        values["group_by"] = [*dict.fromkeys([*self.group_by, by] if by else self.group_by)]
        return Rules(**values)

    def without_scopes(self) -> "Rules":
        """The rules with no `leads` for any agent, and no `group_by`."""
        agents = tuple(entry.model_copy(update={"leads": None}) for entry in self.agents)
        return self.model_copy(update={"leads": (), "group_by": (), "agents": agents})

    @model_validator(mode="after")
    def _scopes_differ(self) -> Self:
        if len(set(self.group_by)) < len(self.group_by):
            raise ValueError(f"group_by has the same label twice: {', '.join(self.group_by)}")
        if self.all_leads and self.allow_late:
            raise ValueError(
                "allow_late admits every issue at every lead, so leads would all be the same. "
                "Use a negative min_lead, such as '-12h', in its place"
            )
        return self
