"""A month's fingerprint as of now, without reading again what the warehouse says is the same."""

import json
from contextlib import suppress

from pipelines.common.errors import BandwatchError
from pipelines.inputs.snapshots.fingerprint import Digest, digest_of, fingerprint
from pipelines.runs.monitor import Monitor
from scoring.schema.sources import SOURCES


def current_fingerprint(monitor: Monitor, month: str) -> str:
    """What a run would record for the month now.

    A source's digest is kept beside the month's snapshots, under the checksum that the warehouse gave for
    its rows. Losing that file costs one more read.
    """
    name = f"{month}/digests.json"
    known: dict[str, dict[str, int]] = {}
    with suppress(BandwatchError, ValueError), monitor.snapshots.reading(name) as file:
        known = json.load(file)
    digests, kept = [], {}
    for source in SOURCES.values():
        reader = monitor.reader_of(source)
        checksum = reader.checksum(source, month)
        if checksum in known:
            digest = Digest(**known[checksum])
        else:
            digest = digest_of(source, monitor.read_month(source, month))
        digests.append(digest)
        # Rows that changed while they were read belong to neither checksum.
        if checksum and (checksum in known or checksum == reader.checksum(source, month)):
            kept[checksum] = vars(digest)
    if kept != known:
        with suppress(BandwatchError), monitor.snapshots.writing(name) as file:
            file.write(json.dumps(kept).encode())
    return fingerprint(digests)
