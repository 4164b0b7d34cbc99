"""Writing the proof of a count, and handing certificates to the verifier."""
