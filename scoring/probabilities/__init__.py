"""From probabilities and outcomes to result tables: pairing, scores and the verdict."""
