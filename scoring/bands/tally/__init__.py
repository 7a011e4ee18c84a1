"""The tally: sums of one batch of whole series, which add up with those of other batches."""

import pandas as pd

# A frame for each line of `SUMS`, and `promises`: each agent with each of its levels, scored or not, in
# sorted order. A `promise` column holds row numbers of that frame.
Tally = dict[str, pd.DataFrame]
