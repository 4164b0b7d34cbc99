"""The units of computation of any model: the patterns that its heads share, and the decays that it computes."""
