"""Each feature's additive contribution to each score."""
