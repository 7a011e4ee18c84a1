"""Keeps a stage's peak of memory from adding to the next one's."""

import pyarrow as pa


def release_memory() -> None:
    """Arrow, NumPy and each thread keep what they have freed to themselves, unless told to give it back."""
    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()
