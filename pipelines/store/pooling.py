"""A range of months as one answer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import zip_longest

from pandas import DataFrame

from pipelines.common.errors import UsageError
from pipelines.common.months import add_months, month_range
from pipelines.common.wording import listed
from pipelines.review.figures.tables import history_months
from pipelines.review.ranges import RangeReview
from pipelines.store.ledger import Ledger
from pipelines.store.results import Results
from pipelines.store.store import ResultsStore
from scoring.planning import pooled
from scoring.planning.costs import cost_totals_table, costs_table
from scoring.schema.columns import MOST_POOLED_AGENTS
from scoring.schema.own_rules import scored_alike
from scoring.schema.scope import MAIN, Scope, in_scope, without_scope


def pool(
    results: Results, months: Sequence[str], scopes: Sequence[Scope] = (MAIN,), priced: set[str] | None = None
) -> list[RangeReview]:
    """One answer for each scope. Raises UsageError if no month is scored, or not all at one lead.

    Its `scorecards` also have the columns of `cost_totals` and the number of `months`. Its `leaderboard` has
    `best_rank`, `worst_rank` and each agent's worst `verdict`. In each table, `month` names the range.
    With `priced`, it has only the verdicts, and the costs of those agents.
    """
    rules = {month: each for month, each in results.rules().items() if month in months}
    if not rules:
        raise UsageError("None of these months has been scored. `bandwatch run --from M --to M` scores them.")
    latest, counts = rules[max(rules)], results.read("rows", months)
    if unlike := sorted(set(counts["month"].drop(scored_alike(counts, rules, latest).index))):
        raise UsageError(
            f"{listed(unlike)} and {max(rules)} were scored with different min_lead, allow_late or forecasts "
            "settings, so they cannot be pooled. Choose other months, or score them again alike."
        )
    name, needed = pooled.range_name(list(rules)), scopes[0] if len(scopes) == 1 else None

    @cache
    def whole(table: str) -> DataFrame:
        if priced is None or table in ("scorecards", "hits"):
            columns = pooled.SLICE_COLUMNS if table == "slices" else ()
            return results.read(table, months, scope=needed, columns=columns)
        where = {"dimension": "series", "agent": priced}
        return results.read(table, months if table == "slices" and priced else [], scope=needed, where=where)

    def of_scope(scope: Scope) -> RangeReview:
        def read(table: str) -> DataFrame:
            return in_scope(whole(table), scope).drop(columns="revision", errors="ignore")

        monthly, boards, rivals, losses = map(read, ("scorecards", "leaderboard", "rivals", "losses"))
        found, notes = sorted(monthly["month"].unique()), []
        if empty := [month for month in rules if month not in found]:
            notes.append(f"There are no bands here for {listed(empty, 6)}.")
        if hindrance := _why_no_ranking(monthly, boards, rivals, losses):
            notes.append(hindrance)
            boards, rivals, losses = boards[:0], rivals[:0], losses[:0]
        slices = pooled.pooled_slices(read("slices")).assign(month=name)
        cards = pooled.pooled_scorecards(monthly, read("hits"), slices, latest)
        costs = costs_table(slices, results.prices)
        tables = {
            "scorecards": cards.assign(month=name).merge(cost_totals_table(costs), "left"),
            "leaderboard": pooled.pooled_leaderboard(boards, rivals, losses, cards, latest.baseline),
            "costs": costs,
            "slices": slices,
            "rows": pooled.pooled_rows(read("rows")),
        }
        tables = {key: without_scope(frame).assign(month=name) for key, frame in tables.items()}
        return RangeReview(months[0], months[-1], scope, latest, found, tables, notes, monthly)

    return list(map(of_scope, scopes))


def review_range(results: ResultsStore, first: str, last: str, scopes: Sequence[Scope]) -> list[RangeReview]:
    """A review for each scope, beside as many months before. Raises UsageError if they cannot be pooled."""
    reviews, rules = pool(results, months := month_range(first, last), scopes), results.rules()
    unscored = [month for month in months if month not in rules]
    alike = {month for month, each in rules.items() if each.leads_scored == reviews[0].rules.leads_scored}
    earlier = sorted(alike.intersection(history_months(add_months(first, -1), len(months))))
    ranked = {name for one in reviews for name in one.tables["leaderboard"].dropna(subset="rank")["agent"]}
    blameless = ("demand_shift", "data_quality", "capacity_at_risk")
    alerts = [alert for alert in Ledger(results).open_alerts() if alert.kind not in blameless]
    for review, before in zip_longest(reviews, pool(results, earlier, scopes, ranked) if earlier else ()):
        review.alerted = frozenset(one.agent_of(figures) for one in alerts for figures in one.figures or [{}])
        if unscored:
            review.notes.insert(0, f"Not scored, and so left out: {listed(unscored, 6)}.")
        if before and before.months:
            review.before = replace(before, first=before.months[0], last=before.months[-1])
    return reviews


def _why_no_ranking(cards: DataFrame, boards: DataFrame, rivals: DataFrame, losses: DataFrame) -> str:
    tables = cards[cards["periods"] > 0], boards, losses, boards[boards["rivals"] > 0], rivals
    scored, ranked, with_losses, contested, with_rivals = ({*rows["month"].unique()} for rows in tables)
    if contested - with_rivals and cards.groupby("month")["agent"].nunique().max() > MOST_POOLED_AGENTS:
        return f"There is no pooled ranking of more than {MOST_POOLED_AGENTS} agents."
    failed = listed(sorted((contested - with_rivals) | (scored - (ranked & with_losses))), 6)
    return failed and f"There is no pooled ranking until {failed} is run again: it lacks a table."
