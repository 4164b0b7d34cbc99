"""For each guard of the bounds for several layers, a certificate of a false claim that passes every other guard.

Most forgeries are about one layer, so that the one-layer theorem alone shows them to be false.
"""

import functools
import itertools
import math
from fractions import Fraction

import pytest
import sympy as sp

import conic
import spectral
from conic._verify import check
from conic._verify.depth import Disc, _are_apart, _holds_a_root
from conic._verify.exact import CertificateError


def curve(*polynomials):
    """The curve whose minimal polynomial is the product of these, from lag 0. Its certificate lists no eigenvalues."""
    x = sp.Symbol("x")
    product = sp.prod(sp.Poly([*map(sp.Rational, text.split())][::-1], x) for text in polynomials)
    step = sp.ImmutableMatrix(sp.Matrix.companion(product).T)
    return spectral.LagCurve(2 * sp.ImmutableMatrix.eye(step.rows)[0, :], step)


def factor(polynomial, *discs, multiplicity=1):
    """Each disc is "real imaginary radius", where the last two may be left out if they are 0."""
    numbers = [[*disc.split(), "0", "0"] for disc in discs]
    roots = [{"centre": parts[:2], "radius": parts[2]} for parts in numbers]
    return {"polynomial": polynomial.split(), "multiplicity": multiplicity, "roots": roots}


def linear(*roots):
    return [factor(f"{-Fraction(root)} 1", root) for root in roots]


def layer(heads, *modes, helper=False):
    return {"heads": heads, "modes": list(modes), "helper": helper}


def shared(*layers):
    return {"kind": "shared modes", "layers": list(layers)}


SIDE_BY_SIDE, DELAYS = {"kind": "side by side"}, {"kind": "delays"}


@functools.cache
def one_layer(source, first_lag, max_lag):
    spectrum = source.split() if isinstance(source, str) else source
    return conic.solve(spectrum, first_lag=first_lag, max_lag=max_lag)


def certificate(source, factors=None, *, layers=1, first_lag=1, max_lag=None, proofs=None, **bounds):
    """Return a certificate whose bounds are trivially true, apart from those that are given."""
    document = one_layer(source, first_lag, max_lag).certificate()
    h_min = document["claim"]["h_min"]
    lower = {"at_least": 0, "per_layer_at_least": 0}
    upper = {"at_most": h_min, "per_layer_at_most": h_min, "heads_by_layer": [h_min] + [0] * (layers - 1)}
    document["claim"]["depth"] = {"layers": layers} | lower | upper | bounds
    factors = linear(*source.split()) if factors is None else factors
    document["depth"] = {"factors": factors, "at_most": SIDE_BY_SIDE, "per_layer_at_most": SIDE_BY_SIDE} | (
        proofs or {}
    )
    return document | {"format_version": 2}


def suffices(source, shape, proof, factors=None, **options):
    options = {"layers": len(shape), "at_most": int(sum(shape))} | options
    return certificate(source, factors, heads_by_layer=shape, proofs={"at_most": proof}, **options)


ALTERNATING = curve("1/2 1")
TWO_SIGNS = curve("-1/2 1", "3/4 1")  # 1/2 and -3/4
DIAGONAL = spectral.LagCurve(sp.ImmutableMatrix([[2, 2]]), sp.ImmutableMatrix([["1/2", 0], [0, "1/3"]]))
DELAYED = curve("0 0 1", "1/2 1")  # From lag 1, 0 and -1/2.
CIRCLING = factor("1/4 -3/5 1", "3/10 2/5")
ONE_HEAD = shared(layer(1, 0))


