"""Deciding H_min, and building the rays that reach it."""
