"""What the user says about the files that the files do not say themselves."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadingOptions:
    timezone: str = "UTC"
    agent: str | None = None
