"""Hidden Markov models, alone or as independent factors, and what is derived from them exactly."""
