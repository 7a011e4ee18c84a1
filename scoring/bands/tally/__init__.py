"""The tally: sums of one batch of whole series, which add up with those of other batches.

A tally has a frame for each of `sums.SUMS`, and two small sorted frames that say whose the sums are:

- `agents` has an agent's `name` at each lead and in each group. `agent` and `rival` are its row numbers.
- `agent_levels` has each such `agent` with each of its levels, scored or not. `agent_level` numbers them.

`presence`, `labels` and `unforecast` are the same in every scope, and hold names.
"""

import pandas as pd

Tally = dict[str, pd.DataFrame]
