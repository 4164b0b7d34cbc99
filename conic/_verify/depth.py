"""The four bounds for several layers. They rest on the count for one layer, and on "Depth" in docs/theory.md.

A shape lists the heads H_l of each layer. A path through the layers takes one head of each or skips it, and applies the
convolution of their attention. So a shape makes prod(1 + H_l) - 1 virtual heads, apart from the path that skips all.

Too small: virtual heads have attention that is never negative, so there must be as many as one layer needs heads. If
there are exactly as many as the rank, each head is made of the curve's own modes, and no two layers share one. Then the
modes must be of a kind that gives every layer attention that is never negative.

Suffices: give each layer a polynomial Q_l of degree H_l * prod(1 + H_i), over the layers i before it. Take one sequence
that is never negative and has the minimal polynomial Q_l, and advance it by prod(1 + H_i) lags from each head to the
next. Then the virtual heads span every sequence that the product of the Q_l cancels. So it is enough to share the modes
among the layers, such that each group fits its degree and has such a sequence. Factors x fill up the degree, and
convolution commutes, so any order of layers will do.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from .claim import Claim
from .exact import CertificateError, Json, Row, field, integer, items, number, plus_multiple, require, row

_MAX_LAYERS = 128
_MAX_HEADS = 10**6
_BOUNDS = ("at_least", "at_most", "per_layer_at_least", "per_layer_at_most")


class Disc(NamedTuple):
    """A root within `radius` of real + imaginary j. If imaginary > 0, it stands for its conjugate too."""

    real: Fraction
    imaginary: Fraction
    radius: Fraction
    multiplicity: int

    @property
    def size(self) -> int:
        """The number of roots that one copy of it stands for."""
        return 2 if self.imaginary else 1

    @property
    def is_positive(self) -> bool:
        return self.imaginary == 0 and self.real > 0

    @property
    def is_negative(self) -> bool:
        return self.imaginary == 0 and self.real < 0

    @property
    def low(self) -> Fraction:
        """A lower bound on the root's squared modulus, from (|z| - radius)^2 and |z| <= |real| + imaginary."""
        return self.real**2 + self.imaginary**2 - 2 * self.radius * (abs(self.real) + self.imaginary)

    @property
    def high(self) -> Fraction:
        """An upper bound on the root's squared modulus, from (|z| + radius)^2."""
        return self.real**2 + self.imaginary**2 + 2 * self.radius * (abs(self.real) + self.imaginary) + self.radius**2


def read_depth_claim(claim: Claim, stated: Json) -> dict[str, Json]:
    """Return the bounds that a certificate states, or raise `CertificateError` if they are no valid claim."""
    require(claim.first_lag == 1, "bounds for several layers start at lag 1")
    layers = integer(stated, "layers", 1, _MAX_LAYERS)
    shape = items(field(stated, "heads_by_layer"), layers)
    is_shape = all(type(heads) is int and 0 <= heads <= _MAX_HEADS for heads in shape)
    require(is_shape, "'heads_by_layer' is not a list of numbers of heads")
    bounds = {name: integer(stated, name, 0, _MAX_HEADS) for name in _BOUNDS}
    return {"layers": layers, "heads_by_layer": shape} | bounds


def depth_failures(
    claim: Claim, stated: dict[str, Json], certificate: Json, lower_holds: bool, upper_holds: bool
) -> tuple[list[str], list[str]]:
    """Return why any of the two lower bounds fails, and why any of the two upper bounds does.

    `lower_holds` and `upper_holds` say which bounds of `claim.h_min`, the count for one layer, have been verified.
    """
    layers = stated["layers"]

    @cache
    def modes() -> list[Disc]:
        return read_modes(claim, field(field(certificate, "depth"), "factors"))

    def too_small(shape: list[int]) -> None:
        require(lower_holds, "it rests on the lower bound for one layer")
        check_too_small(shape, claim, modes(), rank=certificate["lower"]["rank"])

    def suffices(shape: list[int], name: str) -> None:
        check_suffices(shape, claim, modes(), field(field(certificate, "depth"), name), upper_holds)

    def at_least(total: int) -> None:
        # Any other shape of fewer than `total` heads has fewer virtual heads than this most even one.
        if total:
            each, extra = divmod(total - 1, layers)
            too_small([each + 1] * extra + [each] * (layers - extra))

    def at_most(total: int) -> None:
        require(sum(stated["heads_by_layer"]) == total, "'heads_by_layer' does not add up to it")
        suffices(stated["heads_by_layer"], "at_most")

    def per_layer_at_least(heads: int) -> None:
        if heads:
            too_small([heads - 1] * layers)

    def per_layer_at_most(heads: int) -> None:
        suffices([heads] * layers, "per_layer_at_most")

    return _failures(stated, at_least, per_layer_at_least), _failures(stated, at_most, per_layer_at_most)


