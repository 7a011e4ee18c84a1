"""The choices that decide which rows are scored and how they are judged: the `[scoring]` settings."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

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


_Limits = Annotated[dict[str, float], _checked_by(lambda limits: _refuse_unknown(limits, list(USUAL_LIMITS)))]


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
    """A time range, half-open, in which a series counts against nobody.

    `series` may hold `*`. A date is read as its midnight.
    """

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


class Rules(StrictModel):
    """How forecasts are scored.

    Attributes:
        tolerance_pct: Points by which coverage may differ from the promise and still be calibrated.
        forecasts: `latest` scores the newest timely issue for a period, `all` scores every issue.
        min_lead: How long before its period a forecast must be issued. May be negative. For periods of
            a day or longer, whole days and weeks are counted by the calendar.
        leads: Each is scored as `min_lead` would be, beside the main scorecard.
        group_by: Labels whose values each get a scorecard.
        allow_late: Score late forecasts too.
        aggregate: How the demand within a period becomes its actual. `instant`: the one stamped with it.
        period_length: Such as `1d`, `1w` or `1mo`. Without it, the step between the bands.
        period_label: Whether a period is named by its start or its end. A week ends with its last day.
        baseline: The agent whose relative skill is 1.
        exclusions: Times that count against nobody.
        ranges: Limits of the acceptable ranges, by metric, in place of the usual ones.
    """

    tolerance_pct: float = Field(default=5, ge=0, lt=100)
    forecasts: Literal["latest", "all"] = "latest"
    min_lead: Annotated[str, _checked_by(parse_duration)] = "0h"
    leads: tuple[str, ...] = Field(default=(), max_length=12)
    group_by: tuple[str, ...] = Field(default=(), max_length=5)
    allow_late: bool = False
    aggregate: Literal["max", "sum", "mean", "instant"] | None = None
    period_length: Annotated[str, _checked_by(parse_length)] | None = None
    period_label: Literal["start", "end"] = "start"
    baseline: str | None = None
    exclusions: tuple[Exclusion, ...] = ()
    ranges: _Limits = Field(default_factory=dict)

    @property
    def has_spans(self) -> bool:
        """Whether a band meets the demand within its period, and not only that stamped with it."""
        return self.aggregate != "instant" and bool(self.aggregate or self.period_length)

    def demand_bounds(self, start: datetime, end: datetime) -> tuple[datetime, datetime]:
        """The time, half-open and in UTC, whose demand the bands from `start` up to `end` may need."""
        length = parse_length(self.period_length or "1w") if self.has_spans else 0
        # A period of months starts with a month, so the one that holds its label is within the bounds.
        reach = timedelta(microseconds=length if length % MONTH else max(length // MONTH - 1, 0) * 31 * DAY)
        if self.period_label == "end":
            return start.astimezone(UTC) - reach, end.astimezone(UTC) + min(reach, timedelta(days=1))
        return start.astimezone(UTC), end.astimezone(UTC) + reach

    @property
    def leads_scored(self) -> tuple[tuple[timedelta, bool] | None, str]:
        """What decides how far ahead the scored forecasts were issued. Only months alike in it are pooled."""
        return None if self.allow_late else lead_key(self.min_lead), self.forecasts

    def including(self, lead: str | None, by: str | None) -> "Rules":
        """The rules with this lead among their `leads`, and this label in their `group_by`."""
        known = lead is None or lead_key(lead) in map(lead_key, self.leads)
        leads = self.leads if known else [*self.leads, lead]
        group_by = dict.fromkeys([*self.group_by, by] if by else self.group_by)
        return Rules(**{**dict(self), "leads": leads, "group_by": list(group_by)})

    @model_validator(mode="after")
    def _scopes_differ(self) -> Self:
        if len(set(map(lead_key, self.leads))) < len(self.leads):
            raise ValueError(f"leads has the same lead twice: {', '.join(self.leads)}")
        if len(set(self.group_by)) < len(self.group_by):
            raise ValueError(f"group_by has the same label twice: {', '.join(self.group_by)}")
        if self.leads and self.allow_late:
            raise ValueError(
                "allow_late admits every issue at every lead, so leads would all be the same. "
                "Use a negative min_lead, such as '-12h', in its place"
            )
        return self
