"""Prophet's `predict` and `cross_validation`, and its `ds, y` input. The level is not in the file."""

from pipelines.formats.layouts.base import Layout

LAYOUT = Layout(
    "Prophet",
    fits=lambda header: bool(header.find("yhat", "yhat_upper")) or header.has("ds", "y"),
    aliases={
        "series": ("series", "unique_id"),
        "period": ("ds",),
        "issued_at": ("cutoff",),
        "low": ("yhat_lower",),
        "high": ("yhat_upper",),
        "point": ("yhat",),
        "actual": ("y",),
    },
)
