"""Numbers and tokens, read as people type them and written back exactly."""
