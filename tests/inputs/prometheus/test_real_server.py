"""Demand from a real Prometheus equals demand from a file, and a month that it cannot give is an error."""

import json
import re
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pipelines.common.errors import BandwatchError, TransientError
from pipelines.inputs.prometheus import reader
from pipelines.inputs.reader import ExpiredError
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import score_month
from pipelines.settings.file import load_settings
from scoring.schema.sources import DEMAND
from tests.alerts.deployment import Deployment, write_settings
from tests.support.environment import PROJECT, shared_data
from tests.support.prometheus import prometheus

pytestmark = pytest.mark.slow
ZONE = "Europe/Brussels"
HALF_AN_HOUR = pd.Timedelta("30min")
# October has a day of 25 hours there. The server's data starts in the middle of September.
HOURS = pd.date_range("2023-09-15", "2023-11-02", freq="h", tz=ZONE).tz_convert("UTC")
OCTOBER = HOURS[HOURS.tz_convert(ZONE).month == 10]
CORES = pd.Series(np.arange(len(HOURS)) * 37 % 101 + 0.5, HOURS)
HOURLY = "max_over_time(cores[1h])"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    mid_hour = CORES.shift(freq=HALF_AN_HOUR)
    samples = {
        'cores{cluster="web",team="shop"}': mid_hour,
        'cores{cluster="db \\"ü\\"",team="storage"}': 2 * mid_hour,
        'on_the_hour{cluster="web"}': CORES,
        'newcomer{cluster="web"}': mid_hour["2023-10-20":],
    }
    with prometheus(tmp_path_factory.mktemp("prometheus"), samples) as url:
        yield url


def site(url, query=HOURLY, timezone=ZONE, scoring=None, **more):
    settings = {"url": url, "query": query, "series": "{cluster}", **more}
    return Deployment(timezone=timezone, prometheus=settings, scoring=scoring or {})


def demand(site, month="2023-10"):
    chunks = list(site.monitor.read_month(DEMAND, month))
    assert all(chunk.schema == DEMAND.schema for chunk in chunks)
    return pa.concat_tables(chunks).to_pandas().pivot(index="period", columns="series", values="actual")


def test_each_hour_has_its_own_value_also_where_the_clocks_go_back(url):
    found = demand(site(url))
    assert list(found.index) == list(OCTOBER)
    assert len(found) == 745
    assert list(found["web"]) == list(found['db "ü"'] / 2) == list(CORES[OCTOBER])


def test_a_sample_on_the_hour_is_kept_to_the_period_that_it_starts_by_an_offset(url):
    assert list(demand(site(url, "last_over_time(on_the_hour[1h] offset 1ms)"))["web"]) == list(
        CORES[OCTOBER]
    )


def test_days_follow_the_local_clock(url):
    counts = demand(site(url, "count_over_time(cores[$__interval])", step="1d"))["web"].tz_convert(ZONE)
    assert list(counts.index) == list(pd.date_range("2023-10-01", "2023-10-31", tz=ZONE))
    assert list(counts) == [24] * 28 + [25, 24, 24]


def test_more_steps_than_one_request_may_hold(url):
    assert len(demand(site(url, 'last_over_time(cores{team="shop"}[2h])', step="2m"))) == 745 * 30


def test_many_series_are_asked_for_in_short_ranges(url, monkeypatch):
    monkeypatch.setattr(reader, "_POINTS_PER_REQUEST", 200)
    sizes = [len(chunk) for chunk in site(url).monitor.read_month(DEMAND, "2023-10")]
    assert (max(sizes), sum(sizes)) == (200, 2 * 745)


def test_a_range_with_too_many_samples_is_halved_until_it_fits(tmp_path):
    samples = {f'cores{{node="{node}"}}': CORES.shift(freq=HALF_AN_HOUR) for node in range(4)}
    with prometheus(tmp_path, samples, "--query.max-samples=300") as url:
        total = site(url, "sum(max_over_time(cores[1h]))", series="all")
        assert list(demand(total)["all"]) == list(4 * CORES[OCTOBER])
        assert total.monitor.reads["rows"] == 745 and 10 < total.monitor.reads["queries"] < 40
        with pytest.raises(BandwatchError, match=r"HTTP 422 .*too many samples.*Check prometheus\.query"):
            demand(site(url, "sum(max_over_time(cores[30d]))", series="all"))


def test_a_series_may_start_late(url):
    assert demand(site(url, "max_over_time(newcomer[1h])")).index[0] == pd.Timestamp("2023-10-20", tz="UTC")


def test_the_other_labels_are_kept(url):
    labels = site(url).monitor.reader_of(DEMAND).read_labels("2023-10")
    assert dict(zip(labels["series"], labels["team"], strict=True)) == {"web": "shop", 'db "ü"': "storage"}


@pytest.mark.parametrize("month", ["2023-08", "2023-09"])
def test_a_month_past_the_retention_is_no_thin_month(url, month):
    with pytest.raises(ExpiredError, match=f"nothing from the start of {month}.*retention"):
        demand(site(url), month)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"query": "max_over_time(corse[1h])"}, "no result in 2023-10. Check prometheus.query"),
        ({"query": "max_over_time(cores[1h)"}, "HTTP 400 .*parse error.*Check prometheus.query"),
        ({"series": "cpu"}, "two results named 'cpu', with cluster=.*sum without"),
        ({"series": "{zone}"}, "labels cluster and team, but prometheus.series needs 'zone'"),
        ({"series": None}, "Name it with prometheus.series"),
        ({"url": "{url}/elsewhere"}, "HTTP 404 .*Check prometheus.url"),
    ],
)
def test_a_wrong_setting_is_named_and_not_retried(url, settings, message):
    with pytest.raises(BandwatchError, match=message) as caught:
        demand(site(**{**settings, "url": settings.get("url", url).format(url=url)}))
    assert not isinstance(caught.value, TransientError)


