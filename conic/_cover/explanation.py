"""What a cover says: why its count holds, which eigenvalues count, and its heads as tables.

With r decay patterns and r heads, each head's attention is a combination of the patterns, and the heads hold all
of them. That can be done without negative attention only if some positive combination carries the others.
"""

import cmath
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction

import sympy as sp

from conic._problem.heads import Heads
from conic._problem.lags import Lags
from conic._problem.spectrum import Mode, Spectrum
from conic._solver.count import Count
from spectral._shared import short_text
from spectral._support import Table, counted, listing

_CARRYING = (
    "a head attends with the changing pattern plus enough of the carrier to stay at or above 0, and the carrier's own "
    "head takes that excess away again"
)
_LONGEST_EXACT = {6: 10, 14: 60}  # The characters of an eigenvalue that is shown exactly, by the digits of the others.
_SHOWN_LAGS = 6
_SHOWN = 8  # Of heads, columns and eigenvalues.
_EXACT_BELOW = 10**7


@dataclass(frozen=True)
class Patterns:
    """Sequences over the lags k whose combinations are the coordinates of a lag curve, such as "0.7^k"."""

    names: list[str]
    """All of them, the slowest to fade first."""
    signed: list[str]
    """Those that change sign."""
    positive: str | None
    """Of those that are positive at every lag, the slowest to fade."""
    rival: str | None
    """One that changes sign and outlasts every positive one. All lags then take a head more than there are patterns."""


def explanation(count: Count) -> str:
    """Return one paragraph: why no fewer heads will do, and why these are enough."""
    if not count.h_min:
        return "At these lags no token adds anything to the update, so attention has nothing to supply."
    patterns = decay_patterns(count)
    if count.lags.count <= len(patterns.names):
        return _short_window(count.h_min, patterns)
    if patterns.signed:
        signs = _one_carries(count, patterns) if count.pointed else _none_carries(count, patterns)
    elif count.h_min == 1:
        signs = "Attention cannot be negative, and this pattern never is. So 1 head is enough."
    else:
        enough = f"So {count.h_min} heads are enough, one for each."
        signs = f"Attention cannot be negative, and no pattern here ever is. {enough}"
    return f"{_what_is_needed(patterns)} {signs}"


def _what_is_needed(patterns: Patterns) -> str:
    count = len(patterns.names)
    needed = f"A token k steps back (at lag k) must be weighted by {counted(count, 'decay pattern')}"
    if count == 1:
        return f"{needed}, {patterns.names[0]}."
    return (
        f"{needed}: {listing(patterns.names)}. A head supplies one pattern, its attention by lag. None of these is a "
        f"combination of the others, so they take at least {count} heads."
    )


def _short_window(lags: int, patterns: Patterns) -> str:
    if lags == 1:
        return "There is only one lag (distance back from the current token), so one head that attends to it is enough."
    return (
        f"A token k steps back (at lag k) must be weighted by {counted(len(patterns.names), 'decay pattern')}: "
        f"{listing(patterns.names)}. But there are only {lags} lags, so a head for each lag is enough. Fewer are not, "
        "since the weights of no lag are a combination of those of the others."
    )


def _one_carries(count: Count, patterns: Patterns) -> str:
    if patterns.positive is None:
        why = "No pattern stays positive for ever. But the lags end early, and a combination stays positive that long"
    elif patterns.rival:
        why = (
            f"The positive {patterns.positive} would fall behind {patterns.rival} in the end. But the lags stop at "
            f"{count.lags.last}, and up to there a large enough multiple of it outweighs every pattern"
        )
    else:
        why = f"But {patterns.positive} is always positive, and no pattern outlasts it"
    return (
        f"Attention cannot be negative, and {patterns.rival or patterns.signed[0]} changes sign. {why}. So it can "
        f"serve as a carrier: {_CARRYING}. That costs no further head, and {count.h_min} are enough."
    )


def _none_carries(count: Count, patterns: Patterns) -> str:
    if count.lags.last is not None:
        why = "no combination of the patterns stays positive over these lags"
    elif patterns.positive is None:
        why = "no pattern here is positive at every lag"
    else:
        why = (
            f"{patterns.rival} outlasts every positive pattern here, even {patterns.positive}, so any combination "
            "with it turns negative at some lag"
        )
    return (
        f"Attention cannot be negative. A pattern that changes sign, such as {patterns.rival}, needs a positive one as "
        f"a carrier: {_CARRYING}. But {why}. So the carrier takes one more head, which makes {count.h_min}."
    )


