"""`--lead` and `--by`: a view within a scope, and what must be said of the other scopes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from pipelines.cli.options import combine
from pipelines.cli.printing.terminal import say
from pipelines.common.errors import UsageError
from pipelines.common.wording import listed

if TYPE_CHECKING:
    import pandas as pd

    from pipelines.store.planning import Results
    from pipelines.store.store import ResultsStore
    from scoring.schema.scope import Scope
    from scoring.schema.tables import Tables

OTHER_SCOPES = ("scorecards", "rows", "longer_leads")
_UNSCOPED = ("probabilities", "alerts", "revisions", "labels", "gaps")


def _duration(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    from scoring.schema.rules import parse_duration

    try:
        if text is not None:
            parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return text


scope_options = combine(
    click.option("--lead", metavar="DURATION", callback=_duration, help="At this lead, such as 28d."),
    click.option("--by", metavar="LABEL", help="For each value of a label, such as team."),
)


def check_scopable(what: str | None, lead: str | None, by: str | None) -> None:
    if (lead or by) and what in _UNSCOPED:
        raise UsageError(f"--lead and --by do not apply to {what}.")


def stored_scopes(
    store: "ResultsStore",
    months: Sequence[str] | None,
    lead: str | None,
    by: str | None,
    revision: int | None = None,
) -> "list[Scope]":
    """The scopes that the options mean. Says which of the months were scored without them."""
    from scoring.schema.scope import MAIN, Scope, choose_scopes, same_lead
    from scoring.schema.scoped import scopes_in

    rules = {month: each for month, each in store.rules().items() if months is None or month in months}
    if not rules or not (lead or by):
        return [MAIN]
    scored = store.read("scopes", months, revision=revision)
    is_main = lead and not revision and all(same_lead(lead, each.min_lead) for each in rules.values())
    is_main = is_main and not any(same_lead(str(lead), other) for other in scored["lead"].dropna())
    try:
        chosen = choose_scopes(scopes_in(scored), None if is_main else lead, by)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if without := [
        month for month in rules if not {*scopes_in(scored[scored["month"] == month])} & {*chosen}
    ]:
        say(f"Scored without this lead or label: {listed(without)}. `bandwatch run` scores a month again.")
    return chosen or [Scope(lead, by)]


def read_in_scopes(
    results: "Results",
    name: str,
    months: Sequence[str] | None,
    agent: str | None,
    revision: int | None,
    scopes: "Sequence[Scope]",
) -> "pd.DataFrame":
    """A stored table's rows in the scopes of one lead and label, with the columns that say which."""
    from scoring.schema.scoped import select_rows

    lead, label, _ = scopes[0]
    rows = results.read(name, months, agent, revision, None if label else scopes[0])
    return select_rows(rows, lead, label) if lead or label else rows


def say_about_other_scopes(tables: "Tables") -> None:
    """So that a good main scorecard does not pass for the whole story. It reads `OTHER_SCOPES`."""
    from pipelines.review.leads import longer_leads_sentence, unscored_leads, unscored_leads_sentences
    from scoring.schema.scoped import in_other_scopes, in_scope

    cards = in_other_scopes(tables["scorecards"])
    failing = cards[cards["verdict"] == "overconfident"].fillna({"lead": "", "label": ""})
    for (lead, label), rows in failing.groupby(["lead", "label"], sort=False):
        options = " ".join(f"--{flag} {value}" for flag, value in (("lead", lead), ("by", label)) if value)
        say(f"Overconfident with {options}: {listed(sorted(set(rows['agent'])))}.")
    for line in unscored_leads_sentences(unscored_leads(tables["rows"])):
        say(line)
    if sentence := longer_leads_sentence(in_scope(tables["longer_leads"])):
        say(sentence)
