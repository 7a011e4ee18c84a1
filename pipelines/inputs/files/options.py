"""What the user says about the files that the files do not say themselves."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class ReadingOptions:
    """The options of `pipelines.cli.reading`, which describes each."""

    timezone: str = "UTC"
    agent: str | None = None
    series: str | None = None
    target_pct: float | None = None
    below_pct: float | None = None
    issued_at: datetime | None = None
    horizon_unit: str | None = None
    maps: tuple[tuple[str, str], ...] = ()
    where: tuple[tuple[str, str], ...] = ()
    ignore: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # the labels in use, which may be columns beside bands or actuals
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    repeated_hour: str | None = None

    @property
    def given(self) -> dict[str, str | float | datetime]:
        """Values for canonical columns that a file lacks."""
        names = ("agent", "series", "target_pct", "below_pct", "issued_at")
        return {name: value for name in names if (value := getattr(self, name)) is not None}
