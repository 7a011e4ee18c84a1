"""Reads reviews from the results store: of a month, of an agent's months, and of the month so far."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from pipelines.common.alert import Alert
from pipelines.common.errors import BandwatchError, DamagedMonthError
from pipelines.common.months import add_months
from pipelines.common.wording import listed
from pipelines.review.figures.month import HISTORY_MONTHS
from pipelines.review.figures.results import VERDICTS, Level, Probabilities, Result, Status, typed
from pipelines.review.figures.tables import history_months
from pipelines.review.judgement import MONTHS_EXPECTED
from pipelines.review.month import MonthReview
from pipelines.review.month_so_far import WatchReview
from pipelines.review.overview import WorstVerdict, worst_verdicts
from pipelines.review.reading import review_month
from pipelines.settings.model import Settings
from pipelines.store.derived import DerivedStep
from pipelines.store.ledger import Ledger
from pipelines.store.migrations import stored_version
from pipelines.store.revisions import Revisions
from pipelines.store.store import ResultsStore
from scoring.planning.corrections import MONTHS_LEARNT_FROM
from scoring.schema.columns import SCOPE
from scoring.schema.scope import MAIN, Scope, in_other_scopes, in_scope

_WITH_HISTORY = ("scorecards", "probabilities", "judged_agents")
_ALWAYS_READ = ("trends", "rows", "slices", "days", "traces", "dead_meters", "shifts")
_ONLY_SHOWN = ("metrics", "leaderboard", "reliability", "corrections", "longer_leads")
# What users miss if a month lacks one of these tables. Idle capacity and costs came with `presence`.
_NEEDED = {
    "metrics": ["metrics"],
    "leaderboard": ["leaderboard"],
    "pooled ranking": ["rivals", "losses"],
    "corrections": ["errors", "corrections"],
    "charts of series": ["traces"],
    "longer leads": ["longer_leads"],
    **{what: ["presence"] for what in ("gaps", "idle capacity", "costs")},
}


def is_before_any_rows(store: ResultsStore, month: str) -> bool:
    """Whether no stored month up to this one had a forecast."""
    return store.read("rows", [each for each in store.months() if each <= month]).empty


def known_alerts(ledger: Ledger, month: str, agent: str | None = None) -> list[Alert]:
    """The alerts that bear on a month: every open one and all of the last few months, but the outlook's."""
    alerts = ledger.open_alerts(history_months(month, MONTHS_EXPECTED + 1), agent)
    return [alert for alert in alerts if not alert.is_from_outlook]


def stored_review(
    store: ResultsStore,
    month: str,
    settings: Settings,
    alerts: Sequence[Alert],
    scope: Scope = MAIN,
    agent: str | None = None,
    for_charts: bool = False,
    judge_again: bool = False,
) -> MonthReview:
    """With `agent`, the review holds that one alone.

    `for_charts` adds what is shown but not judged: a year of history, metrics, ranks, costs and corrections.
    `judge_again` shows how today's settings would judge the month, and stores nothing.
    """
    if not (revision := store.current_revisions().get(month)):
        raise BandwatchError(f"{month} has not been scored. Run `bandwatch run --month {month}` first.")
    months = history_months(month, HISTORY_MONTHS if for_charts else MONTHS_EXPECTED + 1)
    # The main scope's review also has what is wrong in the others.
    judged, rules = None if scope == MAIN else scope, store.rules([month])[month]
    scopes = dict.fromkeys(_ALWAYS_READ, judged) | dict.fromkeys(_ONLY_SHOWN if for_charts else (), scope)
    scopes |= {"judged_gaps": MAIN, "gaps": MAIN, "presence": MAIN, "errors": judged and Scope(scope.lead)}
    read = partial(store.read, months=[month], agent=agent, revision=revision)
    tables = {name: partial(read, name, scope=its) for name, its in scopes.items()}
    tables |= {name: store.read(name, months, agent, scope=judged) for name in _WITH_HISTORY}
    tables["labels"] = store.read("labels", history_months(month, 2))
    if store.current_revisions().get(month) != revision:
        # It was scored again meanwhile, and half of each revision is no verdict.
        return stored_review(store, month, settings, alerts, scope, agent, for_charts, judge_again)
    if judge_again:
        tables["trends"] = DerivedStep(store, settings).trends_of(month)
        del tables["judged_agents"]
    elif "judged_agents" not in store.table_names(month):
        # A damaged month kept it from being judged when the store was migrated.
        raise DamagedMonthError(month)
    alerts = [alert for alert in alerts if agent in (None, alert.agent)]
    review = review_month(month, tables, rules, settings, alerts, scope)
    review.left_out = describe_missing_tables(store, [month]) if for_charts else []
    return review


def stored_verdicts(store: ResultsStore, month: str, agent: str | None = None) -> dict[Scope, WorstVerdict]:
    """Empty if there is only the main scope."""
    cards = store.read("scorecards", [month], agent, scope=None)
    return worst_verdicts(cards) if len(in_other_scopes(cards)) else {}


def agent_history(store: ResultsStore, agent: str, scope: Scope) -> dict[str, tuple[Status, Result]]:
    """For every month with a result, newest first: the agent's status, and the result that was worst."""
    judged, cards = (
        store.read(name, agent=agent, scope=None if scope == MAIN else scope)
        for name in ("judged_agents", "scorecards")
    )
    # The main scope also answers for what was broken in the others.
    elsewhere = in_other_scopes(cards).merge(judged[judged["counts_as_broken"]][["month", *SCOPE]])
    results: list[Result] = [
        *typed(Level, in_scope(cards, scope)),
        *typed(Probabilities, store.read("probabilities", agent=agent, scope=scope)),
        *typed(Level, elsewhere),
    ]
    worst: dict[str, Result] = {}
    for one in sorted(results, key=lambda one: (one.status.order, bool(vars(one).get("group")), one.badness)):
        worst.setdefault(one.month, one)
    statuses = in_scope(judged, scope).sort_values("month", ascending=False)[["month", "status"]].to_numpy()
    return {month: (VERDICTS[status], worst[month]) for month, status in statuses if month in worst}


def stored_watch(
    store: ResultsStore, month: str | None = None, agent: str | None = None, scope: Scope = MAIN
) -> WatchReview | None:
    """The last look at a month, by default the latest. With `agent`, it holds that one alone."""
    if not (stored := store.read_watch(month)):
        return None
    as_of, tables = stored
    if agent is not None:
        tables = {name: rows[rows["agent"].fillna(agent) == agent] for name, rows in tables.items()}
    alerts = [alert for alert in Ledger(store).open_headlines() if agent in (None, alert.agent)]
    return WatchReview(as_of, tables, scope, alerts)


def describe_missing_tables(store: Revisions, months: Sequence[str], with_history: bool = False) -> list[str]:
    """Notes on those months and, `with_history`, those that corrections learn from. Migrates nothing."""
    if not (months and stored_version(store.database)):
        return []
    first = add_months(min(months), -MONTHS_LEARNT_FROM if with_history else 0)
    revisions, months_without = Revisions(store.database), defaultdict(list)
    for month in (month for month in revisions.months() if first <= month <= max(months)):
        stored = revisions.table_names(month)
        if missed := [what for what, names in _NEEDED.items() if not stored.issuperset(names)]:
            months_without[listed(missed, len(missed))].append(month)
    return [
        f"{listed(some, 6)} {'was' if len(some) == 1 else 'were'} stored without {missed}. Verdicts stand. "
        f"If the source still has the rows, `bandwatch run --from {some[0]} --to {some[-1]}` adds the rest."
        for missed, some in months_without.items()
    ]
