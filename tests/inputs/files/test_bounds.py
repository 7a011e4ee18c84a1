"""Quantiles and intervals, in columns or in rows, however a tool names them."""

import pytest

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.layouts import recognise_layout
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.text import Header
from tests.inputs.files.helpers import read, write

A = ("--agent=a", "--series=web")


def one_row(columns, *options, values="90,110"):
    return read(write("f.csv", f"date,{columns}\n2026-03-02,{values}\n"), *options)


@pytest.mark.parametrize(
    ("columns", "level"),
    [
        *((names, 80) for names in ("q10,q90", "P10,P90", "0.1,0.9", "q0.1,q0.9", "Q_10,Q_90", "10%,90%")),
        *((names, 80) for names in ("X0.1,X0.9", "X10.,X90.", "10th percentile,90th percentile")),
        *(
            (names, 80)
            for names in ("Lo 80,Hi 80", "Lo.80,Hi.80", "lower_80,upper_80", "80%_lower,80%_upper")
        ),
        ("quantile_0.025,quantile_0.975", 95),
        ("q025,q975", 95),
        ("p0.5,p99.5", 99),
        ("y_q0.05,y_q0.95", 90),
        ("yhat1 5.0%,yhat1 95.0%", 90),
        ("yhat_lower_0.9,yhat_upper_0.9", 90),
        ("Day-ahead P10,Day-ahead P90", 80),
        *((names, 80) for names in ("lo_10,hi_90", "q010,q090", "q100,q900", "q0_1,q0_9", "lo_0.1,hi_0.9")),
        *((names, 80) for names in ("lower_p10,upper_p90", "p10_lower,p90_upper", "Low (P10),High (P90)")),
        ("Low (P90),High (P10)", 80),
        ("lower_5,upper_95", 90),
        *((names, 95) for names in ("L95,U95", "lower_bound_95,upper_bound_95", "p2_5,p97_5")),
        *((names, 95) for names in ("lower_2_5,upper_97_5", "95% CI lower,95% CI upper")),
    ],
)
def test_each_spelling_gives_its_level(columns, level):
    (bounds,) = recognise_layout(Header(["date", *columns.split(",")]), ReadingOptions()).bounds
    assert bounds.quantiles == dict(zip((50 - level / 2, 50 + level / 2), columns.split(","), strict=True))


@pytest.mark.parametrize(
    ("columns", "level"),
    [("q10,q90", 80), ("lower_10,upper_99", 89), ("lower95(prediction(hits)),upper95(prediction(hits))", 95)],
)
def test_two_quantiles_make_a_band(columns, level):
    assert one_row(columns, *A).bands("agent series target_pct low high") == [("a", "web", level, 90, 110)]


@pytest.mark.parametrize(
    "columns",
    [
        "lower,upper",
        "lwr,upr",
        "ci_low,ci_high",
        "lower y,upper y",
        "pi_lower,pi_upper",
        "Lower Bound,Upper Bound",
        ".pred_lower,.pred_upper",
        ".conf_lo,.conf_hi",
    ],
)
def test_sides_without_a_level_ask_for_it(columns):
    with pytest.raises(UsageError, match="--target-pct"):
        one_row(columns, *A)
    assert one_row(columns, *A, "--target-pct=95").bands("target_pct low high") == [(95, 90, 110)]


@pytest.mark.parametrize(
    ("columns", "options", "owners"),
    [
        ("web_q0.1,web_q0.9,db_q0.1,db_q0.9", ["--agent=a"], [("a", "db"), ("a", "web")]),
        ("web_q0.1,web_q0.9,db_q0.1,db_q0.9", A, [("a", "db"), ("a", "web")]),
        ("ets_p10,ets_p90,xgb_p10,xgb_p90", A, [("ets", "web"), ("xgb", "web")]),
        ("M-q-10,M-q-90,N_ql0.1,N_ql0.9", A, [("M", "web"), ("N", "web")]),
        ("p10,p90,error_p10,error_p90", A, [("a", "web")]),
    ],
)
def test_what_comes_before_a_quantile_names_what_the_table_lacks(columns, options, owners):
    assert one_row(columns, *options, values="1,2,3,4").bands("agent series") == owners


def test_an_owner_is_added_to_the_tables_own_series():
    frames = one_row("agent,series,cpu_q10,cpu_q90,ram_q10,ram_q90", values="a,web,1,2,3,4")
    assert frames.bands("agent series low") == [("a", "web/cpu", 1), ("a", "web/ram", 3)]


@pytest.mark.parametrize("sides", ["lower,upper", "low,high", "forecast_lower,forecast_upper"])
def test_a_median_does_not_hide_the_sides_beside_it(sides):
    frames = one_row(f"{sides},p50", *A, "--target-pct=80", values="90,110,100")
    assert frames.bands("target_pct low high") == [(80, 90, 110)]


def test_a_width_gives_the_level():
    frames = one_row(".lower,.upper,.width", *A, values="90,110,0.8")
    assert frames.bands("target_pct low high") == [(80, 90, 110)]


