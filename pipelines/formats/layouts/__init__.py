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

# The first that fits is taken.
LAYOUTS = (
    canonical.LAYOUT,
    hubverse.LAYOUT,
    nixtla.LAYOUT,
    prophet.LAYOUT,
    bigquery.LAYOUT,
    snowflake.LAYOUT,
    amazon_forecast.LAYOUT,
    autogluon.LAYOUT,
    hubverse.TRUTH_LAYOUT,
)
