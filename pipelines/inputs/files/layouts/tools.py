"""What each forecasting tool calls its columns. To add a tool, add a line to `LAYOUTS`.

Columns named for a quantile or an interval need no layout: `bound_names` finds them in any.
"""

from pipelines.inputs.files.cells.table import Header
from pipelines.inputs.files.layouts import tool_quirks
from pipelines.inputs.files.layouts.layout import Aliases, Layout

_EXCEL_BOUND = "Upper Confidence Bound"
# The names that several tools share.
_USUAL: Aliases = {
    "series": ("unique_id", "item_id"),
    "issued_at": ("cutoff", "backtestwindow_start_time"),
    "point": ("point", "mean", "Point Forecast", "Point.Forecast", "predicted_mean", "forecast"),
    "actual": ("y", "target_value"),
}
_PROPHET: Aliases = {**_USUAL, "series": ("series", "unique_id"), "period": ("ds",), "point": ("yhat",)}
_PROPHET_PARTS = (
    r"(trend|yearly|weekly|daily|holidays|.*_terms|extra_regressors_.*)(_lower|_upper)?|season_.*|ar\d+"
)
_HUB: Aliases = {
    "agent": ("model_id",),
    "series": ("location",),
    "period": ("target_end_date", "target_date"),
    "issued_at": ("reference_date", "origin_date", "forecast_date"),
    "quantile": ("output_type_id",),
    "value": (),
}


def _excel_names(header: Header) -> Aliases:
    """A forecast sheet names its columns `Values` and `Forecast`, or `Sales` and `Forecast(Sales)`."""
    of = header.search(f"{_EXCEL_BOUND}.*")[len(_EXCEL_BOUND) :]
    return {
        "period": ("Timeline",),
        "actual": (of.strip()[1:-1] or "Values",),
        "point": (f"Forecast{of}",),
        "low": (f"Lower Confidence Bound{of}",),
        "high": (f"{_EXCEL_BOUND}{of}",),
    }


# Also the layout of any file that `--map` describes.
CANONICAL = Layout(
    "canonical", lambda header: header.has("period", "low", "high") or header.has("event", "probability")
)

