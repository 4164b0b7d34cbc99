"""What it costs to do without the last head, at one value of the symbols."""

import itertools

import sympy as sp

from conic._problem.lags import PAPER_WINDOW, Lags
from conic._regions.subject import Subject
from conic._tradeoff.curve import excess_by_heads
from spectral import InputError, LagCurve, Process
from spectral._input import read_factors


def costed_lags(lags: Lags) -> Lags:
    """Return the lags of the estimate, which needs a last one."""
    return Lags(lags.first, PAPER_WINDOW.last if lags.last is None else lags.last)


def cost_of_last_head(subject: Subject, values: dict[sp.Symbol, sp.Rational], heads: int, lags: Lags) -> float | None:
    """Return the estimated loss of `heads - 1` heads less that of `heads`, in nats a token.

    It is None for an eigenvalue that no Mess3 factor has.
    """
    parts = []
    for part in subject.parts:
        if isinstance(part, LagCurve):
            raise InputError("the cost of a head needs eigenvalues or a process, and a lag curve has no tokens")
        parts.append(part.subs({symbol: values[symbol] for symbol in part.free_symbols}))
    if not all(isinstance(part, Process) or -sp.S.Half <= part < 1 for part in parts):
        return None
    excess = excess_by_heads(read_factors(parts), costed_lags(lags))
    without, with_it = itertools.islice(excess, heads - 1, heads + 1)
    return without - with_it
