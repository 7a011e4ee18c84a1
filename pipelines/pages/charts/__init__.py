"""The SVG charts that the pages and the Dagster UI share."""
