"""Counts and lists as they stand in a sentence, and sentences as they stand on a screen."""

import math
import textwrap
from collections.abc import Sequence

_WIDTH = 100


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Return "1 head" or "2,000 heads". Give `plural` if it is not the noun with an s."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Sequence[str], shown: int = 4) -> str:
    """Return the first items with commas between them, and then how many more there are."""
    text = ", ".join(items[:shown])
    return f"{text} and {len(items) - shown} more" if len(items) > shown else text


def number_text(value: float) -> str:
    """Return a float for reading: three decimals, or three digits where that would hide the value."""
    if not math.isfinite(value):
        return "n/a"
    if value == 0:
        return "0"
    return f"{value:.3f}" if 0.01 <= abs(value) < 1000 else f"{value:.2e}"


def paragraph(*texts: str) -> str:
    """Return the texts wrapped for a terminal, each from a new line, with no number or name broken across lines."""
    return "\n".join(textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False) for text in texts)
