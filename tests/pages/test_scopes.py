"""Leads, groups, ranges and the month so far, as files and as live pages."""

import html
import re
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from pipelines.common.links import page_path, range_path
from pipelines.inputs.warehouse.loader import load_frames
from pipelines.pages import site as live
from pipelines.pages.site import NoSuchPageError
from pipelines.runs.watch import watch
from scoring.schema.scope import MAIN, Scope
from tests.alerts.deployment import LAST, Deployment, write_settings
from tests.alerts.test_early_warnings import Watched, day, days, rows
from tests.pages.months import MONTH, MONTH_BEFORE, bands, report, section, text

pytestmark = pytest.mark.slow

STORAGE_AHEAD = Scope("28d", "team", "storage")
SERIES = [
    {"name": "disk", "labels": {"team": "storage"}, "shortfall_cost": 3, "idle_cost": 1},
    {"name": "api", "labels": {"team": "web"}},
]


def issued(ahead, **options):
    both = bands("a", periods=200, **options)
    return both.assign(issued_at=both["period"] - pd.Timedelta(days=ahead))


def month_of(month, misses_ahead):
    """Nine in ten are covered, except on `disk` 30 days ahead. A miss is 10 above, a hit 10 under the top."""
    near = [issued(1, above=20, series=name, month=month) for name in ("api", "disk")]
    far = [
        issued(30, above=10, below=10, month=month),
        issued(30, above=misses_ahead, series="disk", month=month),
    ]
    return pd.concat([*near, *far], ignore_index=True)


def sources(both):
    demand = both[["series", "period", "actual"]].drop_duplicates()
    return {"forecast_bands": both.drop(columns="actual"), "realised_demand": demand}


def test_a_report_says_when_longer_leads_do_worse():
    summary = text(section(report(month_of(MONTH, 140)), "summary"))
    assert "Judged on the latest bands: typically 24 hours ahead." in summary
    assert "do worse: a covered 60% of 90% promised" in summary


def test_leads_groups_ranges_and_the_month_so_far(bandwatch, monkeypatch):
    deployment = write_settings(Deployment(scoring={"leads": ["28d"], "group_by": ["team"]}, series=SERIES))
    deployment.score(MONTH_BEFORE, **sources(month_of(MONTH_BEFORE, 60)))
    deployment.score(MONTH, **sources(month_of(MONTH, 140)))
    site = deployment.monitor.site()

    page = site.agent(MONTH, "a", STORAGE_AHEAD)
    assert text(section(page, "agent")).startswith("a ▼ overconfident at 28d for team storage")
    # 140 misses and 60 hits, each 10 from the top.
    assert "Holding the top of its 90% band cost 4,800 , over 1 priced series." in text(page)
    assert re.search(r"Cost disk 90% band 30% ▼ overconfident \+\d", text(page))
    assert "issued at least 28d ahead: typically 30 days ahead." in page
    assert (
        "All ● calibrated covered 90% ▼ overconfident covered 60% "
        "team storage ● calibrated covered 90% ▼ overconfident covered 30% "
        "team web ● calibrated covered 90% ● calibrated covered 90%"
    ) in text(section(page, "scopes"))
    assert page_path(MONTH, "a", Scope("28d", "team", "web")) in html.unescape(page)
    assert page_path(MONTH, scope=STORAGE_AHEAD) in html.unescape(page := site.month(None, MAIN))
    assert "▼ 1 overconfident" in text(section(page, "scopes"))
    assert text(section(site.agent(MONTH, "a", MAIN), "agent")).startswith("a ▼ overconfident at 28d")

    # 200 of 400 are covered, and the cost is 3 × 200 × 10 + 200 × 10.
    page = site.range(None, None, STORAGE_AHEAD)
    assert "Over 2 months together, 1 of 1 agent broke a promise at 28d for team storage." in page
    assert "disk a , 90% band 2,000 2,000 8,000 75%" in text(section(page, "costs"))
    assert "That is the median of these months" in page
    assert range_path(MONTH_BEFORE, MONTH) in html.unescape(page)
    monkeypatch.setattr(live, "MOST_POOLED_SCORECARDS", 1)
    assert "too many for a page" in site.range(None, None, MAIN)

    month_of(MONTH, 140).to_csv("march.csv", index=False)
    options = ["--lead", "4w", "--by", "team"]
    bandwatch("report", *options, "--out", "stored.html")
    bandwatch("score", "march.csv", *options, "--report", "scored.html")
    for page in (Path("stored.html").read_text(), Path("scored.html").read_text()):
        assert "covered 30%" in section(page, "agent-1")
        assert "kept its promises at 28d for team web." in section(page, "group-1-summary")
        assert 'href="#group-1-summary"' in section(page, "scopes")
    bandwatch("report", "--from", "2026-01", "--to", MONTH, *options, "--out", "range.html")
    assert "left out: 2026-01" in section(page := Path("range.html").read_text(), "summary")
    assert "overconfident beyond chance 50%" in text(section(page, "scorecards"))
    assert "leads was 28d" in bandwatch("report", "--lead", "7d", "--out", "no.html", status=2).stderr

    load_frames(deployment.settings, sources(issued(1, above=190, month="2026-04")))
    watch(deployment.monitor, date(2026, 4, 8))
    assert "Early warning for a." in section(site.month(None, MAIN), "watch")
    for page in (site.agent("2026-04", "a", MAIN), site.agent(MONTH, "a", MAIN)):
        assert "Provisional: April 2026" in page
        assert "Misses against the allowance" in section(page, "watch")
    with pytest.raises(NoSuchPageError):
        site.agent("2026-04", "b", MAIN)


