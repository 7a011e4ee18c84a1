"""Addresses of pages in the Dagster UI."""


def month_page(ui_url: str, month: str | None) -> str:
    """A month's scorecards, or else the list of months."""
    page = f"{ui_url.rstrip('/')}/assets/scorecards?view=partitions"
    return f"{page}&partition={month}" if month else page