def too_few():
    return {
        "does not add up": [suffices("1/2 1/3", [2], SIDE_BY_SIDE, at_most=1)],
        "fewer heads than one layer needs": [
            suffices("-1/2", [1], SIDE_BY_SIDE),
            certificate("-1/2", per_layer_at_most=1),
            certificate("1/2 1/3 1/4 1/5", layers=2, per_layer_at_most=1),
        ],
        "fewer virtual heads than there are lags": [
            suffices("1/2 1/3", [1], DELAYS, max_lag=2),
            suffices("1/2 1/3 1/4 1/5", [1, 1], DELAYS, max_lag=4),
        ],
        "not a list of numbers of heads": [
            suffices("1/2", [5, -2, -3], DELAYS, max_lag=4),
            suffices("1/2 1/3 1/4 1/5", [0.5] * 4, DELAYS, max_lag=4),
            suffices("1/2 1/3", [2, -1], shared(layer(2, 0, 1))),
            suffices("1/2 1/3", [-1, 2], shared(layer(2, 0, 1))),
        ],
        "wrong length": [suffices("1/2 1/3 1/4", [1, 1], shared(layer(1, 0), layer(1, 1, 2)), layers=1)],
        "'multiplicity' is not": [
            suffices("1/2 1/3", [1], ONE_HEAD, [*linear("1/2"), factor("-1/3 1", "1/3", multiplicity=0)])
        ],
        "'per_layer_at_most' is not": [
            certificate("0", [], per_layer_at_most=-1, proofs={"per_layer_at_most": shared()})
        ],
        "a layer that the shape lacks": [suffices("1/2 1/3", [1], shared(layer(1, 0), layer(1, 1)))],
        "neither true nor false": [suffices("-1/2", [1], shared(layer(1, 0, helper=-1)))],
        "no room": [
            suffices("1/2 1/3", [1], shared(layer(1, 0, 1))),
            suffices("-1/2", [1], shared(layer(1, 0, helper=True))),
            suffices("0.5 0.3+0.4j", [2], shared(layer(2, 0, 1)), [*linear("1/2"), CIRCLING]),
            suffices("1/2 1/3 1/4 1/5", [1, 1], shared(layer(1, 0), layer(1, 1, 2, 3))),
            suffices("1/2 1/3 1/4 1/5", [1, 1], shared(layer(1, 0, 1), layer(1, 2, 3))),
        ],
        "in no layer, or not often enough": [
            suffices("1/2 1/3", [1], ONE_HEAD),
            suffices("1/2 1/3", [1], shared(layer(1, 1))),
            suffices(curve("-1/2 1", "-1/2 1"), [1], ONE_HEAD, [factor("-1/2 1", "1/2", multiplicity=2)]),
        ],
        "first mode is not positive": [
            suffices("-1/2", [1], ONE_HEAD),
            suffices("0.3+0.4j", [2], shared(layer(2, 0)), [CIRCLING]),
            suffices(DELAYED, [2], shared(layer(2, 0, 1)), linear("0", "-1/2"), max_lag=6),
        ],
        "as small as the first": [
            suffices("1/2 -3/4", [2], shared(layer(2, 0, 1))),
            suffices("1/2 1/3 -3/4", [3], shared(layer(3, 0, 1, 2))),
            # The centres are in the order that is needed, but the roots are not.
            suffices(TWO_SIGNS, [2], shared(layer(2, 0, 1)), [*linear("1/2"), factor("3/4 1", "-9/20 0 3/10")]),
            suffices(TWO_SIGNS, [2], shared(layer(2, 0, 1)), [factor("-1/2 1", "4/5 0 3/10"), *linear("-3/4")]),
        ],
        "is repeated more often": [
            suffices(
                curve("-1/2 1", "1/2 1", "1/2 1"),
                [3],
                shared(layer(3, 0, 1, 1)),
                [*linear("1/2"), factor("1/2 1", "-1/2", multiplicity=2)],
            )
        ],
        "constant, or not monic": [
            suffices(ALTERNATING, [0], shared(), [factor("0")]),
            suffices(ALTERNATING, [1], ONE_HEAD, [factor("0 0", "1/2")]),
        ],
        "does not list each of its roots": [suffices(TWO_SIGNS, [1], ONE_HEAD, [factor("-3/8 1/4 1", "1/2")])],
        "not shown to hold a root": [
            suffices(ALTERNATING, [1], ONE_HEAD, [factor("1/2 1", "1/2 0 1/4")]),
            suffices(TWO_SIGNS, [2], shared(layer(2, 0, 1)), [factor("-3/8 1/4 1", "1/2", "1/4")]),
            suffices(TWO_SIGNS, [2], shared(layer(2, 1, 0)), [factor("-3/8 1/4 1", "1/4", "1/2")]),
        ],
        "two discs overlap": [
            suffices(TWO_SIGNS, [1], ONE_HEAD, [factor("-3/8 1/4 1", "1/2", "1/2")]),
            suffices(
                curve("-1/2 1", "-1/4 1", "3/4 1"),
                [2],
                shared(layer(2, 0, 1)),
                [*linear("1/2"), factor("-3/16 1/2 1", "1/4", "1/4")],
            ),
        ],
        "negative radius, or lies below": [
            suffices(ALTERNATING, [1], ONE_HEAD, [factor("1/2 1", "1/2 0 -1")]),
            # The pair +-j/4 is listed twice, which hides the pair +-j.
            suffices(
                curve("-1/2 1", "1/16 0 17/16 0 1"),
                [5],
                shared(layer(5, 0, 1, 2)),
                [*linear("1/2"), factor("1/16 0 17/16 0 1", "0 1/4", "0 -1/4")],
            ),
        ],
        "reaches 0, or reaches the real axis": [
            suffices(ALTERNATING, [1], ONE_HEAD, [factor("1/2 1", "1/2 0 1")]),
            suffices(DELAYED, [2], shared(layer(2, 0, 1)), [factor("0 1", "1/2 0 1/2"), *linear("-1/2")], max_lag=6),
            # A disc just above 1/4 passes for a pair of roots, which hides -1.
            suffices(
                curve("-1/2 1", "-1/4 3/4 1"),
                [3],
                shared(layer(3, 0, 1)),
                [*linear("1/2"), factor("-1/4 3/4 1", "1/4 1/100 3/100")],
            ),
        ],
        "not among the roots": [
            suffices("1/2 1/3", [1], ONE_HEAD, linear("1/2")),
            suffices("1/3 1/2", [1], ONE_HEAD, linear("1/2")),
            suffices("0.3+0.4j", [1], ONE_HEAD, linear("3/10")),
        ],
        "do not cancel": [
            suffices(TWO_SIGNS, [1], ONE_HEAD, linear("1/2")),
            suffices(DIAGONAL, [1], ONE_HEAD, linear("1/2")),  # One of its two coordinates is cancelled.
            suffices(curve("-1/2 1", "-1/2 1"), [1], ONE_HEAD, linear("1/2")),
        ],
    }


