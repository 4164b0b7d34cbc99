"""The lag-only heads from which the fit of attention that reads tokens starts."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from conic._tradeoff.estimator import Estimator
from spectral import FactoredProcess
from spectral._support import Floats

Start: TypeAlias = tuple[Floats, list[Floats]]
"""The attention, as an array (lags, heads), and for each factor its writes, as an array (heads, tokens, tokens)."""


def token_starts(process: FactoredProcess, estimator: Estimator, heads: int) -> Iterator[Start]:
    """Yield the best lag-only heads and then, if there are several heads and factors, heads that share the factors out.

    A head has one softmax, so scores that read one factor's tokens disturb what it writes to the others. Heads that
    keep to their own factors avoid that. The fit seldom finds them by itself where the factors are alike.
    """
    attention, writes = estimator.gentle_start(heads)
    yield attention, writes

    groups = min(heads, len(process.factors))
    if groups == 1:
        return
    attention, writes = np.zeros_like(attention), [np.zeros_like(write) for write in writes]
    for group in range(groups):
        own = slice(group, None, groups)  # Both heads and factors are dealt to the groups in turn.
        alone = Estimator(FactoredProcess(process.factors[own]), first_lag=1, max_lag=len(attention))
        attention[:, own], own_writes = alone.gentle_start(len(range(heads)[own]))
        for write, own_write in zip(writes[own], own_writes, strict=True):
            write[own] = own_write
    yield attention, writes