def test_the_month_so_far_is_shown_by_scope_and_an_alert_counts_once_with_its_parts():
    deployment = Watched(scoring={"group_by": ["team"]}, series=SERIES)
    disk, api = rows(day(-27), day(17), days(10, 17), "disk"), rows(day(-27), day(17), series="api")
    stops = api["forecast_bands"].query(f"period < '{day(9)} 00:00Z'").assign(agent="old")
    deployment.load(disk, api, api | {"forecast_bands": stops})
    deployment.look(day(17))
    site, storage, web = deployment.monitor.site(), Scope(None, "team", "storage"), Scope(None, "team", "web")

    # Four periods a day: 17 days of `cpu`, and 8 of `old`.
    page = site.month(LAST, storage)
    assert text(section(page, "watch")).startswith("Early warning for cpu. for team storage")
    assert re.search(r"Periods cpu ▼ early warning 90% \d+% 68 1 row", text(section(page, "watch")))
    assert "team storage ▼ early warning team web view" in text(section(page, "scopes"))
    assert page_path(LAST, "cpu", storage) in html.unescape(page)
    shown = text(section(site.month(LAST, web), "watch"))
    assert shown.startswith("old stopped forecasting.")
    assert "<h1><bdi>Early warning for cpu.</bdi></h1>" in (page := site.month(LAST, MAIN))
    assert "<p><bdi>old stopped forecasting.</bdi>" in page
    assert re.search(r"old ✕ stopped 90% \d+% 32", shown)
    assert text(section(site.agent(LAST, "cpu", web), "watch")).startswith("cpu no warning for team web")
    with pytest.raises(NoSuchPageError):
        site.month(LAST, Scope("28d"))

    warning, part = (alert for alert in deployment.ledger.open_alerts() if alert.agent == "cpu")
    assert part.is_group_part
    for resolved, parts in (([], 1), ([warning.key], 0)):
        # A part that outlasts its alert takes its place.
        deployment.alerting.resolve(resolved)
        page = site.alerts()
        assert 'Alerts <b class="count">2</b>' in page
        assert text(section(page, "alerts")).startswith("2 open alerts")
        assert text(page).count("the part for team storage") == parts
