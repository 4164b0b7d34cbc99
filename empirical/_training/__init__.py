"""From a list of models to their files.

`sweep` finds what a run folder lacks, and `pool` or `cluster` decides where that trains. Either way each group of
models goes through `trainer`, which steps an `ensemble` on `batches`.
"""