def too_many():
    """Each false lower bound comes with a proof of an upper bound below it."""
    one_then_two = shared(layer(1, 0), layer(1, 1, 2))
    return {
        "a virtual head to spare": [certificate("-1/2", at_least=3), certificate("-1/2", per_layer_at_least=3)],
        "may have enough positive modes": [
            certificate("1/2", at_least=2),
            certificate("1/2 -1/2", at_least=3),
            certificate("0.5 0.3+0.4j", [*linear("1/2"), CIRCLING], at_least=4),
            certificate(curve("0 0 1"), linear("0"), at_least=2),
            certificate(curve("-1/2 1", "-1/2 1"), [factor("-1/2 1", "1/2", multiplicity=2)], at_least=3),
            certificate(
                curve("-1/4 0 1"), [factor("-1/2 1", "2/5 0 1/10"), factor("1/2 1", "-3/5 0 1/10")], at_least=3
            ),
            suffices("1/4 1/2 -1/2", [1, 1], one_then_two, at_least=3),
            suffices("1/2 1/4 -1/4", [1, 1], one_then_two, at_least=3),
            suffices("1/2 1/3 1/4 1/5 1/6", [1, 2], shared(layer(1, 0), layer(2, 1, 2, 3, 4)), at_least=4),
            suffices("1/9 1/2 -1/3 -1/4 -1/5", [1, 2], shared(layer(1, 0), layer(2, 1, 2, 3, 4)), at_least=4),
        ],
        "window is too short": [suffices("1/2 -1/3 -1/4", [1, 1], DELAYS, at_least=3, max_lag=3)],
        "not negative for each layer": [
            certificate("1/2", at_least=2, max_lag=2),
            certificate("0.5+0.1j", [factor("13/50 -1 1", "1/2 1/10")], at_least=3, max_lag=4),
            certificate(curve("0 0 1"), linear("0"), at_least=2, max_lag=2),
            certificate("1/2", layers=2, at_least=2, max_lag=2),
            suffices("1/4 1/2 -3/4", [1, 1], one_then_two, at_least=3, max_lag=6),
        ],
    }


