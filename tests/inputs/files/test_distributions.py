"""Bands that are made from sample paths, or from a mean and a standard deviation."""

import json

import numpy as np
import pandas as pd
import pytest

from pipelines.common.errors import BandwatchError, UsageError
from tests.inputs.files.helpers import read, write

A = ("--agent=a", "--series=web")
# Of 9 samples the kth is the quantile k/10, so a 70% band ends halfway between two of them.
SAMPLES = [16, 1, 81, 4, 49, 9, 64, 25, 36]
BAND = "target_pct low high point"


@pytest.mark.parametrize("name", ["pred_boot_{}", "sample {}", "web_s{}", "sim.{}"])
def test_a_column_for_each_sample_path(name):
    pd.DataFrame([SAMPLES], ["2026-03-02"], list(map(name.format, range(9)))).to_csv("f.csv")
    frames = read("f.csv", *A, "--target-pct=70")
    assert frames.bands(BAND) == [(70, 2.5, 72.5, 25)]
    assert "Its bands are their quantiles" in frames.said


def test_sample_paths_need_a_level_that_they_can_reach():
    pd.DataFrame([SAMPLES], ["2026-03-02"]).add_prefix("path_").to_csv("f.csv")
    assert read("f.csv", *A, "--target-pct=90", "--below-pct=0").bands("low high") == [(None, 81)]
    with pytest.raises(UsageError, match="--target-pct PERCENT"):
        read("f.csv", *A)
    with pytest.raises(BandwatchError, match="line 2: 9 are too few"):
        read("f.csv", *A, "--target-pct=90")


def test_a_sound_sampler_with_few_paths_keeps_its_promise():
    draws = np.random.default_rng(1).exponential(size=(4000, 20))
    days = pd.date_range("2026-01-01", periods=len(draws), freq="h")
    pd.DataFrame(draws[:, 1:], days).add_prefix("draw_").to_parquet("f.parquet")
    bands = read("f.parquet", *A, "--target-pct=80")["forecast_bands"]
    # NumPy's default quantiles would cover 72%.
    assert pd.Series(draws[:, 0]).between(bands["low"], bands["high"]).mean() == pytest.approx(0.8, abs=0.02)


def test_a_row_for_each_sample_is_never_pooled_across_an_unused_column():
    stores = {"east": SAMPLES, "west": range(100, 119)}
    rows = [f"2026-03-02,{store},{store}{n},{x}\n" for store in stores for n, x in enumerate(stores[store])]
    write("f.csv", "date,store,sample_id,predicted\n" + "".join(rows))
    with pytest.raises(UsageError, match="--map series=store"):
        read("f.csv", *A, "--target-pct=80")
    frames = read("f.csv", "--agent=a", "--target-pct=80", "--map=series=store")
    assert frames.bands("series low high") == [("east", 1, 81), ("west", 101, 117)]


def test_samples_in_a_list_and_in_a_hub():
    write("f.json", json.dumps([{"date": "2026-03-02", "paths": SAMPLES}]))
    assert read("f.json", *A, "--target-pct=80", "--map=samples=paths").bands(BAND) == [(80, 1, 81, 25)]
    rows = "".join(f"US,2026-03-14,sample,{n},{x}\n" for n, x in enumerate(SAMPLES))
    header = "location,target_end_date,output_type,output_type_id,value"
    write("hub/2026-03-07-m.csv", f"{header}\nUS,2026-03-14,mean,,500\n{rows}")
    frames = read("hub", "--target-pct=80", "--map=samples=value")
    assert frames.bands("agent series low high") == [("m", "US", 1, 81)]


@pytest.mark.parametrize(
    ("names", "options"),
    [
        *((names, []) for names in ("mean,sd", "loc,scale", "Forecast,Standard Deviation", "mu,sigma")),
        *((names, []) for names in ("web_mean,web_std", "yhat,yhat_std")),
        ("centre,spread", ["--map=point=centre", "--map=sd=spread"]),
    ],
)
def test_a_mean_and_a_standard_deviation(names, options):
    frames = read(write("f.csv", f"date,{names}\n2026-03-02,100,5\n"), *A, "--target-pct=95", *options)
    assert frames.bands(BAND) == [pytest.approx((95, 100 - 5 * 1.959964, 100 + 5 * 1.959964, 100))]
    assert "normal distribution" in frames.said


@pytest.mark.parametrize(
    ("names", "values", "message"),
    [("mean,sd", "100,-5", "is negative"), ("loc,scale,df", "100,5,3", "no known layout")],
)
def test_what_is_no_normal_distribution_is_refused(names, values, message):
    with pytest.raises(BandwatchError, match=message):
        read(write("f.csv", f"date,{names}\n2026-03-02,{values}\n"), *A, "--target-pct=95")


def test_stated_bounds_come_before_made_ones_and_statistics_of_actuals_make_none():
    write("f.csv", "date,mean,sd,lower,upper\n2026-03-02,100,5,80,130\n")
    assert read("f.csv", *A, "--target-pct=95").bands("low high") == [(80, 130)]
    write("g.csv", "unique_id,ds,mean,std,y\nweb,2026-03-02,90,2,120\n")
    assert list(read("g.csv")) == ["realised_demand"]
    assert read("f.csv", "g.csv", *A, "--target-pct=95").bands("low high") == [(80, 130)]
