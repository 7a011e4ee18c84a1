"""Run by each Python process that the tests start. Rarer garbage collection shortens its slow imports."""

import gc

gc.set_threshold(200_000)