def decay_patterns(count: Count) -> Patterns:
    """Return the patterns of a count's modes. Whether one outlasts every positive one is decided exactly."""
    digits = _digits_that_tell_apart(count.modes)
    names = {mode: _mode_names(mode, count.lags.first, digits) for mode in count.modes}
    signed = [mode for mode in count.modes if mode.imaginary or mode.is_negative]
    rival = None
    if count.count_on(Lags(count.lags.first, None)) > sum(map(len, names.values())):
        slowest = [mode for mode in signed if mode.high >= signed[0].low]
        rival = names[max(slowest, key=lambda mode: mode.multiplicity)][0]
    return Patterns(
        names=[name for own in names.values() for name in own],
        signed=[name for mode in signed for name in names[mode]],
        positive=next((names[mode][0] for mode in count.modes if mode.is_positive), None),
        rival=rival,
    )


def _mode_names(mode: Mode, first_lag: int, digits: int) -> list[str]:
    """Return the patterns of one eigenvalue, the slowest to fade first. A complex one has its conjugate's too."""
    if not mode.high:
        return [f"a spike at lag {first_lag + step}" for step in range(mode.multiplicity)]
    if mode.imaginary:
        decay, angle = _power(f"{abs(mode.value):.{digits}g}"), f"{cmath.phase(mode.value):.6g}"
        simple = [f"{decay} cos({angle} k)", f"{decay} sin({angle} k)"]
    else:
        exact = short_text(mode.real)
        is_shown = not mode.error and len(exact) <= _LONGEST_EXACT[digits]
        simple = [_power(exact if is_shown else f"{mode.value.real:.{digits}g}")]
    # What a Jordan block adds is k+1, not k, so that it is positive at lag 0.
    growths = [{0: "", 1: "(k+1) "}.get(order, f"(k+1)^{order} ") for order in reversed(range(mode.multiplicity))]
    return [growth + name for growth in growths for name in simple]


def _digits_that_tell_apart(modes: list[Mode]) -> int:
    """Return 6, or 14 if six digits would show two different moduli as one, or one below 1 as 1."""
    moduli = [(1.0, Fraction(1), Fraction(1))]
    moduli += [(abs(mode.value), mode.low, mode.high) for mode in modes]
    for (size, low, _), (next_size, _, next_high) in itertools.pairwise(moduli):
        if next_high < low and f"{size:.6g}" == f"{next_size:.6g}":
            return 14
    return 6


def _power(base: str) -> str:
    return f"{base}^k" if base.replace(".", "").isdigit() else f"({base})^k"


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
    lags = count.lags.head(_SHOWN_LAGS)
    by_lag = [_cells(heads.attention_after(steps).to_Matrix()) for steps in range(len(lags))]
    rows = [[str(head), *weights] for head, weights in enumerate(zip(*by_lag, strict=True), start=1)]
    title = "Attention: each head's weight at the first lags (one choice of many)"
    return Table(title, ["head", *(f"lag {lag}" for lag in lags)], rows, _cut(count.h_min))


def rays_table(count: Count, heads: Heads) -> Table:
    columns = _coordinate_names(count.spectrum)
    if count.spectrum.zeta is not None:
        title = "Rays: how strongly each head writes to each factor"
    else:
        title = "Rays: what each head writes, in units of G_k, the update that a token at lag k makes"
    shown = range(min(count.h_min, _SHOWN))
    rows = [[str(head + 1), *_cells(heads.rays[head, :].to_Matrix())] for head in shown]
    return Table(title, ["head", *columns[:_SHOWN]], rows, _cut(max(count.h_min, len(columns))))


def _cut(size: int) -> list[str]:
    return [f"Only the first {_SHOWN} heads and columns are shown; --json gives all."] if size > _SHOWN else []


def _coordinate_names(spectrum: Spectrum) -> list[str]:
    names = []
    if spectrum.zeta is None:
        for number, part in enumerate(spectrum.parts, start=1):
            names += [f"factor {number} G_{lag}" for lag in range(part.start.cols)]
    else:
        for zeta in spectrum.zeta:
            names += [f"Re {zeta}", f"Im {zeta}"] if zeta.imaginary else [f"zeta={zeta}"]
    return names


def _cells(row: Iterable[sp.Rational]) -> list[str]:
    """Return each of the first numbers exactly where that is short, and else six digits after a tilde."""
    return [
        short_text(x) if max(abs(x.p), x.q) < _EXACT_BELOW else f"~{Context(prec=6).divide(x.p, x.q):g}"
        for x in list(row)[:_SHOWN]
    ]
