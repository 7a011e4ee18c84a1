"""A scope: the lead time and the series that a result is about."""

from typing import NamedTuple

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
