"""Rays for all lags of a pointed cone, where the eigenvalues are known only as the roots of a polynomial.

The anchor is the positive eigenvalue of the largest modulus. The search has four steps:

1. Split the lags by their remainder modulo the period of the ties. Within each part, every eigenvalue that is the
   anchor times a root of unity has become the anchor's own power, which is called the growth.
2. If the growth has a Jordan block, take differences s_(k+1) - growth s_k until it has none.
3. Put an ellipsoid around each part. Its centre is the mode of the growth, and its shape comes from the other modes.
4. Put one ray a dimension around the ellipsoids.

An irrational anchor has to be rounded. So all this is tried with ever more bits, until the verifier accepts it.
"""

from dataclasses import replace

from flint import arb, arb_mat, ctx, fmpq, fmpq_mat, fmpq_poly

from conic._problem.heads import Heads, NoProofError
from conic._solver.frames import ONE, Frame, X, column, companion, coordinates, identity, krylov, orbit, stack
from conic._solver.general.rays import Ellipsoid, Inside, enclosing_heads
from conic._solver.radius import Root, exact, irreducible_factors, roots_of
from conic._verify.exact import CertificateError, rows
from conic._verify.upper import check_never_negative
from spectral._shared import exact_rows

_PRECISIONS = (16, 32, 64, 128, 256, 512, 1024)
_WORKING_BITS_PER_BIT = 4

# The shape is a sum of three parts. Each part alone holds its own modes at a squared length of at most 1. With these
# weights the circling and the decaying modes together have at most 1/2 + 1/3, which leaves room for rounding. The part
# along the centre takes up the error of a rounded growth.
_CENTRE_WEIGHT = fmpq(1, 4)
_CIRCLING_WEIGHT = 2
_DECAYING_WEIGHT = 3


def heads_for_all_lags(frame: Frame, anchor: Root, period: int) -> Heads:
    """Return one head a dimension for a companion frame, with numbers as short as the verifier still accepts."""
    # Modulo the anchor's own polynomial, x^period is a constant exactly if the growth is rational.
    power = X**period % anchor.factor
    if power.degree() > 0 and anchor.multiplicity > 1:
        raise NoProofError("the dominant eigenvalue is irrational and has a Jordan block")
    for bits in _PRECISIONS:
        heads = _attempt(frame, anchor, period, power, bits)
        if heads is not None and _is_verified(heads):
            return heads
    raise NoProofError("the largest moduli tie, or nearly, in a way that no rational cone of the known kinds holds")


def _attempt(frame: Frame, anchor: Root, period: int, power: fmpq_poly, bits: int) -> Heads | None:
    """Return the heads that the four steps give at this precision, or None if it is too low."""
    root = anchor.approximation(bits)
    growth = power(root)
    step = frame.step**period
    difference = step - growth * identity(frame.rank)
    shifts = (growth,) * (anchor.multiplicity - 1)

    points, ellipsoids = [], []
    for first_point in orbit(frame.start, frame.step, period):
        differences = orbit(first_point, difference, len(shifts) + 1)
        ellipsoid = _around_orbit(differences[-1], step, growth, is_exact=power.degree() == 0, bits=bits)
        if ellipsoid is None:
            return None
        points += differences
        ellipsoids.append(replace(ellipsoid, shifts=shifts))

    # In a companion frame, p_k w is then (k + 1)^(multiplicity - 1) anchor^k at every lag k, which is positive.
    w = column(root**k * (k + 1) ** len(shifts) for k in range(frame.rank))
    return enclosing_heads(frame, w, points, ellipsoids)


