"""Tables 1 and 3 of the paper, computed."""

from conic._paper.tables import PUBLISHED

__all__ = ["PUBLISHED"]
