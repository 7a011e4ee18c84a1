"""What Bandwatch asks of a system that it reads rows from."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime

import pandas as pd
import pyarrow as pa

from pipelines.common.errors import BandwatchError
from pipelines.inputs.snapshots.folder import SnapshotFolder
from scoring.schema.sources import Source


class ExpiredError(BandwatchError):
    """The system's data does not reach back to the month's start, so its stored results are left alone."""


class Reader(ABC):
    """Connects only when asked something. Its `str` is what a message calls it, and holds no secret."""

    supplies: Collection[Source]
    # It adds the `queries` that it makes for rows or checksums, and the `rows` that it pulls.
    reads: Counter[str]

    @abstractmethod
    def read_month(self, source: Source, month: str) -> Iterator[pa.Table]:
        """The rows in chunks with `source.schema`. Whatever could leave a month thin must be an error."""

    def reread_month(
        self, source: Source, month: str, folder: SnapshotFolder, until: datetime | None = None
    ) -> Iterator[pa.Table]:
        """As `read_month`, but it may reuse rows kept in `folder`, and skip periods from `until` on."""
        return self.read_month(source, month)

    def checksum(self, source: Source, month: str) -> str | None:
        """It changes whenever the source's rows for the month do. None where only reading them can tell."""
        return None

    def read_labels(self, month: str) -> pd.DataFrame | None:
        """`series` and a column per label, if the system has any."""
        return None
