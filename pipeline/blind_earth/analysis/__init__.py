"""Optional layers on top of maps: truth, scores, comparisons and sweeps."""