def _failures(stated: dict[str, Json], *checks: Callable[[int], None]) -> list[str]:
    """Run each check on the bound that has its name, and return a line for each that fails."""
    failures = []
    for check in checks:
        try:
            check(stated[check.__name__])
        except CertificateError as error:
            failures.append(f"bound '{check.__name__}': {error}")
    return failures


def read_modes(claim: Claim, stated: Json) -> list[Disc]:
    """Return the roots of the stated factors, in their order, once it is shown that the product cancels the points.

    For a polynomial f of degree n and any z, some root lies within n |f(z) / f'(z)| of z, because f'(z) / f(z) is the
    sum of 1 / (z - root). So n disjoint discs that are that large hold one root each. The root in a disc around a real
    centre is real, or the disc would hold its conjugate too.
    """
    polynomials: list[Row] = []
    modes: list[Disc] = []
    room = len(claim.start)  # No minimal polynomial has a higher degree.
    for factor in items(stated):
        polynomial = row(field(factor, "polynomial"))
        multiplicity = integer(factor, "multiplicity", 1, len(claim.start))
        require(len(polynomial) > 1 and polynomial[-1] == 1, "a factor is constant, or not monic")
        room -= multiplicity * (len(polynomial) - 1)
        require(room >= 0, "the factors have more roots than the curve has coordinates")

        roots = [_read_root(root, multiplicity) for root in items(field(factor, "roots"))]
        require(sum(root.size for root in roots) == len(polynomial) - 1, "a factor does not list each of its roots")
        require(all(_holds_a_root(root, polynomial) for root in roots), "a disc is not shown to hold a root")
        polynomials += [polynomial] * multiplicity
        modes += roots

    require(all(_are_apart(a, b) for a, b in itertools.combinations(modes, 2)), "two discs overlap")
    _check_cancels(claim, polynomials, modes)
    return modes


def _read_root(stated: Json, multiplicity: int) -> Disc:
    """Return a disc whose centre tells whether its root is positive, 0, negative or not real."""
    real, imaginary = row(field(stated, "centre"), 2)
    radius = number(field(stated, "radius"))
    require(imaginary >= 0 and radius >= 0, "a disc has a negative radius, or lies below the real axis")
    require(radius == 0 or radius < (imaginary or abs(real)), "a disc reaches 0, or reaches the real axis from above")
    return Disc(Fraction(real), Fraction(imaginary), radius, multiplicity)


def _holds_a_root(disc: Disc, polynomial: Row) -> bool:
    """Return whether n |f(z)| <= radius |f'(z)| at the centre z."""
    derivative = [power * x for power, x in enumerate(polynomial)][1:]
    degree = len(derivative)
    return degree**2 * _squared_value(polynomial, disc) <= disc.radius**2 * _squared_value(derivative, disc)


def _squared_value(polynomial: Row, z: Disc) -> Fraction:
    """Return |f(z)|^2 at the centre of a disc, by Horner's rule."""
    real = imaginary = Fraction(0)
    for coefficient in reversed(polynomial):
        real, imaginary = real * z.real - imaginary * z.imaginary + coefficient, real * z.imaginary + imaginary * z.real
    return real**2 + imaginary**2


def _are_apart(a: Disc, b: Disc) -> bool:
    """Return whether even the squares around two discs are disjoint."""
    reach = a.radius + b.radius
    return abs(a.real - b.real) > reach or abs(a.imaginary - b.imaginary) > reach


def _check_cancels(claim: Claim, polynomials: list[Row], modes: list[Disc]) -> None:
    """Check that p_1 f(C) = 0 for the product f of the factors."""
    if claim.eigenvalues:  # The points are their powers, so it is enough that each, apart from 0, is a root.
        exact_roots = {(mode.real, mode.imaginary) for mode in modes if mode.radius == 0}
        needed = {(z.real, abs(z.imaginary)) for z in claim.eigenvalues if z.squared_modulus}
        require(needed <= exact_roots, "an eigenvalue is not among the roots")
        return
    point = claim.start
    for polynomial in polynomials:
        total: Row = [0] * len(point)
        for coefficient in reversed(polynomial):
            total = plus_multiple(claim.advance(total), coefficient, point)
        point = total
    require(not any(point), "the factors do not cancel the lag points")


