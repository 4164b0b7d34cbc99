"""Eigenvalues that were typed, some of them complex: each mode has coordinates of its own, so rays are simple."""

from collections.abc import Sequence

from flint import fmpq, fmpq_mat

from conic._problem.heads import Heads
from conic._problem.question import Eigenvalue
from conic._solver.general.ellipsoids import Ellipsoid, enclosing
from conic._solver.general.frames import Frame, identity, to_flint
from spectral import LagCurve


def frame(zeta: Sequence[Eigenvalue], first_lag: int) -> Frame:
    """One coordinate for each distinct real mode, and two for each conjugate pair."""
    modes, offsets, rank = _modes(zeta, first_lag), {}, 0
    for mode in modes:
        offsets[mode], rank = rank, rank + 1 + bool(mode.imaginary)
    columns = []
    for a, b in zeta:
        offset = offsets.get(Eigenvalue(a, abs(b)), -2)
        columns.append([int(i == offset) for i in range(rank)])
        columns += [[(1 if b > 0 else -1) * (i == offset + 1) for i in range(rank)]] if b else []
    curve = LagCurve.direct_sum(mode.curve for mode in modes)
    start, step = to_flint(curve.start.tolist(), rank), to_flint(curve.step.tolist(), rank)
    return Frame(start * step if first_lag else start, step, fmpq_mat(columns).transpose())


def heads(modal: Frame, zeta: Sequence[Eigenvalue], first_lag: int) -> Heads:
    """The first mode is the largest modulus itself. Divided by it, the n others stay in a ball of radius sqrt(n)."""
    axes, growth, others = identity(modal.rank), modal.step[0, 0], len(_modes(zeta, first_lag)) - 1
    centre, size = fmpq_mat(axes.tolist()[:1]), modal.start[0, 0]
    ball = Ellipsoid(
        basis=axes,
        centre=centre,
        shape=(axes - centre.transpose() * centre) * others,
        rate=growth**2,
        start=(size, (modal.start - size * centre) * fmpq(1, others)),
        image=(growth, 0 * centre),
    )
    found = enclosing(modal, centre.transpose(), [], [ball])
    assert found is not None
    return found


def _modes(zeta: Sequence[Eigenvalue], first_lag: int) -> list[Eigenvalue]:
    distinct = {Eigenvalue(a, abs(b)) for a, b in zeta if a or b or not first_lag}
    return sorted(distinct, key=lambda mode: (-mode.squared_modulus, -mode.real))
