"""What the user says about the files that the files do not say themselves."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadingOptions:
    """The options of `pipelines.cli.reading`, which describes each."""

    timezone: str = "UTC"
    agent: str | None = None
    series: str | None = None
    target_pct: float | None = None
    below_pct: float | None = None
    maps: tuple[tuple[str, str], ...] = ()
    where: tuple[tuple[str, str], ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    repeated_hour: str | None = None

    @property
    def given(self) -> dict[str, str | float]:
        """Values for canonical columns that a file lacks."""
        values = {name: getattr(self, name) for name in ("agent", "series", "target_pct", "below_pct")}
        return {name: value for name, value in values.items() if value is not None}
