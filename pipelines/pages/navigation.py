"""How a page leads to others: to other months, and to the month's other leads and groups."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from pipelines.review.overview import WorstVerdict
from scoring.schema.scope import Scope


@dataclass
class Navigation:
    """The month and scope of a page, and the others that it can be seen in.

    Attributes:
        address: Of this same page for a month and scope, or None where it cannot be linked to.
        verdicts: The scopes that it can be seen in, with what a reader would find there.
        months: The months that it can be seen in, oldest first.
    """

    month: str
    scope: Scope
    address: Callable[[str, Scope], str | None]
    verdicts: Mapping[Scope, WorstVerdict | None] = field(default_factory=dict)
    months: Sequence[str] = ()

    @property
    def earlier(self) -> str | None:
        return max((month for month in self.months if month < self.month), default=None)

    @property
    def later(self) -> str | None:
        return min((month for month in self.months if month > self.month), default=None)

    @property
    def leads(self) -> list[str | None]:
        return list(dict.fromkeys(scope.lead for scope in self.verdicts))

    @property
    def groups(self) -> list[Scope]:
        """All series first, each at the main lead."""
        return list(dict.fromkeys(scope._replace(lead=None) for scope in self.verdicts))

    def across_leads(self, group: Scope) -> list[Scope]:
        return [group._replace(lead=lead) for lead in self.leads]
