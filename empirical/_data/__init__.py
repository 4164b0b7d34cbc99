"""Sources of sequences: a known process with its oracle, or token data."""