def misread():
    return {"start at lag 1": [suffices("0", [0], shared(), [], first_lag=0)]}


def with_wrong_count(document, change):
    document["claim"]["h_min"] += change
    return document


def backed_up():
    """No false claim gets past the others without one of these, so each has a certificate that it refuses."""
    return [
        ("lower_holds", "rests on the lower", with_wrong_count(certificate("1/2", at_least=2), 1)),
        ("one_layer_holds", "rests on the upper", with_wrong_count(suffices("-1/2", [1], SIDE_BY_SIDE), -1)),
        ("kind == 'shared modes'", "unknown kind", suffices("1/2", [1], ONE_HEAD | {"kind": "woven"})),
        ("kind == 'shared modes'", "unknown kind", suffices("1/2", [1], ONE_HEAD | {"kind": "another"})),
        *[("type(i) is int", "not listed", suffices("1/2", [1], shared(layer(1, 0, i)))) for i in (1, -1, "0")],
        ("room >= 0", "more roots than", certificate("1/2", linear("1/2", "1/3"))),
        ("== rank", "not shown to be minimal", certificate("1/2 1/2", linear("1/2", "1/3"), at_least=2)),
        # The last length at which the proof does not apply.
        ("2 * rank", "too short", certificate("1/2 -1/3 -1/4", layers=2, at_least=3, max_lag=5)),
    ]


def cases(*tables):
    return [(document, failure) for table in tables for failure, documents in table().items() for document in documents]


def test_one_guard_stops_each_forgery_and_every_guard_has_a_case(guards):
    forged = {guards.only_one_that_stops(*case) for case in cases(too_few, too_many, misread)}
    conditions = guards.in_files(lambda name: name.startswith("depth"))
    others = [text for guard, text in conditions.items() if guard not in forged]
    excused = [part for part, _, _ in backed_up()]
    assert [text for text in others if not any(part in text for part in excused)] == []


def test_each_false_upper_bound_has_fewer_virtual_heads_than_one_layer_needs_heads():
    for document, failure in cases(too_few):
        claim = document["claim"]
        layers, total, each = (claim["depth"][key] for key in ("layers", "at_most", "per_layer_at_most"))
        shapes = [shape for shape in itertools.product(range(total + 1), repeat=layers) if sum(shape) == total]
        most = max(math.prod(1 + heads for heads in shape) for shape in shapes)
        assert min(most, (1 + each) ** layers) - 1 < claim["h_min"], failure


def test_each_false_lower_bound_lies_above_a_proved_upper_bound():
    for document, failure in cases(too_many):
        result = check(document)
        depth = result.depth
        assert (result.lower, result.upper) == (False, True), failure
        assert depth["at_least"] > depth["at_most"] or depth["per_layer_at_least"] > depth["per_layer_at_most"]


