"""From a name, a file or a list of eigenvalues to processes."""
