"""What in a review is worth an alert.

To add a kind of finding: a file here that is named after it and sets `KIND`, that name as a line of
`pipelines.common.finding.MonthKind`, and a test.
"""

from importlib import import_module
from typing import get_args

from pipelines.common.finding import Finding, MonthKind
from pipelines.review.findings.kind import FindingKind
from pipelines.review.month import MonthReview

KINDS: dict[str, FindingKind] = {
    kind: import_module(f"{__name__}.{kind}").KIND for kind in get_args(MonthKind)
}


def findings(review: MonthReview) -> list[Finding]:
    """Of the main scope's review, which speaks for the other scopes too."""
    return [finding for kind in KINDS.values() for finding in kind.find(review)]
