"""The figures that each asset shows. Explanation and advice are on the pages."""

from operator import attrgetter
from pathlib import Path
from statistics import fmean

import dagster as dg
import pandas as pd

from pipelines.alerts.sending import unrouted_warning
from pipelines.common.links import ALERTS_PATH, live_link, page_path
from pipelines.common.wording import count, month_name, percent, short_name
from pipelines.inputs.snapshots.snapshot import Snapshot
from pipelines.orchestration.ui.tables import Metadata, agents_table, attributes, bounded_table
from pipelines.pages.charts.allowance import misses_against_allowance
from pipelines.pages.charts.coverage import promises_by_agent
from pipelines.pages.charts.drawing import Chart
from pipelines.pages.charts.verdict_grid import verdict_grid
from pipelines.review.figures.results import Coverage, Level, Status, typed
from pipelines.review.month import MonthReview
from pipelines.review.month_so_far import WatchedLevel, WatchReview
from pipelines.review.text import sentences
from pipelines.runs.monitor import Monitor
from pipelines.settings.model import Settings


def live_page(settings: Settings, path: str) -> dg.MetadataValue:
    if link := live_link(settings, path):
        return dg.MetadataValue.url(link)
    return dg.MetadataValue.text("Set report_url to where `bandwatch serve` is reached, to have a link here.")


def chart_metadata(name: str, chart: Chart | None, agent: str | None = None) -> Metadata:
    return {name: dg.MetadataValue.md(chart.markdown(agent))} if chart else {}


def snapshot_metadata(snapshot: Snapshot) -> Metadata:
    return {"dagster/partition_row_count": snapshot.digest.rows, "snapshot": snapshot.name}


def summary_metadata(review: MonthReview, latest: MonthReview | None = None) -> Metadata:
    """All of `scorecards`' metadata that earlier months can change. Dagster plots the numbers by month.

    The overview shows whichever month ran last, so an older one also tells how the `latest` stands.
    """
    summary = [f"{month_name(review.month)}:", sentences.headline(review)]
    if latest:
        summary.append(f"A later month was scored before it. {month_name(latest.month)}:")
        summary.append(sentences.headline(latest))
    summary += [*sentences.judged_at(review, review.rules), review.longer_leads or ""]
    return {
        "summary": " ".join(summary).strip(),
        "pages": live_page(review.settings, page_path(review.month)),
        "agents": len(review.agents),
        "overconfident_agents": review.tally[Status.OVERCONFIDENT],
        "stopped_agents": sum(agent.has_stopped for agent in review.agents),
        # Dagster keeps showing a key's last value, so this one is never left out.
        **(agents_table("attention", review.troubled, review.month) or {"attention": "No agent needs it."}),
        "data": " ".join([*review.data_problems, sentences.rows_scored(review)]),
    }


def scorecard_metadata(review: MonthReview, latest: MonthReview | None = None) -> Metadata:
    levels = _worst_first(review)
    gaps = [100 * level.covered / level.periods - level.target_pct for level in levels if level.periods]
    stated = sorted(filter(None, (agent.probabilities for agent in review.agents)), key=attrgetter("badness"))

    def show(table: str) -> str:
        return f"bandwatch show {table} --month {review.month}"

    def scorecard(level: Level) -> Metadata:
        covered = f"{level.coverage_pct}% of {level.periods:,}" if level.periods else None
        missed = f"{level.under_provisioned:,} above, {level.over_provisioned:,} below"
        return _verdict(level) | {"covered": covered, "missed": missed}

    probability = attributes("agent", "verdict", "events", "brier", "ece")
    summary = summary_metadata(review, latest)
    # The figures come first.
    stories = {name: summary.pop(name) for name in list(summary) if name.startswith(("attention", "data"))}
    return {
        **summary,
        "rows_scored": review.rows.scored,
        "rows_not_scored": review.rows.read - review.rows.scored,
        # A month with nothing scored has no gap, not one of 0.
        **({"mean_gap_pct": round(fmean(gaps), 1), "worst_gap_pct": round(min(gaps), 1)} if gaps else {}),
        **chart_metadata("chart_promises", promises_by_agent(review)),
        **bounded_table("scorecards", levels, scorecard, show("scorecards")),
        **bounded_table("probabilities", stated, probability, show("probabilities")),
        **stories,
    }


