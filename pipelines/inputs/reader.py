"""What Bandwatch asks of a system that it reads rows from."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from pipelines.common.errors import BandwatchError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from scoring.schema.sources import Source


class ExpiredError(BandwatchError):
    """The system's data does not reach back to the month's start, so its stored results are left alone."""


class Reader(ABC):
    """Connects only when asked something. Its `str` is what a message calls it, and holds no secret."""

    supplies: "Collection[Source]"

    @abstractmethod
    def read_month(self, source: "Source", month: str) -> "Iterator[pa.Table]":
        """The rows in chunks with `source.schema`. Whatever could leave a month thin must be an error."""

    def checksum(self, source: "Source", month: str) -> str | None:
        """It changes whenever `read_month`'s rows do. None where only reading them can tell."""
        return None

    def read_labels(self, month: str) -> "pd.DataFrame | None":
        """`series` and a column per label, if the system has any."""
        return None
