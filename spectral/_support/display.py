"""How a result shows in a notebook."""

from spectral._support.document import Block
from spectral._support.writers import Displayed, blocks_text

__all__ = ["Block", "Displayed", "blocks_text"]
