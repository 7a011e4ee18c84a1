"""The report file that each run writes."""

from pathlib import Path

from pipelines.common.files import write_whole
from pipelines.runs.monitor import Monitor
from pipelines.settings.model import Settings


def report_path(settings: Settings, month: str) -> Path:
    return settings.state_folder / "reports" / f"{month}.html"


def write_report(monitor: Monitor, month: str) -> Path:
    path = report_path(monitor.settings, month)
    write_whole(path, monitor.site().report(monitor.review(month, for_charts=True)).encode())
    return path


def refresh_reports(monitor: Monitor) -> None:
    """Write again the reports that an earlier month's results have made stale."""
    for month, since in monitor.store.revised_times().items():
        if (path := report_path(monitor.settings, month)).exists() and path.stat().st_mtime < since:
            write_report(monitor, month)
