"""Sequences with their exact predictions, and a model's distance from those."""
