"""What training stores: the run folder, its groups of models and their files."""
