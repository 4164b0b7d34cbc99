"""Exact linear algebra, over the rationals or over rational functions."""
