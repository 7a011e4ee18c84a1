"""A scope: the lead time and the series that a result is about."""

from collections.abc import Sequence
from typing import NamedTuple

from scoring.schema.periods import lead_key

# The group of the series that lack a label.
UNLABELLED = "(unlabelled)"


class Scope(NamedTuple):
    """Results have the same tables in every scope.

    Attributes:
        lead: One of the `leads` setting, as written there. None for the main scorecard's, `min_lead`.
        label: One of the `group_by` setting, such as `team`. None for all series.
        group: That label's value, such as `storage`.
    """

    lead: str | None = None
    label: str | None = None
    group: str | None = None


MAIN = Scope()


def same_lead(one: str, other: str) -> bool:
    """Whether they score the same bands. Raises ValueError if either is not a duration."""
    return lead_key(one) == lead_key(other)


def choose_scopes(scored: Sequence[Scope], lead: str | None, by: str | None) -> list[Scope]:
    """The scopes that `--lead` and `--by` mean: one, or one for each group.

    Raises:
        ValueError: That lead or label was not scored. The message says which were.
    """
    leads = list(dict.fromkeys(scope.lead for scope in scored if scope.lead))
    labels = list(dict.fromkeys(scope.label for scope in scored if scope.label))
    spelled = next((each for each in leads if lead and same_lead(each, lead)), None)
    for asked, found, setting, known in (
        (lead, spelled, "leads", leads),
        (by, by in labels, "group_by", labels),
    ):
        if asked and not found:
            raise ValueError(
                f"{asked!r} was not scored: {setting} was {', '.join(known) or 'not set'}. "
                f"Add it to {setting} under [scoring], then score the month again with `bandwatch run`."
            )
    return [scope for scope in scored if (scope.lead, scope.label) == (spelled, by)]
