"""H_min as a function of symbols: the regions of their values, and the count on each."""
