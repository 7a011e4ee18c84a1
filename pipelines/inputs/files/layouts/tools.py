"""What each forecasting tool calls its columns. To add a tool, add a row to `LAYOUTS`.

Columns named for a quantile or an interval need no layout: `bound_names` finds them in any.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from pipelines.inputs.files.cells.table import Header, Table
from pipelines.inputs.files.layouts import tool_quirks


@dataclass(frozen=True)
class Layout:
    """The columns that one tool writes. `a|b` is the first of those columns that a table has.

    Attributes:
        signs: Sets of columns, any one of which shows this tool. `/…/` is a pattern for a name, and `!a` a
            column that the table must lack.
        aliases: The tool's name for each canonical column. `{}` stands for the `subject`.
        needs: The canonical columns without which it does not fit, or `bounds` for columns of those.
        subject: A pattern that captures what is forecast from a column's name, and its name otherwise.
        output_types: A column that says what each row holds, and a pattern for the rows that are read.
        prepare: Leaves out rows or rewrites columns before anything is parsed.
        history: A column and the value with which it marks a row as history. Its `point` is then an actual.
        spare: A pattern for the columns that the tool always writes and Bandwatch has no use for.
        target: The column that says what is forecast. Different targets are never pooled.
        has_file_per_target: Without that column, only a file's name tells its target.
        fitted_sign: The tool writes its fit to the past as it writes forecasts, and this column shows that
            nobody has picked the forecasts out.
        may_be_statistics: Beside actuals, its bounds may only sum those up, as `cpu_p95` does.
    """

    name: str
    signs: tuple[str, ...] = ("",)
    aliases: dict[str, str] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    subject: tuple[str, str] | None = None
    output_types: tuple[str, str] | None = None
    prepare: Callable[[Table], Table] = lambda table: table
    history: tuple[str, str] | None = None
    spare: str = ""
    target: str = ""
    has_file_per_target: bool = False
    fitted_sign: str = ""
    may_be_statistics: bool = False

    def fits(self, header: Header) -> bool:
        return any(all(_has(header, word) for word in sign.split()) for sign in self.signs)

    def find_column(self, header: Header, name: str) -> str | None:
        """The table's column for a canonical one: by the tool's name for it, or else by its own."""
        aliases = self.aliases.get(name, name).split("|")
        if self.subject:
            found = header.search(self.subject[0])
            aliases = [alias.format(found[1] if found else self.subject[1]) for alias in aliases]
        return header.find(*aliases, name)


def _has(header: Header, word: str) -> bool:
    if word.startswith("!"):
        return not _has(header, word[1:])
    return bool(header.search(word.strip("/")) if word.startswith("/") else header.find(*word.split("|")))


# The names that several tools share.
_USUAL = {
    "series": "unique_id|item_id",
    "issued_at": "cutoff|backtestwindow_start_time",
    "point": "point|mean|Point Forecast|Point.Forecast|predicted_mean|forecast",
    "actual": "y|target_value",
}
_PROPHET = _USUAL | {"series": "series|unique_id", "period": "ds", "point": "yhat"}
_PROPHET_TERMS = (
    r"(trend|yearly|weekly|daily|holidays|.*_terms|extra_regressors_.*)(_lower|_upper)?|season_.*|ar\d+"
)
_HUB = {
    "series": "location",
    "period": "target_end_date|target_date",
    "issued_at": "reference_date|origin_date|forecast_date",
}

# Also the layout of any file that `--map` describes.
CANONICAL = Layout("canonical", ("period low high", "event probability"))

# The first that fits is taken. Those that a mere `y` fits come late, so that they hide no bands.
LAYOUTS = (
    CANONICAL,
    Layout(
        "hubverse",
        ("output_type output_type_id", "forecast_date location"),
        _HUB | {"agent": "model_id|agent|model", "quantile": "output_type_id", "value": "value"},
        needs=("quantile", "value"),
        output_types=("output_type|type", "quantile"),
        prepare=tool_quirks.with_agent_from_path,
        spare="horizon|output_type|type",
        target="target",
    ),
    Layout(
        "AWS Cost Explorer",
        ("TimePeriod.Start MeanValue",),
        {
            "period": "TimePeriod.Start",
            "low": "PredictionIntervalLowerBound",
            "high": "PredictionIntervalUpperBound",
            "point": "MeanValue",
        },
        spare=r"TimePeriod\.End|Total\..*",
    ),
    Layout(
        "BigQuery",
        ("prediction_interval_upper_bound",),
        {
            "series": "time_series_id",
            "period": "forecast_timestamp|time_series_timestamp",
            "target_pct": "target_pct|confidence_level",
            "low": "prediction_interval_lower_bound",
            "high": "prediction_interval_upper_bound",
            "point": "forecast_value|time_series_data",
        },
        prepare=tool_quirks.without_failed_series,
        history=("time_series_type", "history"),
        spare=r"standard_error|confidence_interval_.*|ai_forecast_status|time_series_.*|trend|seasonal_.*"
        r"|holiday_effect.*|spikes_and_dips|step_changes|residual",
    ),
    Layout(
        "Snowflake",
        ("upper_bound",),
        {"period": "ts", "low": "lower_bound", "high": "upper_bound", "point": "forecast"},
        prepare=tool_quirks.with_plain_series,
    ),
    Layout(
        "Excel forecast sheet",
        (r"/Upper\sConfidence\sBound.*/",),
        {
            "period": "Timeline",
            "actual": "{}",
            "point": "Forecast({})|Forecast",
            "low": "Lower Confidence Bound({})|Lower Confidence Bound",
            "high": "Upper Confidence Bound({})|Upper Confidence Bound",
        },
        subject=(r"Upper Confidence Bound ?\((.+)\)", "Values"),
    ),
    Layout(
        "statsmodels",
        ("mean_ci_upper|pi_upper",),
        # A regression's `mean_ci` bounds its line. Its `obs_ci` bounds what will be observed.
        _USUAL
        | {"low": "obs_ci_lower|pi_lower|mean_ci_lower", "high": "obs_ci_upper|pi_upper|mean_ci_upper"},
        spare="mean_se",
    ),
    Layout(
        "fable",
        (r".mean /\d.*%.*/",),
        {"agent": ".model", "point": ".mean"},
        prepare=tool_quirks.with_intervals_split,
    ),
    Layout(
        "Amazon Forecast",
        (r"/p\d\d?(\.\d+)?/ item_id|date|timestamp", "item_id target_value"),
        _USUAL | {"series": "item_id|series|unique_id", "period": "date|timestamp"},
        spare="backtestwindow_end_time",
    ),
    Layout(
        "AutoGluon",
        (r"/0?[.,]\d+/ item_id|id|timestamp", "item_id target"),
        {
            "series": "item_id|id|series|unique_id",
            "period": "timestamp",
            "point": "mean|predictions",
            "actual": "target",
        },
        spare="mean|predictions",
        target="target_name",
    ),
    Layout("Nixtla", ("unique_id ds",), _USUAL | {"period": "ds"}, needs=("bounds",)),
    Layout(
        "Prophet",
        ("yhat|yhat_upper",),
        _PROPHET | {"low": "yhat_lower", "high": "yhat_upper"},
        spare=_PROPHET_TERMS,
        fitted_sign="trend",
    ),
    Layout(
        "NeuralProphet",
        ("ds yhat1",),
        _PROPHET | {"series": "series|ID"},
        needs=("bounds",),
        spare=_PROPHET_TERMS,
        fitted_sign="trend",
    ),
    Layout(
        "a row for each quantile",
        aliases={
            "agent": "agent|model_id|model|.model",
            "series": f"{_HUB['series']}|{_USUAL['series']}",
            "period": _HUB["period"],
            "issued_at": f"{_HUB['issued_at']}|{_USUAL['issued_at']}",
            "quantile": "quantile|quantile_level|percentile|q|tau",
            "value": "value|predicted|prediction|forecast|yhat",
            "actual": "actual|y|observed|true_value",
        },
        needs=("quantile", "value"),
        target="target",
    ),
    Layout("quantile or interval columns", aliases=_USUAL, needs=("bounds",), may_be_statistics=True),
    Layout(
        "Prophet's or Nixtla's input",
        ("y ds|unique_id",),
        {"series": "series|unique_id", "period": "ds", "issued_at": "cutoff", "actual": "y"},
    ),
    Layout(
        "hubverse truth",
        ("oracle_value|observation", "location value !output_type|quantile|type"),
        {
            "series": "location",
            "period": "target_end_date|target_date|date",
            "recorded_at": "as_of",
            "actual": "oracle_value|observation|value",
        },
        # For `pmf` and `cdf`, the oracle's value is a 0 or 1 and not the quantity.
        output_types=("output_type", "quantile|mean|median|sample|"),
        spare="horizon|output_type|output_type_id|location_name",
        target="target",
        has_file_per_target=True,
    ),
)
