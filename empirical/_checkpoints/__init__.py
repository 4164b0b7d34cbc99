"""Opening a model, ours or anyone's."""
