"""Moved to `interface`."""

from empirical._model.interface import Activations, Edit, LayerActivations

__all__ = ["Activations", "Edit", "LayerActivations"]
