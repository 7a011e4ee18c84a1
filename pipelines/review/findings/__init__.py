"""What in a review is worth an alert.

To add a kind of finding: a file here that is named after it and sets `TRAITS`, that name as a line of
`pipelines.common.finding.MonthKind`, and a test.
"""

from importlib import import_module
from typing import get_args

from pipelines.common.finding import Finding, MonthKind
from pipelines.review.findings.traits import Traits
from pipelines.review.month import MonthReview

KINDS: dict[str, Traits] = {kind: import_module(f"{__name__}.{kind}").TRAITS for kind in get_args(MonthKind)}


def findings(review: MonthReview) -> list[Finding]:
    """Of the main scope's review, which speaks for the other scopes too."""
    return [finding for traits in KINDS.values() for finding in traits.find(review)]