def test_the_other_guards_name_the_fault():
    for _, failure, document in backed_up():
        try:
            said = " ".join(check(document).failures)
        except CertificateError as error:
            said = str(error)
        assert failure in said


@pytest.mark.parametrize(
    ("source", "layers", "max_lag", "total", "each"),
    [
        ("1/2 1/3 1/4 1/5 1/6 1/7 1/8", 3, None, 3, 1),
        ("1/2 -1/3 -1/4", 2, None, 3, 2),
        ("1/2 -1/3 -1/4", 2, 6, 3, 2),
        ("1/2 1/5 -1/3 -1/4 -2/5 -3/7 -4/9", 3, None, 4, 2),
        ("-1/2 -1/3", 2, 3, 2, 1),
        ("0.5 0.3-0.4j 0", 2, None, 3, 2),
        (curve("0 0 0 0 1"), 2, None, 2, 1),
        (curve("-1/2 1", "-1/2 1", "-1/2 1"), 2, None, 2, 1),
        (curve("-1/8 -1/2 1", "1/50 0 1"), 2, None, 3, 2),
    ],
)
def test_bounds_that_meet_verify_and_none_can_be_moved_inwards(source, layers, max_lag, total, each):
    spectrum = source.split() if isinstance(source, str) else source
    document = conic.depth(spectrum, layers, max_lag=max_lag).certificate()
    stated = document["claim"]["depth"]
    assert check(document).depth == stated
    assert check(document).failures == ()
    moves = {"at_least": 1, "at_most": -1, "per_layer_at_least": 1, "per_layer_at_most": -1}
    assert [stated[name] for name in moves] == [total, total, each, each]
    for name, move in moves.items():
        document["claim"]["depth"] = stated | {name: stated[name] + move}
        (failure,) = check(document).failures
        assert f"'{name}'" in failure


def test_a_small_mode_may_repeat_more_often_than_the_one_that_carries_it():
    factors = [*linear("1/2"), factor("1/4 1", "-1/4", multiplicity=2)]
    assert check(suffices(curve("-1/2 1", "1/4 1", "1/4 1"), [3], shared(layer(3, 0, 1, 1)), factors))


def test_a_later_format_is_refused():
    with pytest.raises(CertificateError, match="needs a newer"):
        check(certificate("1/2") | {"format_version": 3})


def disc(real, imaginary, radius):
    return Disc(Fraction(real), Fraction(imaginary), Fraction(radius), 1)


@pytest.mark.parametrize(("real", "imaginary"), [(5, 0), (-5, 0), (3, 4), (-4, 3), (0, 5)])
@pytest.mark.parametrize("scale", [Fraction(1, 100), 1, 100])
def test_the_moduli_in_a_disc_lie_between_its_bounds(real, imaginary, scale):
    mode = disc(real * scale, imaginary * scale, 2 * scale)
    assert mode.low <= (3 * scale) ** 2
    assert mode.high >= (7 * scale) ** 2


@pytest.mark.parametrize("scale", [Fraction(1, 100), 100])
def test_a_disc_must_reach_a_triple_root(scale):
    """For (x - 2)^3 the radius n |f / f'| is exactly the distance to the root."""
    real, imaginary = 2 + 3 * scale, 4 * scale
    assert _holds_a_root(disc(real, imaginary, 5 * scale), [-8, 12, -6, 1])
    assert not _holds_a_root(disc(real, imaginary, Fraction(499, 100) * scale), [-8, 12, -6, 1])


@pytest.mark.parametrize(("across", "up"), [(1, 0), (-1, 0), (0, 1), (0, -1)])
def test_discs_that_touch_are_not_apart(across, up):
    assert not _are_apart(disc(20, 20, 1), disc(20 + 3 * across, 20 + 3 * up, 2))
    assert _are_apart(disc(20, 20, 1), disc(20 + 4 * across, 20 + 4 * up, 2))
