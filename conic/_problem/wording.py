"""Counts and lists as they stand in a sentence, and sentences as they stand on a screen."""

import textwrap
from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Return "1 dimension" or "2 dimensions", for a noun with a regular plural."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def listing(items: Sequence[str], shown: int = 4) -> str:
    """Return the first items with commas between them, and then how many more there are."""
    text = ", ".join(items[:shown])
    return f"{text} and {len(items) - shown} more" if len(items) > shown else text


def eigenvalue_text(value: complex) -> str:
    """Return six digits of an eigenvalue and its conjugate. One that would pass for 1 is given by its distance."""
    if value.imag != 0:
        return f"{round(value.real, 15):z.6g}+-{abs(value.imag):.6g}j"
    text = f"{value.real:.6g}"
    return f"1-{1 - value.real:.2g}" if text == "1" and value.real < 1 else text


def paragraph(text: str) -> str:
    """Return the text wrapped for a terminal, with no number or name broken across lines."""
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)
