"""Our transformer, and the interface through which any model is measured."""
