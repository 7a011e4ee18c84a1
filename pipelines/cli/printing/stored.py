"""Prints stored months, for `show` and `run`."""

from collections.abc import Sequence

from pipelines.cli.printing.selection import Selection, print_selection
from pipelines.cli.printing.terminal import say
from pipelines.cli.view import View
from pipelines.common.errors import UsageError
from pipelines.common.wording import listed, month_arguments
from pipelines.runs.monitor import Monitor
from pipelines.store.missing_tables import describe_missing_tables
from pipelines.store.reviews import known_alerts
from pipelines.store.store import ResultsStore
from scoring.schema.scope import MAIN, Scope, choose_scopes, same_lead
from scoring.schema.selection import scopes_in


def print_stored(monitor: Monitor, months: Sequence[str], view: View) -> None:
    """`months` are all scored."""
    store = monitor.store
    selection = Selection(store, monitor.settings, months, view, stored_scopes(store, months, view))
    alerts = known_alerts(monitor.ledger, months[-1], view.agent) if months else []
    print_selection(selection, f"`bandwatch show gaps {month_arguments(months)}`" if months else "", alerts)
    if not view.revision:
        for note in describe_missing_tables(store, months, with_history=view.what == "corrections"):
            say(note)


def stored_scopes(store: ResultsStore, months: Sequence[str], view: View) -> list[Scope]:
    """The scopes that `--lead` and `--by` mean. Says which of the months were scored without them."""
    lead, by = view.lead, view.by
    rules = {month: each for month, each in store.rules().items() if month in months}
    if not rules or not view.has_scope:
        return [MAIN]
    scored = store.read("scopes", months, revision=view.revision)
    is_main = lead and not view.revision and all(same_lead(lead, each.min_lead) for each in rules.values())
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
