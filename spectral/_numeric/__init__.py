"""A process in floating point: beliefs for many words at once, and its modes."""
