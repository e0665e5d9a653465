"""From counts to estimates, intervals and decisions. Written once, for every method."""
