"""A table whose layout is known, made into rows of bands, actuals, probabilities, outcomes or labels."""