def _around_orbit(row: fmpq_mat, step: fmpq_mat, growth: fmpq, is_exact: bool, bits: int) -> Ellipsoid | None:
    """Return an ellipsoid whose cone holds `row` times every power of `step`, or None if `growth` is too rough.

    `growth` is a simple root of the row's minimal polynomial, or close to one, and no root has a larger modulus.
    """
    polynomial, basis = krylov(row, step)
    others = polynomial // (X - growth)
    if others(growth) == 0:
        return None
    nearby = others * (X - growth)  # The polynomial itself, or a close one that has the rounded root exactly.
    circling = _factors_of_modulus(others, growth) if is_exact else ONE
    decaying = others // circling

    centre = _component(X - growth, nearby)
    shape = _CENTRE_WEIGHT * centre.transpose() * centre
    rate = growth**2
    if circling.degree() > 0:
        axes = _component(circling, nearby)
        shape += _CIRCLING_WEIGHT * axes.transpose() * _circling_shape(circling, growth) * axes
    if decaying.degree() > 0:
        with ctx.workprec(_WORKING_BITS_PER_BIT * bits):
            slowest = roots_of(irreducible_factors([decaying]))[0]
            decay = exact(slowest.modulus.upper() ** 2, ctx.prec)
        if decay >= rate:
            return None
        between = (decay + rate) / 2
        axes = _component(decaying, nearby)
        shape += _DECAYING_WEIGHT * axes.transpose() * _gramian(decaying, between, bits) * axes
        if not is_exact:
            rate = (between + rate) / 2  # The true growth may lie a little below the rounded one.
    if shape.det() == 0:
        return None

    def inside(point: fmpq_mat, scale: fmpq) -> Inside:
        offset = point - scale * centre
        return Inside(scale, direction=shape.solve(offset.transpose()).transpose())

    start = inside(coordinates(ONE, polynomial.degree()), scale=fmpq(1))
    image = inside(centre * companion(polynomial), scale=growth)
    return Ellipsoid(basis=basis, centre=centre, shape=shape, rate=rate, start=start, image=image)


def _component(factor: fmpq_poly, polynomial: fmpq_poly) -> fmpq_mat:
    """Return the part of the first point that belongs to the roots of `factor`, and its images that are independent.

    The part is the polynomial that is 1 modulo `factor` and 0 modulo the rest of `polynomial`.
    """
    rest = polynomial // factor
    _, inverse_of_rest, _ = rest.xgcd(factor)
    part = rest * inverse_of_rest
    return stack([coordinates(part * X**i % polynomial, polynomial.degree()) for i in range(factor.degree())])


def _factors_of_modulus(polynomial: fmpq_poly, modulus: fmpq) -> fmpq_poly:
    """Return the product of the irreducible factors whose roots all have this modulus, which no root exceeds.

    They are the factors whose roots are mapped onto each other by z -> modulus^2 / z.
    """
    product = ONE
    for factor, _ in irreducible_factors([polynomial]):
        scaled = factor(modulus**2 * X)
        reflected = fmpq_poly(scaled.coeffs()[::-1])
        if factor[0] != 0 and reflected == factor * factor[0]:
            product *= factor
    return product


def _gramian(polynomial: fmpq_poly, rate: fmpq, bits: int) -> fmpq_mat:
    """Return the sum of p_k' p_k / rate^k over all k, rounded, for p_k = x^k modulo the polynomial.

    As a shape it holds every p_k / sqrt(rate)^k. Each round doubles the number of terms that have been summed.
    """
    size = polynomial.degree()
    with ctx.workprec(_WORKING_BITS_PER_BIT * bits):
        first = arb_mat(coordinates(ONE, size))
        total = first.transpose() * first
        leap = arb_mat(companion(polynomial)) / arb(rate).sqrt()
        for _ in range(bits):
            total = (total + leap.transpose() * total * leap).mid()
            leap = (leap * leap).mid()
            has_converged = all(abs(entry) * 4**bits < 1 for entry in leap.entries())
            has_diverged = any(abs(entry) > 4**bits for entry in leap.entries())  # Only rounding can cause it.
            if has_converged or has_diverged:
                break
    # Reading one triangle keeps the result symmetric.
    return fmpq_mat([[exact(total[min(i, j), max(i, j)], bits) for j in range(size)] for i in range(size)])


def _circling_shape(polynomial: fmpq_poly, modulus: fmpq) -> fmpq_mat:
    """Return the shape of an ellipsoid through the first point that the step only scales. All roots have one modulus.

    Its inverse has the mean of z^i conj(z)^j over the roots z in row i and column j. That is modulus^(2 min(i, j))
    times the mean of z^|i - j|, and the sum of the roots' k-th powers is the trace of the step's k-th power.
    """
    size = polynomial.degree()
    powers = orbit(identity(size), companion(polynomial), size)
    traces = [sum(power[i, i] for i in range(size)) for power in powers]
    sums = [[modulus ** (2 * min(i, j)) * traces[abs(i - j)] for j in range(size)] for i in range(size)]
    return size * fmpq_mat(sums).inv()


def _is_verified(heads: Heads) -> bool:
    assert heads.transfer is not None
    size = heads.transfer.shape[0]
    attention = rows(exact_rows(heads.attention), size)
    transfer = rows(exact_rows(heads.transfer), size)
    try:
        for weights, ellipsoid in zip(attention, heads.ellipsoids, strict=True):
            check_never_negative(weights, transfer, ellipsoid)
    except CertificateError:
        return False
    return True
