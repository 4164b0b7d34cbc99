"""How many heads several layers need. docs/theory.md has the proofs.

In the order of reading:

    shapes        heads layer by layer, and the virtual heads that they make
    verdicts      why a shape is too small or suffices, and the search for the bounds
    construction  the heads as numbers
    certificate   the proof of the bounds, for the verifier
    figure        which shapes suffice, and how heads compose
    result        `depth`, and the `Depth` that it returns
"""
