"""A scope: the lead time and the series that a result is about."""

from collections.abc import Sequence
from typing import NamedTuple

from scoring.schema.periods import lead_key

# The group of the series that lack a label.
UNLABELLED = "(unlabelled)"


class Scope(NamedTuple):
    """Results have the same tables in every scope."""

    lead: str | None = None  # one of the `leads` setting, as written there; None for `min_lead`
    label: str | None = None  # one of the `group_by` setting, such as `team`; None for all series
    group: str | None = None  # that label's value, such as `storage`


MAIN = Scope()


def same_lead(one: str, other: str) -> bool:
    """Whether they score the same bands. Raises ValueError if either is not a duration."""
    return lead_key(one) == lead_key(other)


def choose_scopes(scored: Sequence[Scope], lead: str | None, by: str | None) -> list[Scope]:
    """The scopes that `--lead` and `--by` mean: one, or one per group. Raises ValueError if not scored."""
    leads = list(dict.fromkeys(scope.lead for scope in scored if scope.lead))
    labels = list(dict.fromkeys(scope.label for scope in scored if scope.label))
    spelled = next((each for each in leads if lead and same_lead(each, lead)), None)
    if (lead and not spelled) or (by and by not in labels):
        asked, setting, known = (lead, "leads", leads) if lead and not spelled else (by, "group_by", labels)
        raise ValueError(
            f"{asked!r} was not scored: {setting} was {', '.join(known) or 'not set'}. "
            f"Add it to {setting} under [scoring], then score the month again with `bandwatch run`."
        )
    return [scope for scope in scored if (scope.lead, scope.label) == (spelled, by)]
