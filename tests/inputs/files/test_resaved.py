"""Ordinary inputs give their clean result, whatever separator, encoding, letter case and dates they have."""

import pandas as pd
import pytest

from tests.inputs.files.helpers import SAMPLE_OPTIONS, SAMPLES, assert_same, read

TIMES = ("ds", "cutoff", "timestamp", "backtestwindow_start_time")


@pytest.mark.parametrize("sample", ["prophet.csv", "amazon_forecast.csv", "autogluon.csv"])
@pytest.mark.parametrize(
    ("separator", "decimal", "encoding", "case", "dates"),
    [
        (";", ",", "cp1252", str.title, "%d.%m.%Y"),
        ("\t", ".", "utf-16", str.upper, "%m/%d/%Y %I:%M %p"),
        ("|", ".", "utf-8-sig", str.lower, "%b %d, %Y"),
    ],
)
def test_a_sample_that_was_saved_another_way(sample, separator, decimal, encoding, case, dates):
    frame = pd.read_csv(SAMPLES / sample).assign(remark="café")
    for name in frame.columns.intersection(TIMES):
        frame[name] = pd.to_datetime(frame[name]).dt.strftime(dates)
    frame.rename(columns=case).to_csv("f.csv", sep=separator, decimal=decimal, encoding=encoding, index=False)
    assert_same(read("f.csv", *SAMPLE_OPTIONS[sample]), read(SAMPLES / sample, *SAMPLE_OPTIONS[sample]))
