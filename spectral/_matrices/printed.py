"""How far from 1 a row's sum can be only because its entries were printed to a few digits."""

from collections.abc import Sequence
from decimal import Decimal

_FEWEST_DECIMALS = 2  # Someone who writes 0.3 and 0.6 means those numbers, and has left something out.


def printed_decimals(rows: Sequence[Sequence[Decimal]]) -> int:
    """Return the most decimals that any entry has."""
    return max((-int(entry.as_tuple().exponent) for row in rows for entry in row), default=0)


def rounding_explains(rows: Sequence[Sequence[Decimal]], misses: Sequence[float]) -> list[bool]:
    """Return for each row whether rounding its printed entries can have moved its sum by that row's miss.

    Trailing zeros are often dropped, so the longest entry shows the table's precision. That is a number of decimals or
    of significant digits, and each entry is given the coarser of the two.
    """
    decimals = printed_decimals(rows)
    if decimals < _FEWEST_DECIMALS:
        return [miss == 0 for miss in misses]
    significant = max(_FEWEST_DECIMALS, *(len(entry.as_tuple().digits) for row in rows for entry in row))

    def error_bound(entry: Decimal) -> float:
        leading_place = min(entry.adjusted(), -1) if entry else -decimals
        return 10.0 ** max(-decimals, leading_place + 1 - significant) / 2

    def explains(row: Sequence[Decimal], miss: float) -> bool:
        # An entry that is printed as 0 can only have been rounded down.
        suspects = [entry for entry in row if entry or miss < 0]
        return abs(miss) <= sum(map(error_bound, suspects)) * (1 + 1e-9)

    return [explains(row, miss) for row, miss in zip(rows, misses, strict=True)]
