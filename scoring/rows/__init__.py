"""Each forecast row's reason for being scored or not, and the counts. Bands and probabilities share these."""
