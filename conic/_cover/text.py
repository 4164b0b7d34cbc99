"""What a cover says beside its answer: which eigenvalues count, and its heads as tables."""

from collections.abc import Iterable, Sequence
from decimal import Context

import sympy as sp

from conic._problem.heads import Heads
from conic._problem.spectrum import Spectrum
from conic._solver.count import Count
from conic._solver.modes import Mode
from spectral._shared import short_text
from spectral._support import Table, listing

_SHOWN_LAGS = 6
_SHOWN = 8  # Of heads, columns and eigenvalues.
_EXACT_BELOW = 10**7


def eigenvalue_lines(count: Count, modes: Sequence[Mode]) -> list[str]:
    """Return a line with the eigenvalues that count, and one with any others and why they may not."""
    counting = [str(mode) for mode in modes if mode.multiplicity > 0]
    silent = [str(mode) for mode in modes if mode.multiplicity == 0]
    if counting == ["0"]:  # A bare 0 would read as "none".
        counting = ["only the eigenvalue 0"]
    lines = [f"Eigenvalues that count: {listing(counting, _SHOWN) or 'none'}"]
    if silent:
        causes = ["no single token sets off"]
        if count.spectrum.target != "belief":
            causes.append("no prediction sees")
        if count.lags.first == 1:
            causes.append("act on lag 0 alone")
        lines.append(f"Eigenvalues that {', or that '.join(causes)}: {listing(silent, _SHOWN)}")
    return lines


def attention_table(count: Count, heads: Heads) -> Table:
    """Return a row for each head, with its weights at the first lags."""
    lags = count.lags.head(_SHOWN_LAGS)
    by_lag = [_cells(heads.attention_after(steps).to_Matrix()) for steps in range(len(lags))]
    rows = [[str(head), *weights] for head, weights in enumerate(zip(*by_lag, strict=True), start=1)]
    title = "Attention: each head's weight at the first lags (one choice of many)"
    return Table(title, ["head", *(f"lag {lag}" for lag in lags)], rows, _cut(count.h_min))


def rays_table(count: Count, heads: Heads) -> Table:
    """Return a row for each head, with what it writes."""
    columns = _coordinate_names(count.spectrum)
    if count.spectrum.zeta is not None:
        title = "Rays: how strongly each head writes to each factor"
    else:
        title = "Rays: what each head writes, in units of G_k, the update that a token at lag k makes"
    rows = [[str(head + 1), *_cells(heads.rays[head, :].to_Matrix())] for head in range(min(count.h_min, _SHOWN))]
    return Table(title, ["head", *columns[:_SHOWN]], rows, _cut(max(count.h_min, len(columns))))


def _cut(size: int) -> list[str]:
    return [f"Only the first {_SHOWN} heads and columns are shown; --json gives all."] if size > _SHOWN else []


def _coordinate_names(spectrum: Spectrum) -> list[str]:
    """Return a name for each coordinate of the lag curve."""
    names = []
    if spectrum.zeta is None:
        for number, part in enumerate(spectrum.parts, start=1):
            names += [f"factor {number} G_{lag}" for lag in range(part.start.cols)]
    else:
        for zeta in spectrum.zeta:
            names += [f"Re {zeta}", f"Im {zeta}"] if zeta.imaginary else [f"zeta={zeta}"]
    return names


def _cells(row: Iterable[sp.Rational]) -> list[str]:
    return [_number_text(value) for value in list(row)[:_SHOWN]]


def _number_text(value: sp.Rational) -> str:
    """Return the exact number where that is short, and else six digits after a tilde."""
    if max(abs(value.numerator), value.denominator) < _EXACT_BELOW:
        return short_text(value)
    return f"~{Context(prec=6).divide(value.numerator, value.denominator):g}"
