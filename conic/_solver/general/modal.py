"""Eigenvalues that were typed, some of them complex. Each mode has coordinates of its own, so the rays are simple."""

from collections.abc import Sequence

from flint import fmpq, fmpq_mat

from conic._problem.heads import Heads
from conic._problem.question import Eigenvalue
from conic._solver.general.ellipsoids import Ellipsoid, Inside, enclosing_heads
from conic._solver.general.frames import Frame, column, identity, orbit, rational


def distinct_modes(zeta: Sequence[Eigenvalue], first_lag: int) -> list[Eigenvalue]:
    """Return one of each conjugate pair by falling modulus, a positive one first. From lag 1 on, 0 is none."""
    modes = {Eigenvalue(z.real, abs(z.imaginary)) for z in zeta if z.squared_modulus > 0 or first_lag == 0}
    return sorted(modes, key=lambda mode: (-mode.squared_modulus, -mode.real))


def modal_frame(zeta: Sequence[Eigenvalue], first_lag: int) -> Frame:
    """Return the frame with one coordinate for each distinct real mode, and two for each conjugate pair."""
    modes = distinct_modes(zeta, first_lag)
    rank = sum(mode.width for mode in modes)
    start, step = fmpq_mat(1, rank), fmpq_mat(rank, rank)
    places: dict[Eigenvalue, int] = {}
    i = 0
    for mode in modes:
        places[mode] = i
        start[0, i] = 1
        step[i, i] = rational(mode.real)
        if mode.imaginary:
            step[i, i + 1] = rational(mode.imaginary)
            step[i + 1, i] = -rational(mode.imaginary)
            step[i + 1, i + 1] = rational(mode.real)
        i += mode.width
    return Frame(start=start * step if first_lag == 1 else start, step=step, columns=_columns(zeta, places, rank))


def modal_heads(frame: Frame, mode_count: int) -> Heads:
    """Return one head a dimension, for a modal frame whose first mode is positive and has the largest modulus.

    Divided by that mode, each of the n others has a length of at most 1. So they stay in a ball of radius sqrt(n).
    """
    axes = identity(frame.rank)
    centre = fmpq_mat(axes.tolist()[:1])
    squared_radius = mode_count - 1
    growth, first_height = frame.step[0, 0], frame.start[0, 0]
    ball = Ellipsoid(
        basis=axes,
        centre=centre,
        shape=(axes - centre.transpose() * centre) * squared_radius,
        rate=growth**2,
        start=Inside(first_height, direction=(frame.start - first_height * centre) * fmpq(1, squared_radius)),
        image=Inside(growth, direction=0 * centre),
    )
    heads = enclosing_heads(frame, w=centre.transpose(), ellipsoids=[ball])
    assert heads is not None
    return heads


def modal_window_heads(frame: Frame, modes: Sequence[Eigenvalue], lag_count: int) -> Heads:
    """Return one head a dimension for a window, where some mode is positive. Its coordinate keeps its sign."""
    anchor = next(index for index, mode in enumerate(modes) if mode.imaginary == 0 and mode.real > 0)
    place = sum(mode.width for mode in modes[:anchor])
    w = column(int(i == place) for i in range(frame.rank))
    heads = enclosing_heads(frame, w, points=orbit(frame.start, frame.step, lag_count))
    assert heads is not None
    return heads


def _columns(zeta: Sequence[Eigenvalue], places: dict[Eigenvalue, int], rank: int) -> fmpq_mat:
    """Return the matrix that copies each mode's coordinates to every eigenvalue that has it, in the order typed."""
    columns = fmpq_mat(rank, sum(z.width for z in zeta))
    j = 0
    for z in zeta:
        i = places.get(Eigenvalue(z.real, abs(z.imaginary)))
        if i is not None:
            columns[i, j] = 1
            if z.imaginary:
                columns[i + 1, j + 1] = 1 if z.imaginary > 0 else -1
        j += z.width
    return columns
