"""Keeps a stage's peak of memory from adding to the next one's."""

from contextvars import ContextVar

import pyarrow as pa

# A page sets this, since giving memory back and taking it again keeps its reader waiting.
KEEPS_FREED_MEMORY = ContextVar("keeps_freed_memory", default=False)


def release_memory() -> None:
    """Arrow, NumPy and each thread keep what they have freed to themselves, unless told to give it back."""
    for pool in () if KEEPS_FREED_MEMORY.get() else (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()
