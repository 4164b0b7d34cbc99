"""What training stores: the run folder, its lock, and the files of its models."""
