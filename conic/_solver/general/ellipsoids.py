"""Rays for all lags, around an invariant cone over an ellipsoid. docs/theory.md gives the construction.

A polyhedral cone is invariant only under a power of the step that grows as the leading moduli draw together, and under
none at a tie at an irrational angle. A round cone has neither trouble.
"""

from dataclasses import dataclass, replace
from typing import Any

from flint import arb_mat, ctx, fmpq, fmpq_mat, fmpq_poly

from conic._problem.heads import Heads, NoProofError
from conic._solver.general import rays
from conic._solver.general.frames import Frame, X, companion, coordinates, identity, krylov, orbit, stack
from conic._solver.general.radius import Radius, exact, irreducible_factors, roots_of
from conic._verify.ellipsoid import check_never_negative
from conic._verify.exact import CertificateError, rows
from spectral._numbers import exact_rows, exact_text

_PRECISIONS = (16, 32, 64, 128, 256, 512, 1024)


@dataclass(frozen=True)
class Ellipsoid:
    """{centre + z shape : z shape z' <= 1}, in coordinates whose unit vectors are the rows of `basis`."""

    basis: fmpq_mat
    centre: fmpq_mat
    shape: fmpq_mat
    rate: fmpq
    start: tuple[fmpq, fmpq_mat]
    """t and z with t centre + z shape equal to the orbit's first row."""
    image: tuple[fmpq, fmpq_mat]
    """Likewise for the centre after one step."""
    shifts: tuple[fmpq, ...] = ()

    def deficits(self, w: fmpq_mat) -> list[fmpq] | None:
        """For each coordinate a bound on -p_j / (p w) in the cone, or None if p w is not positive there."""
        centre, shape = self.centre * self.basis, self.basis.transpose() * self.shape * self.basis
        spreads = [shape[j, j] for j in range(w.nrows())] + (w.transpose() * shape * w).entries()
        if min(spreads) < 0 or (least := (centre * w)[0, 0] - rays.root_above(spreads.pop())) <= 0:
            return None
        return [(rays.root_above(spread) - centre[0, j]) / least for j, spread in enumerate(spreads)]

    def record(self, reading: fmpq_mat) -> dict[str, Any]:
        """As the certificate has it, in the coordinates of the heads' attention."""
        basis = self.basis * reading
        dual = (basis * basis.transpose()).solve(basis)
        inside = {
            name: {"scale": exact_text(scale), "direction": exact_rows(direction * dual)[0]}
            for name, (scale, direction) in (("start", self.start), ("image", self.image))
        }
        return inside | {
            "shifts": [*map(exact_text, self.shifts)],
            "centre": exact_rows(self.centre * basis)[0],
            "shape": exact_rows(basis.transpose() * self.shape * basis),
            "rate": exact_text(self.rate),
        }


def heads(frame: Frame, radius: Radius) -> Heads:
    """For a companion frame. The numbers are rounded as short as the verifier still accepts."""
    anchor, period = radius.anchor, radius.period
    assert anchor is not None
    power = X**period % anchor.factor  # A constant if the anchor's power is rational.
    if power.degree() and anchor.multiplicity > 1:
        raise NoProofError("the dominant eigenvalue is irrational and has a Jordan block")
    step = frame.step**period
    for bits in _PRECISIONS:
        a = anchor.approximation(bits)
        growth, shifts = power(a), (power(a),) * (anchor.multiplicity - 1)
        w = fmpq_mat([[a**k * (k + 1) ** len(shifts)] for k in range(frame.rank)])
        # Each difference s_(k+1) - growth s_k shortens the dominant Jordan block by one.
        chains = [
            orbit(p, step - growth * identity(frame.rank), len(shifts) + 1)
            for p in orbit(frame.start, frame.step, period)
        ]
        cones = [_around_orbit(chain[-1], step, growth, not power.degree(), bits) for chain in chains]
        if None in cones:
            continue
        found = enclosing(
            frame, w, [row for chain in chains for row in chain], [replace(c, shifts=shifts) for c in cones if c]
        )
        if found and _proved(found):
            return found
    raise NoProofError("the largest moduli tie, or nearly, in a way that no rational cone of the known kinds holds")