# The first that fits is taken. Those that a mere `y` fits come late, so that they hide no bands.
LAYOUTS = (
    CANONICAL,
    Layout(
        "hubverse",
        lambda header: header.has("output_type", "output_type_id") or header.has("forecast_date", "location"),
        _HUB | {"agent": ("model_id", "agent", "model")},
        needs=("quantile", "value"),
        prepare=tool_quirks.hub_forecasts,
        spare="horizon|output_type|type",
        target="target",
    ),
    Layout(
        "AWS Cost Explorer",
        lambda header: header.has("TimePeriod.Start", "MeanValue"),
        {
            "period": ("TimePeriod.Start",),
            "low": ("PredictionIntervalLowerBound",),
            "high": ("PredictionIntervalUpperBound",),
            "point": ("MeanValue",),
        },
        spare=r"TimePeriod\.End|Total\..*",
    ),
    Layout(
        "BigQuery",
        lambda header: header.has("prediction_interval_upper_bound"),
        {
            "series": ("time_series_id",),
            "period": ("forecast_timestamp", "time_series_timestamp"),
            "target_pct": ("target_pct", "confidence_level"),
            "low": ("prediction_interval_lower_bound",),
            "high": ("prediction_interval_upper_bound",),
            "point": ("forecast_value", "time_series_data"),
        },
        prepare=tool_quirks.without_failed_series,
        history=("time_series_type", "history"),
        spare=r"standard_error|confidence_interval_.*|ai_forecast_status|time_series_.*|trend|seasonal_.*"
        r"|holiday_effect.*|spikes_and_dips|step_changes|residual",
    ),
    Layout(
        "Snowflake",
        lambda header: header.has("upper_bound"),
        {"period": ("ts",), "low": ("lower_bound",), "high": ("upper_bound",), "point": ("forecast",)},
        prepare=tool_quirks.with_plain_series,
    ),
    Layout("Excel forecast sheet", lambda header: bool(header.search(f"{_EXCEL_BOUND}.*")), _excel_names),
    Layout(
        "statsmodels",
        lambda header: bool(header.find("mean_ci_upper", "pi_upper")),
        {
            **_USUAL,
            # A regression's `mean_ci` bounds its line. Its `obs_ci` bounds what will be observed.
            "low": ("obs_ci_lower", "pi_lower", "mean_ci_lower"),
            "high": ("obs_ci_upper", "pi_upper", "mean_ci_upper"),
        },
        spare="mean_se",
    ),
    Layout(
        "fable",
        lambda header: header.has(".mean") and bool(header.search(r"\d.*%.*")),
        {"agent": (".model",), "point": (".mean",)},
        prepare=tool_quirks.with_intervals_split,
    ),
    Layout(
        "Amazon Forecast",
        lambda header: (
            bool(header.search(r"p\d\d?(\.\d+)?") and header.find("item_id", "date", "timestamp"))
            or header.has("item_id", "target_value")
        ),
        _USUAL | {"series": ("item_id", "series", "unique_id"), "period": ("date", "timestamp")},
        spare="backtestwindow_end_time",
    ),
    Layout(
        "AutoGluon",
        lambda header: (
            bool(header.search(r"0?[.,]\d+") and header.find("item_id", "id", "timestamp"))
            or header.has("item_id", "target")
        ),
        {
            "series": ("item_id", "id", "series", "unique_id"),
            "period": ("timestamp",),
            "point": ("mean", "predictions"),
            "actual": ("target",),
        },
        spare="mean|predictions",
        target="target_name",
    ),
    Layout("Nixtla", lambda header: header.has("unique_id", "ds"), _USUAL | {"period": ("ds",)}, ("bounds",)),
    Layout(
        "Prophet",
        lambda header: bool(header.find("yhat", "yhat_upper")),
        _PROPHET | {"low": ("yhat_lower",), "high": ("yhat_upper",)},
        spare=_PROPHET_PARTS,
        fitted_sign="trend",
    ),
    Layout(
        "NeuralProphet",
        lambda header: header.has("ds", "yhat1"),
        _PROPHET | {"series": ("series", "ID")},
        needs=("bounds",),
        spare=_PROPHET_PARTS,
        fitted_sign="trend",
    ),
    Layout(
        "a row for each quantile",
        aliases={
            **{name: _HUB.get(name, ()) + _USUAL.get(name, ()) for name in ("series", "period", "issued_at")},
            "agent": ("agent", "model_id", "model", ".model"),
            "quantile": ("quantile", "quantile_level", "percentile", "q", "tau"),
            "value": ("value", "predicted", "prediction", "forecast", "yhat"),
            "actual": ("actual", "y", "observed", "true_value"),
        },
        needs=("quantile", "value"),
        target="target",
    ),
    Layout("quantile or interval columns", aliases=_USUAL, needs=("bounds",), may_be_statistics=True),
    Layout(
        "Prophet's or Nixtla's input",
        lambda header: header.has("ds", "y") or header.has("unique_id", "y"),
        {"series": ("series", "unique_id"), "period": ("ds",), "issued_at": ("cutoff",), "actual": ("y",)},
    ),
    Layout(
        "hubverse truth",
        lambda header: (
            bool(header.find("oracle_value", "observation"))
            or (header.has("location", "value") and not header.find("output_type", "quantile", "type"))
        ),
        {
            "series": ("location",),
            "period": ("target_end_date", "target_date", "date"),
            "recorded_at": ("as_of",),
            "actual": ("oracle_value", "observation", "value"),
        },
        prepare=tool_quirks.hub_truths,
        spare="horizon|output_type|output_type_id|location_name",
        target="target",
        has_file_per_target=True,
    ),
)
