"""Taking every measurement of a model, and saying what is wrong if it predicts badly."""
