"""How many heads several layers need. docs/theory.md has the proofs."""
