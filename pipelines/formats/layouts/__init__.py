"""Layouts: what each forecasting tool calls its columns. To add one, write a module and list it here."""

from pipelines.formats.layouts import (
    amazon_forecast,
    autogluon,
    bigquery,
    canonical,
    hubverse,
    nixtla,
    prophet,
    snowflake,
)

# The first that fits is taken. Those that a mere `y` fits come late, so that they hide no bands.
LAYOUTS = (
    canonical.LAYOUT,
    hubverse.LAYOUT,
    bigquery.LAYOUT,
    snowflake.LAYOUT,
    amazon_forecast.LAYOUT,
    autogluon.LAYOUT,
    nixtla.LAYOUT,
    prophet.LAYOUT,
    hubverse.TRUTH_LAYOUT,
)