@pytest.mark.parametrize(
    ("columns", "unused"),
    [
        ("p10,p90,lower,upper", ["lower", "upper"]),
        ("p10,p90,xgb_p10,xgb_p90", ["xgb_p10", "xgb_p90"]),
        ("lo_80,hi_80,hi_95,other", ["hi_95"]),
        ("q0.1,q0.9,q10,q90", ["q10", "q90"]),
        ("M-lo-80,M-hi-80,M-q-10,M-q-90", ["M-q-10", "M-q-90"]),
    ],
)
def test_a_bound_that_would_go_unused_is_refused_with_advice_that_works(columns, unused):
    advice = " ".join(f"--ignore {column}" for column in unused)
    with pytest.raises(UsageError, match=advice):
        one_row(columns, *A, values="1,2,3,4")
    assert one_row(columns, *A, *advice.split(), values="1,2,3,4").bands("target_pct low high") == [
        (80, 1, 2)
    ]


@pytest.mark.parametrize(
    ("columns", "agent"),
    [
        ("model,p10,p90", "ets"),
        ("model,low,high", "ets"),
        ("model,M-lo-80,M-hi-80", "M"),
        ("agent,M-lo-80,M-hi-80", "M"),
    ],
)
def test_a_model_is_the_agent_where_nothing_else_is(columns, agent):
    options = ("--series=web", "--target-pct=80")
    assert one_row(columns, *options, values="ets,1,2").bands("agent") == [(agent,)]
    assert one_row("model,p10,p90", *A, values="ets,1,2").bands("agent") == [("a",)]


def test_the_actual_is_not_taken_for_its_own_point_forecast():
    frames = one_row("y,y_q0.1,y_q0.9", *A, values="5,1,9")
    assert (frames.bands("point"), frames.actuals()) == ([(None,)], [("web", "2026-03-02", 5)])


def test_a_band_that_is_written_twice_is_read_once():
    assert one_row("M-lo-80,M-hi-80,M-q-10,M-q-90", *A, values="1,2,1,2").bands("low high") == [(1, 2)]


@pytest.mark.parametrize("columns", ["q1,q4", "cpu_p50,cpu_p95", "limit_lower,limit_upper", "growth 5%,v0.2"])
def test_look_alikes_beside_actuals_are_no_forecasts(columns):
    frames = one_row(f"actual,{columns}", "--series=web", values="5,1,2")
    assert list(frames) == ["realised_demand"]
    assert f"not used: '{columns.split(',')[0]}'" in frames.said


def test_a_model_without_a_band_is_named():
    frames = one_row("Naive,M-lo-80,M-hi-80,N-q-50", "--series=web", values="5,1,9,4")
    assert "not used: 'Naive' and 'N-q-50'" in frames.said


def test_quantile_columns_pair_for_each_agent():
    write("f.csv", "agent,date,p10,p90,p99\nA,2026-03-02,1,2,\nB,2026-03-02,1,,3\n")
    assert read("f.csv", "--series=web").bands("agent target_pct high") == [("A", 80, 2), ("B", 89, 3)]


@pytest.mark.parametrize(
    "levels",
    [
        ("0.1", "0.5", "0.9"),
        ("10", "50", "90"),
        ("10%", "50%", "90%"),
        ("p10", "median", "p90"),
        ("q010", "q050", "q090"),
    ],
)
@pytest.mark.parametrize(
    ("names", "options"),
    [("quantile,value", []), ("level,load", ["--map=quantile=level", "--map=value=load"])],
)
def test_a_row_for_each_quantile(levels, names, options):
    rows = zip(["mean", *levels], [99, 90, 100, 110], strict=True)
    write(
        "f.csv", f"model,series,date,{names},y\n" + "".join(f"m,web,2026-03-02,{q},{v},7\n" for q, v in rows)
    )
    frames = read("f.csv", *options)
    assert frames.bands("agent target_pct low high point") == [("m", 80, 90, 110, 100)]
    assert frames.actuals() == [("web", "2026-03-02", 7)]


def test_a_cell_that_is_no_quantile_is_refused():
    write("f.csv", "date,quantile,value\n2026-03-02,0.1,1\n2026-03-02,0.9,2\n2026-03-02,5,3\n")
    with pytest.raises(BandwatchError, match=r"line 4.*is not a quantile"):
        read("f.csv", *A)


def test_an_early_hubs_targets_are_told_apart_without_their_horizons():
    rows = "".join(
        f"2026-03-01,{ahead} wk ahead inc {what},2026-03-{7 * ahead:02},US,quantile,{level},{value}\n"
        for ahead in (1, 2)
        for what, value in (("case", 50), ("death", 5))
        for level in (0.1, 0.9)
    )
    write("2026-03-01-m.csv", f"forecast_date,target,target_end_date,location,type,quantile,value\n{rows}")
    with pytest.raises(UsageError, match=r'--where target="\*inc case"'):
        read(".")
    assert read(".", "--where=target=*inc death").bands("agent period low") == [
        ("m", "2026-03-07", 5),
        ("m", "2026-03-14", 5),
    ]


@pytest.mark.parametrize(
    ("unit", "period"),
    [("hours", "03-28 01:00"), ("days", "03-29 22:00"), ("weeks", "04-10 22:00"), ("months", "05-27 22:00")],
)
def test_a_horizon_counts_on_the_local_calendar(unit, period):
    write("f.csv", "issued_at,horizon,q10,q90\n2026-03-28,2,1,2\n")
    frames = read("f.csv", *A, f"--horizon-unit={unit}", timezone="Europe/Brussels")
    assert frames.bands("period") == [(f"2026-{period}",)]