def enclosing(frame: Frame, w: fmpq_mat, points: list[fmpq_mat], cones: list[Ellipsoid]) -> Heads | None:
    """A simplicial cone around the points and the round cones, if w is positive on all of them."""
    bounds = [cone.deficits(w) for cone in cones]
    bounds += [(-point / size).entries() if (size := (point * w)[0, 0]) > 0 else None for point in points]
    if None in bounds:
        return None
    reading = rays.readout(w, [max(column) for column in zip(*filter(None, bounds), strict=True)])
    return replace(rays.simplicial(frame, reading, max(1, len(cones))), ellipsoids=[c.record(reading) for c in cones])


def _around_orbit(row: fmpq_mat, step: fmpq_mat, growth: fmpq, is_exact: bool, bits: int) -> Ellipsoid | None:
    """`growth` is a simple root of the row's minimal polynomial, or close to one, and no root has a larger modulus."""
    polynomial, basis = krylov(row, step)
    size, rest = polynomial.degree(), polynomial // (X - growth)
    if not rest(growth):
        return None
    split = rest * (X - growth)  # The polynomial itself, or one nearby that has the root exactly.

    def part(factor: fmpq_poly) -> fmpq_mat:
        """The first images of the row's component that `factor` annihilates."""
        others = split // factor
        component = others * others.xgcd(factor)[1]
        return stack([coordinates(component * X**i % split, size) for i in range(factor.degree())])

    circling = X**0
    for factor, _ in irreducible_factors([rest]) if is_exact else []:
        mirrored = fmpq_poly([c * growth ** (2 * i) for i, c in enumerate(factor.coeffs())][::-1])
        circling *= factor if factor[0] and mirrored == factor * factor[0] else 1  # All its roots have that modulus.
    decaying, centre = rest // circling, part(X - growth)
    shape, rate = centre.transpose() * centre / 4, growth**2
    if circling.degree():
        shape += 2 * part(circling).transpose() * _circling_shape(circling, growth) * part(circling)
    if decaying.degree():
        with ctx.workprec(4 * bits):
            second = exact(abs(roots_of(irreducible_factors([decaying]))[0].ball).upper() ** 2, 4 * bits)
        if second >= rate:
            return None
        slower = (second + rate) / 2
        shape += 3 * part(decaying).transpose() * _gramian(decaying, slower, bits) * part(decaying)
        rate = rate if is_exact else (slower + rate) / 2
    if not shape.det():
        return None
    offsets = (coordinates(X**0, size) - centre, centre * companion(polynomial) - growth * centre)
    start, image = (shape.solve(offset.transpose()).transpose() for offset in offsets)
    return Ellipsoid(basis, centre, shape, rate, (fmpq(1), start), (growth, image))


def _gramian(polynomial: fmpq_poly, rate: fmpq, bits: int) -> fmpq_mat:
    """sum_k p_k' p_k / rate^k for p_k = x^k, rounded. Doubling sums 2^n terms in n rounds."""
    size = polynomial.degree()
    with ctx.workprec(4 * bits):
        first = arb_mat(coordinates(X**0, size))
        total, step = first.transpose() * first, arb_mat(companion(polynomial)) / arb_mat([[rate]])[0, 0].sqrt()
        for _ in range(bits):
            total, step = (total + step.transpose() * total * step).mid(), (step * step).mid()
            if all(abs(entry) * 4**bits < 1 for entry in step.entries()):
                break
            if any(abs(entry) > 4**bits for entry in step.entries()):  # Rounding has made it unstable.
                break
    return fmpq_mat([[exact(total[min(i, j), max(i, j)], bits) for j in range(size)] for i in range(size)])


def _circling_shape(polynomial: fmpq_poly, modulus: fmpq) -> fmpq_mat:
    """An ellipsoid through x^0 that the step only scales: the inverse of sum lambda^i conj(lambda)^j over the roots."""
    size = polynomial.degree()
    sums = [sum(power[i, i] for i in range(size)) for power in orbit(identity(size), companion(polynomial), size)]
    return (
        size
        * fmpq_mat([[modulus ** (2 * min(i, j)) * sums[abs(i - j)] for j in range(size)] for i in range(size)]).inv()
    )


def _proved(candidate: Heads) -> bool:
    assert candidate.transfer is not None
    size = candidate.transfer.shape[0]
    attention, transfer = (rows(exact_rows(matrix), size) for matrix in (candidate.attention, candidate.transfer))
    try:
        for weights, ellipsoid in zip(attention, candidate.ellipsoids, strict=True):
            check_never_negative(weights, transfer, ellipsoid)
    except CertificateError:
        return False
    return True