def scorecards(bandwatch, *command):
    cards = pd.DataFrame(json.loads(bandwatch(*command, "--format", "json").stdout))
    return cards.drop(columns=["revision", "scored_at"], errors="ignore")


def write_bands():
    """They cover the web's demand up to 90, and none of the database's, which is never 0."""
    bands = pd.DataFrame({"agent": "a", "period": OCTOBER, "target_pct": 90, "low": 0})
    pd.concat([bands.assign(series="web", high=90), bands.assign(series='db "ü"', high=0)]).to_csv(
        "bands.csv", index=False
    )
    return int((CORES[OCTOBER] <= 90).sum())


def test_the_documented_set_up_passes_doctor_and_groups_by_a_label(url, bandwatch, monkeypatch):
    page = (PROJECT / "docs/reference/sources.md").read_text()
    example = re.search(r"\[prometheus\]\n.*?(?=```)", page, re.DOTALL)[0]
    example = example.replace("http://prometheus:9090", url).replace("cluster:cores_used", "cores")
    Path("bandwatch.toml").write_text(f'timezone = "{ZONE}"\n[scoring]\ngroup_by = ["team"]\n{example}')
    monkeypatch.setenv("PROMETHEUS_TOKEN", "n0t-checked")
    covered = write_bands()
    bandwatch("load", "bands.csv")
    checks = bandwatch("doctor", "--month", "2023-10").stdout
    assert "1,490 rows for 2023-10 from Prometheus" in checks
    assert "1,490 of 1,490 (100%)" in checks
    assert "retention" in bandwatch("doctor", "--month", "2023-09", status=1).stdout

    score_month(Monitor(load_settings()), "2023-10")
    teams = scorecards(bandwatch, "show", "scorecards", "--by", "team")
    assert dict(zip(teams["group"], teams["covered"], strict=True)) == {"shop": covered, "storage": 0}


def test_a_saved_answer_is_scored_as_a_file(url, bandwatch):
    ends = {"start": OCTOBER[1].timestamp(), "end": OCTOBER[-1].timestamp() + 3600, "step": "1h"}
    answer = httpx.get(f"{url}/api/v1/query_range", params={"query": HOURLY, **ends})
    Path("answer.json").write_bytes(answer.content)
    write_settings(Deployment(timezone=ZONE))
    covered = write_bands()
    cards = scorecards(bandwatch, "score", "bands.csv", "answer.json", "--map", "series=cluster")
    assert cards[["periods", "covered"]].values.tolist() == [[1490, covered]]
    assert "--map series=" in bandwatch("score", "bands.csv", "answer.json", status=2).stderr

    Path("answer.json").write_text(json.dumps(answer.json() | {"warnings": ["a store is down"]}))
    assert "may be partial" in bandwatch("score", "bands.csv", "answer.json", status=1).stderr


@pytest.mark.parametrize(("timezone", "month"), [("UTC", "2023-03"), (ZONE, "2023-03"), (ZONE, "2023-10")])
def test_vm_demand_gives_the_daily_peaks_of_the_file(vm_demand, timezone, month):
    url, hourly = vm_demand
    days = hourly["period"].dt.tz_convert(timezone).dt.normalize()
    peaks = hourly.groupby([days, "series"])["actual"].max().unstack().loc[month]
    found = demand(site(url, "max_over_time(vms[$__interval])", timezone, step="1d"), month)
    assert found.shape == (31, 4)
    assert found.to_dict() == peaks.to_dict()


def test_vm_demand_by_the_hour_gives_the_scorecards_of_its_daily_peaks(vm_demand, bandwatch):
    url, hourly = vm_demand
    bands = pd.read_csv(shared_data("vm-demand/forecast_bands.csv.gz"))
    bands[bands["period"].str.startswith("2023-10")].to_csv("bands.csv", index=False)
    days = hourly["period"].dt.tz_convert(ZONE).dt.date
    hourly.groupby(["series", days])["actual"].max().to_csv("peaks.csv")

    write_settings(Deployment(timezone=ZONE))
    from_files = scorecards(bandwatch, "score", "bands.csv", "peaks.csv")
    assert list(from_files["periods"]) == [4 * 31] * 3
    bandwatch("load", "bands.csv")
    by_hour = site(url, "max_over_time(vms[1h])", ZONE, {"aggregate": "max", "period_length": "1d"})
    score_month(by_hour.monitor, "2023-10")
    pd.testing.assert_frame_equal(scorecards(bandwatch, "show", "scorecards"), from_files)


@pytest.fixture(scope="module")
def vm_demand(tmp_path_factory):
    hourly = pd.read_csv(shared_data("vm-demand/hourly_demand.csv.gz"))
    hourly["period"] = pd.to_datetime(hourly["period"], utc=True)
    time = hourly["period"]
    hourly = hourly[time.between("2023-02-28", "2023-04-02") | time.between("2023-09-30", "2023-11-02")]
    samples = {
        f'vms{{cluster="{name}"}}': rows.set_index("period")["actual"].shift(freq=HALF_AN_HOUR)
        for name, rows in hourly.groupby("series")
    }
    with prometheus(tmp_path_factory.mktemp("vm-demand"), samples) as url:
        yield url, hourly