def virtual_heads(shape: list[int]) -> int:
    """Return the number of paths through the layers that pass at least one head."""
    return math.prod(1 + heads for heads in shape) - 1


def check_too_small(shape: list[int], claim: Claim, modes: list[Disc], rank: int) -> None:
    """Raise `CertificateError` unless the shape, and any of fewer virtual heads, is shown to be too small.

    It has been verified that one layer needs `claim.h_min` heads or more, and that `rank` points are independent.
    """
    paths = virtual_heads(shape)
    if paths < claim.h_min:
        return
    copies = [mode for mode in modes for _ in range(mode.multiplicity)]
    require(sum(mode.size for mode in copies) == rank, "the polynomial is not shown to be minimal")
    require(paths == rank, "a shape below the bound has a virtual head to spare")

    layers = sorted(heads for heads in shape if heads)
    if claim.max_lag is None:
        require(_lacks_positive_modes(layers, copies), "a shape below the bound may have enough positive modes")
    else:
        require(claim.max_lag >= 2 * rank, "the window is too short to tie each head to the modes")
        usable = sum(not mode.is_negative for mode in copies)
        require(usable < len(layers), "a shape below the bound has a mode that is not negative for each layer")


def _lacks_positive_modes(layers: list[int], copies: list[Disc]) -> bool:
    """Return whether some layers have too few modes to draw on. `layers` is rising.

    The largest modulus in a layer is 0 or one of its modes (Pringsheim's theorem). So at most j layers have a mode
    beyond the (j + 1)-th largest positive one. The others need as many modes up to it as they make virtual heads.
    """
    limits = sorted((mode.high for mode in copies if mode.is_positive), reverse=True)
    for j in range(len(layers)):
        limit = limits[j] if j < len(limits) else 0
        available = sum(mode.size for mode in copies if mode.low <= limit)
        if available < virtual_heads(layers[: len(layers) - j]):
            return True
    return False


def check_suffices(shape: list[int], claim: Claim, modes: list[Disc], proof: Json, one_layer_holds: bool) -> None:
    """Raise `CertificateError` unless the proof shows that heads of this shape write every lag point."""
    kind = field(proof, "kind")
    if kind == "side by side":  # The heads of one layer, in any layers. None reads another.
        require(one_layer_holds, "it rests on the upper bound for one layer")
        require(sum(shape) >= claim.h_min, "the shape has fewer heads than one layer needs")
    elif kind == "delays":  # Q_l is a power of x, and each virtual head attends to one lag.
        require(virtual_heads(shape) >= claim.lag_count, "the shape has fewer virtual heads than there are lags")
    else:
        require(kind == "shared modes", "the construction is of an unknown kind")
        _check_shared_modes(shape, claim, modes, items(field(proof, "layers")))


def _check_shared_modes(shape: list[int], claim: Claim, modes: list[Disc], layers: list[Json]) -> None:
    """Check that the layers hold every mode, that each has room for its own, and that its attention can be >= 0."""
    order = [integer(layer, "heads", 1, max(shape)) for layer in layers]
    require(Counter(order) <= Counter(shape), "the construction has a layer that the shape lacks")

    held: Counter[Disc] = Counter()
    for position, layer in enumerate(layers):
        indices, helper = items(field(layer, "modes")), field(layer, "helper")
        require(all(type(i) is int and 0 <= i < len(modes) for i in indices), "a layer names a mode that is not listed")
        require(type(helper) is bool, "'helper' is neither true nor false")
        group = [modes[i] for i in indices]

        room = order[position] * (1 + virtual_heads(order[:position]))
        require(sum(mode.size for mode in group) + helper <= room, "a layer has no room for its modes")
        # A helper is one more positive mode, larger than all the others, so it carries them. Modes of 0 are delays.
        if not helper and any(mode.high > 0 for mode in group):
            _check_first_carries(group, claim)
        held.update(group)
    require(all(held[mode] >= mode.multiplicity for mode in modes), "a mode is in no layer, or not often enough")


def _check_first_carries(group: list[Disc], claim: Claim) -> None:
    """Check that the first mode is positive, which is enough on a window, and else the Perron-Schaefer condition."""
    carrier, copies = group[0], Counter(group)
    require(carrier.is_positive, "a layer has no helper, and its first mode is not positive")
    if claim.max_lag is not None:
        return
    for mode in copies.keys() - {carrier}:
        require(mode.high <= carrier.low, "a mode is not shown to be as small as the first of its layer")
        is_outgrown = mode.high < carrier.low or copies[mode] <= copies[carrier]
        require(is_outgrown, "a mode ties with the first of its layer, and is repeated more often")