def trend_metadata(review: MonthReview) -> Metadata:
    def trend(level: Level) -> Metadata:
        lately = f"{percent(level.window_coverage_pct)} in {level.window_months} mo"
        return _verdict(level) | {"severity": level.severity, "streak": level.streak, "lately": lately}

    broken = [agent.failed[0] for agent in review.agents if agent.failed]
    whole = f"bandwatch show trends --month {review.month}"
    return {
        "month": month_name(review.month),
        "lead": next(sentences.judged_at(review, review.rules), "No band has an issue time."),
        "pages": live_page(review.settings, page_path(review.month)),
        "critical_agents": sum(result.severity == "critical" for result in broken),
        "longest_streak": max((one.streak or 0 for one in broken if isinstance(one, Level)), default=0),
        **chart_metadata("chart_verdicts", verdict_grid(review)),
        **bounded_table("trends", _worst_first(review), trend, whole),
    }


def report_metadata(settings: Settings, month: str, path: Path) -> Metadata:
    return {
        "pages": live_page(settings, page_path(month)),
        "path": dg.MetadataValue.path(path),
        "get_a_copy": f"bandwatch report --month {month} --out report.html",
    }


def alert_metadata(monitor: Monitor, month: str) -> Metadata:
    alerts, unrouted = monitor.ledger.alerts([month]), unrouted_warning(monitor.alerting, [month])
    shown = alerts[["severity", "state", "summary", "delivery"]].to_dict("records")
    still_open = len(monitor.ledger.open_headlines())
    return {
        "summary": f"This run left {count(still_open, 'alert')} open, of any month. Below: those of {month}.",
        "open_now": live_page(monitor.settings, ALERTS_PATH),
        **({"warning": unrouted} if unrouted else {}),
        **bounded_table("alerts", shown, dict, f"bandwatch show alerts --month {month}"),
        "dagster/row_count": len(alerts),
        "open_alerts": still_open,
    }


def correction_metadata(month: str, corrections: pd.DataFrame) -> Metadata:
    def cells(change: Coverage) -> Metadata:
        return {
            "agent": short_name(change.agent),
            "promised": change.promise,
            "series": short_name(change.series),
            "covered": percent(change.coverage_pct),
            "add to high": change.headroom,
            "add to low": change.low_change,
        }

    changes = typed(Coverage, corrections.dropna(subset=["evidence", "coverage_pct"]))
    changes.sort(key=lambda change: change.coverage_pct - change.target_pct)
    table = bounded_table("corrections", changes, cells, f"bandwatch show corrections --month {month}")
    return {**table, "dagster/row_count": len(corrections)}


def watch_metadata(review: WatchReview) -> Metadata:
    def cells(level: WatchedLevel) -> Metadata:
        return {
            "agent": level.who,
            "so far": review.marked_status(level),
            "promised": level.promise,
            "covered": percent(level.coverage_pct),
            "periods": level.periods,
            "warned on": level.warned_on,
        }

    metadata = {
        "summary": f"{review.headline} {review.caveat}",
        "as_of": review.as_of.isoformat(),
        "warned_agents": len(review.warnings),
        **bounded_table("missing_data", review.problems, attributes("summary"), "bandwatch show watch"),
        **bounded_table("month_so_far", review.by_agent, cells, "bandwatch show watch"),
    }
    for worst in review.by_agent[:1]:
        metadata |= chart_metadata("chart_misses", misses_against_allowance(review, worst), worst.who)
    return metadata


def _worst_first(review: MonthReview) -> list[Level]:
    return sorted((level for agent in review.agents for level in agent.levels), key=attrgetter("badness"))


def _verdict(level: Level) -> Metadata:
    verdict = f"{level.status.mark}\xa0{level.status.label}"
    return {"agent": level.agent, "promised": level.promise, "verdict": verdict}
