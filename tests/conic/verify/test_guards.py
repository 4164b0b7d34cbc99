"""For each guard of the verifier, a certificate of a false claim that passes every other guard.

The solver, which shares no code with the verifier, confirms that each claim is false.
"""

import pytest
import sympy as sp

import conic
import spectral
from conic._verify import FORMAT, check
from conic._verify.exact import CertificateError

PRIME = 1_073_741_789


@pytest.fixture(autouse=True)
def foreseen_prime(monkeypatch):
    monkeypatch.setattr("conic._verify.lower._random_prime", lambda: PRIME)


def matrix(text):
    return [vector.split() for vector in text.split(";")]


def zeta(text):
    return {"zeta": [z.split(",") if "," in z else z for z in text.split()]}


def curve(start, step):
    return {"curve": {"start": start.split(), "step": matrix(step)}}


def process(*matrices):
    return {"processes": [[matrix(text) for text in matrices]], "target": "belief"}


def stating(subject, **rows):
    """The same process with further keys, each a row."""
    (matrices,) = subject["processes"]
    return subject | {"processes": [{"matrices": matrices} | {key: text.split() for key, text in rows.items()}]}


def factors(*subjects):
    return {"processes": [subject["processes"][0] for subject in subjects], "target": "belief"}


def certificate(subject, h_min, lower, upper, first_lag=0, max_lag=None):
    claim = subject | {"first_lag": first_lag, "max_lag": max_lag, "h_min": h_min}
    return {"format": FORMAT, "format_version": 1, "claim": claim, "lower": {"modulus": PRIME} | lower, "upper": upper}


def cover(rays, attention, transfer=None, *ellipsoids):
    upper = {"rays": matrix(rays), "attention": matrix(attention) if attention else []}
    if transfer:
        upper["transfer"] = matrix(transfer)
    if ellipsoids:
        upper["ellipsoids"] = list(ellipsoids)
    return upper


def ellipsoid(centre, shape, start, image, rate="0", shifts=""):
    """`start` and `image` are a scale followed by a direction."""
    proof = {"centre": centre.split(), "shape": matrix(shape), "rate": rate, "shifts": shifts.split()}
    for key, text in (("start", start), ("image", image)):
        scale, *direction = text.split()
        proof[key] = {"scale": scale, "direction": direction}
    return proof


def too_few(subject, upper, **lags):
    """The claim that as many rays are enough as `upper` lists."""
    heads = len(upper["rays"])
    return certificate(subject, heads, {"rank": heads}, upper, **lags)


def too_many(subject, h_min, lower, **lags):
    """The claim that `h_min` rays are needed. `completed` adds its upper bound."""
    return certificate(subject, h_min, lower, {}, **lags)


def completed(document):
    """Give a certificate with no upper bound the solver's own."""
    return document | {"upper": document["upper"] or solve(**document["claim"]).certificate()["upper"]}


def solve(first_lag, max_lag, h_min, **subject):
    if "zeta" in subject:
        source = [
            sp.Rational(z) if isinstance(z, str) else sp.Rational(z[0]) + sp.I * sp.Rational(z[1])
            for z in subject["zeta"]
        ]
    elif "processes" in subject:
        source = [spectral.Process(matrices) for matrices in subject["processes"]]
    else:
        start, step = subject["curve"]["start"], subject["curve"]["step"]
        source = spectral.LagCurve(sp.ImmutableMatrix([start]), sp.ImmutableMatrix(step))
    return conic.solve(source, first_lag=first_lag, max_lag=max_lag, certify=False)


def weights(rank, text):
    return {"rank": rank, "line": {"kind": "cancelling weights", "weights": text.split()}}


def dominant(rank):
    return {"rank": rank, "line": {"kind": "dominant eigenvalue"}}


def root(rank, polynomial, factor, radius, order=0):
    line = {"polynomial": polynomial.split(), "factor": factor.split(), "radius": radius, "order": order}
    return {"rank": rank, "line": {"kind": "root outside"} | line}


HALF, ALTERNATING = zeta("1/2"), zeta("-1/2")
ONE_RAY = cover("1", "1", "1/2")
STAYING = process("3/4 1/4; 0 0", "0 0; 1/4 3/4")  # Its mode is 1/2.
WITH_A_FIRST_STATE = process("3/4 1/4 0; 0 0 0; 1 0 0", "0 0 0; 1/4 3/4 0; 0 0 0")
FLIPPING = process("1/4 3/4; 0 0", "0 0; 3/4 1/4")  # -1/2
SLOW_AND_FAST = process("3/4 0 0; 1/4 0 0; 0 0 0", "0 1/4 0; 0 1/2 1/4; 0 1/4 3/4")  # 3/4 and 1/4


def on_a_line(proof):
    """One ray for (-1/2)^k, with this ellipsoid."""
    return too_few(ALTERNATING, cover("1", "1", "-1/2", proof))


def in_a_plane(start, step, proof):
    """The two unit vectors as rays for a curve, with this ellipsoid."""
    return too_few(curve(start, step), cover("1 0; 0 1", start, step, proof))


def in_two_residues(even, odd):
    """Two rays for the eigenvalues 1/2 and -1, with an ellipsoid for the even lags and one for the odd."""
    return too_few(zeta("1/2 -1"), cover("1 1; 1/2 -1", "1 0; 0 1", "1/2 -1/2; -1/4 3/4", even, odd))


def swapping(rate):
    """The quadrant is the cone over this ellipsoid. The step has 1/4 on its axis, but -1/2 across it."""
    return in_a_plane("1 0", "-1/8 3/8; 3/8 -1/8", ellipsoid("1 1", "1 -1; -1 1", "1/2 1/2 0", "1/4 0 0", rate))


NOTHING = {"centre": "0 0", "shape": "0 0; 0 0", "start": "0 0 0", "image": "0 0 0"}

TOO_FEW = {
    "it uses 2 rays": [certificate(ALTERNATING, 1, {"rank": 1}, cover("1; -1", "1 0", "0 1/2; 1/2 0"))],
    "it lists no attention": [too_few(ALTERNATING, cover("1", "", "1"))],
    "an attention weight is negative": [
        too_few(ALTERNATING, cover("1", "1; -1/2", "1/4")),
        too_few(ALTERNATING, cover("-1", "-1; 1/2", "1/4")),
    ],
    "does not rebuild": [
        too_few(ALTERNATING, cover("1", "1; 1/2", "1/4")),
        too_few(ALTERNATING, cover("-1", "1; 1/2", "1/4")),
    ],
    "B C^m is not M B": [
        too_few(ALTERNATING, ONE_RAY),
        too_few(ALTERNATING, ONE_RAY, max_lag=1),
        too_few(ALTERNATING, cover("-1", "1/2", "1/2"), first_lag=1),
        too_few(zeta("1/4 -1/2"), cover("1 0; 0 1", "1 1", "1/4 0; 0 1/2")),
    ],
    "turns negative inside the window": [
        too_few(ALTERNATING, cover("1", "1", "-1/2"), max_lag=1),
        too_few(ALTERNATING, cover("-1", "1/2", "-1/2"), first_lag=1, max_lag=2),
        too_few(zeta("0,1"), cover("1 0; 0 1", "1 0; 0 1", "-1 0; 0 -1"), max_lag=2),
        # Only the last lag fails, and it continues the second listed one.
        too_few(zeta("1/2,1/2"), cover("1 0; 0 1", "1 0; 1/2 1/2", "0 1/2; -1/2 0"), max_lag=4),
    ],
    "a shift or its attention is negative": [
        on_a_line(ellipsoid("0", "0", "0 0", "0 0", shifts="-1/2")),
        in_two_residues(*[ellipsoid(**NOTHING, shifts="1/4 1")] * 2),
    ],
    "the shape is not positive semidefinite": [
        on_a_line(ellipsoid("0", "-1", "0 -1", "0 0")),
        # No pivot is negative, but one of 0 has a row that is not.
        in_a_plane("1 1", "-1/2 0; 0 -1/4", ellipsoid("0 0", "0 1; 1 0", "2 1 1", "0 0 0", "1/8")),
        # The lower triangle is that of a semidefinite matrix.
        in_a_plane("0 1", "0 0; 1 -1/2", ellipsoid("0 0", "0 1; 0 0", "0 1 0", "0 0 0")),
    ],
    "the ellipsoid has a negative point": [
        on_a_line(ellipsoid("0", "1/4", "2 4", "0 0", "1/4")),
        on_a_line(ellipsoid("1/4", "1/8", "4 0", "2 -5", "1/4")),
        in_two_residues(
            ellipsoid("1/4 -1/2", "0 0; 0 0", "1 0 0", "1 0 0", shifts="1/4"),
            ellipsoid("-1/4 1/2", "0 0; 0 0", "1 0 0", "1 0 0", shifts="1/4"),
        ),
    ],
    "a row is not t c + z P": [
        on_a_line(ellipsoid("0", "0", "0 0", "0 0")),
        on_a_line(ellipsoid("1", "0", "1 0", "1/2 0")),
    ],
    "a row is outside the ellipsoid": [
        on_a_line(ellipsoid("1", "0", "1 0", "-1/2 0")),
        on_a_line(ellipsoid("1", "1", "1 0", "1/4 -3/4")),
        on_a_line(ellipsoid("1", "1", "1 0", "3 -7/2")),
        on_a_line(ellipsoid("1", "1", "1 0", "1/2 -1")),
        # Each coordinate alone is short enough.
        in_a_plane("1 1", "-1/2 0; 0 -1/4", ellipsoid("1 1", "1 1/2; 1/2 1", "1 0 0", "4 -19/6 -8/3", "1/8")),
    ],
    "is not invariant": [swapping(rate) for rate in ("0", "1/16", "1/8", "1/4", "1")],
}

TOO_MANY = {
    "'rank' is not an integer from 0 to 1": [
        too_many(zeta("1/2 1/3"), 2, {"rank": 2}, max_lag=0),
        too_many(zeta("1/2 1/3"), 2, {"rank": 2}, first_lag=1, max_lag=1),
    ],
    "'modulus' is not": [too_many(zeta("1/2 1/2"), 2, {"rank": 2, "modulus": 1})],
    "cannot prove 3": [too_many(ALTERNATING, 3, dominant(1))],
    "on a window": [
        too_many(zeta("3/10 -1/2"), 3, dominant(2), max_lag=9),
        too_many(zeta("3/10 -1/2"), 3, root(2, "-3/20 1/5 1", "1/2 1", "1/2"), max_lag=9),
    ],
    "past the last lag": [
        too_many(ALTERNATING, 2, weights(1, "1/2 1"), max_lag=0),
        too_many(ALTERNATING, 2, weights(1, "1/2 1"), first_lag=1, max_lag=1),
    ],
    "a cancelling weight is negative": [too_many(HALF, 2, weights(1, "-1/2 1"))],
    "do not cancel nonzero points": [
        too_many(zeta("0"), 2, weights(1, "0 1")),
        too_many(curve("1 0", "0 1; 0 0"), 3, weights(2, "0 0 1")),
        # These sums are 0 modulo the prime, or have no residue.
        too_many(HALF, 2, weights(1, f"{PRIME}")),
        too_many(HALF, 2, weights(1, f"1 1/{PRIME}")),
        too_many(zeta("1/2 -1/2"), 3, weights(2, f"{PRIME} {2 * PRIME}")),
        # These would cancel one lag later.
        too_many(curve("1 0", "0 1; 0 0"), 3, weights(2, f"0 {PRIME}")),
        too_many(zeta("0 -1/2"), 3, weights(2, f"{PRIME} {2 * PRIME}"), max_lag=1),
        too_many(HALF, 2, root(1, f"{2 * PRIME - 1}/2 1", f"{2 * PRIME - 1}/2 1", "1")),
    ],
    "no eigenvalue has a larger modulus": [
        too_many(zeta("1/2 -1/2"), 3, dominant(2)),
        too_many(zeta("-1/2 1/2"), 3, dominant(2)),
        too_many(factors(STAYING, FLIPPING), 3, dominant(2)),
        too_many(factors(FLIPPING, STAYING), 3, dominant(2)),
        too_many(factors(FLIPPING, SLOW_AND_FAST), 4, dominant(3)),
        too_many(zeta("1/4 1/2 -1/3"), 4, dominant(3)),
        too_many(zeta("1/2 3/10,2/5"), 4, dominant(3)),
        too_many(zeta("0"), 2, dominant(1)),
        # The step's first entry is negative, but it is no eigenvalue of the points.
        certificate(curve("0", "-1/2"), 1, dominant(0), cover("0", "0", "0")),
        too_many(curve("1 0", "-1/4 1; 1/2 1/4"), 3, dominant(2)),
    ],
    "has the wrong length": [too_many(HALF, 2, root(1, "-1/2 1/2 1", "1 1", "1"))],  # It cancels, but is not minimal.
    "does not divide the polynomial often enough": [
        too_many(HALF, 2, root(1, "-1/2 1", "1 1", "1")),
        too_many(zeta("1/2 -1/2"), 3, root(2, "-1/4 0 1", "1/2 1", "1/2", order=1)),
    ],
    "has no root that large": [
        too_many(HALF, 2, root(1, "-1/2 1", "-1/2 1", "3/4")),
        too_many(zeta("1/2 3/10,2/5"), 4, root(3, "-1/8 11/20 -11/10 1", "1/4 -3/5 1", "51/100")),
        too_many(zeta("1/10 1/20 -1/20"), 4, root(3, *["1/4000 -1/400 -1/10 1"] * 2, "11/100")),
    ],
    "a positive root is large enough": [
        too_many(zeta("1/2 -1/2"), 3, root(2, "-1/4 0 1", "1/2 1", "1/2")),
        too_many(zeta("1/2 -1/2"), 3, root(2, "-1/4 0 1", "1/2 1", "1/4")),
    ],
}

# Each has a true proof of one head for 1/2 or for 0, which the verifier would take for a proof of the claim.
MISREAD = {
    "it is not a certificate": [too_few(HALF, ONE_RAY) | {"format": name} for name in ("another proof", "other")],
    "needs a newer": [too_few(HALF, ONE_RAY) | {"format_version": version} for version in (2, 99)],
    "'first_lag' is not": [too_few(zeta("0"), cover("1", "1", "0"), first_lag=lag) for lag in (2, -1, 0.5)],
    "not an exact string": [too_few(zeta(text), cover("1", "1", "0")) for text in ("-0.5", "-1e-1")],
    "needs one subject": [too_few(HALF | curve("1", "-1/2"), ONE_RAY), too_few(HALF | process("1"), ONE_RAY)],
    "'target' is neither": [too_few(STAYING | {"target": "next token"}, ONE_RAY)],
    "a probability is negative": [
        too_few(process("1 1/4; 0 0", "-1/4 0; 1/4 3/4"), ONE_RAY),
        too_few(process("3/4 1/4; -1/4 0", "0 0; 1/2 3/4"), ONE_RAY),
    ],
    "do not sum to 1": [
        too_few(process("3/4 1/4 0; 0 0 0; 0 0 0", "0 0 0; 1/4 3/4 0; 2 0 0"), ONE_RAY),
        too_few(process("0 1/2 0; 0 3/4 1/4; 0 0 0", "0 0 0; 0 0 0; 0 1/4 3/4"), ONE_RAY),
    ],
    "unknown key": [too_few(stating(STAYING, stationary="1/2 1/2", start="1 0"), ONE_RAY)],
    "does not fix the normaliser": [
        too_few(stating(WITH_A_FIRST_STATE, stationary="1/2 1/2 0", normaliser="1 1 5"), ONE_RAY)
    ],
    "does not fix the stationary row": [too_few(stating(STAYING, stationary="1/4 3/4"), ONE_RAY)],
    "is not normalised": [too_few(stating(STAYING, stationary="0 0"), {"rays": [], "attention": [[]], "transfer": []})],
    "is below 0": [too_few(stating(process("1/2 0; 0 1/4", "1/2 0; 0 3/4"), stationary="2 -1"), cover("1", "1", "1"))],
}


def changed(document, part, **changes):
    return document | {part: document[part] | changes}


def true_root_proof(**changes):
    lower = root(1, "1/2 1", "1/2 1", "1/2")
    return too_many(ALTERNATING, 2, changed(lower, "line", **changes))


STILL = ellipsoid("1 1", "0 0; 0 0", "1 0 0", "1/2 0 0", rate="-1")

# No false claim gets past the others without one of these, so each has a certificate that it refuses first.
BACKED_UP = [
    # Without these the next step would raise an exception, or never end.
    ("is_certificate", "not a certificate", []),
    ("set(stated)", "needs one subject", too_few({}, ONE_RAY)),
    ("isinstance(document, dict) and key in document", "'transfer' is missing", too_few(HALF, cover("1", "1"))),
    ("claim.lag_count < math.inf", "has a negative entry", too_few(ALTERNATING, cover("1", "1", "-1/2"))),
    ("len(invertible) > 0", "not shown to be independent", too_many(zeta("1/2 1/2"), 2, {"rank": 2})),
    ("len(invertible) > 0", "not shown to be", too_many(zeta("1/3 2/7 1/3 5/11 3/13"), 5, {"rank": 5})),
    ("invertible", "shares a factor", too_many(HALF, 1, {"rank": 1, "modulus": 6})),
    ("len(used) > 0", "do not cancel", too_many(HALF, 2, weights(1, "0 0"))),
    ("len(relations) == 1", "not unique", too_few(process("1 0; 0 0", "0 0; 0 1"), ONE_RAY)),
    ("radius > 0 and", "radius is not positive", true_root_proof(radius="0")),
    ("radius > 0 and", "factor not monic", true_root_proof(factor=["1"])),
    ("radius > 0 and", "factor not monic", true_root_proof(factor=["1/2", "1", "0"])),
    # These refuse what a later guard would, or a true claim whose proof is not written as the format says.
    ("_may_cancel(", "do not cancel", too_many(HALF, 2, weights(1, "1 1"))),
    ("kind == 'root outside'", "unknown kind", true_root_proof(kind="another")),
    ("polynomial[-1] == 1", "not monic", true_root_proof(polynomial=["1", "2"])),
    ("rate >= 0 and", "not invariant", too_few(HALF, cover("2; -1", "1 1", "1 1; -1/2 -1/2", STILL))),
    # These are limits.
    ("len(zeta) <= _MAX_EIGENVALUES", "limit of 256", too_few(zeta("0 " * 257), ONE_RAY)),
    ("z.squared_modulus <= 1", "modulus above 1", too_few(zeta("1/2 4/5,2/3"), ONE_RAY)),
    ("is_short", "limit of 50 digits", too_few(zeta(f"0,1/{10**50 + 1}"), ONE_RAY)),
    ("is_short", "limit of 50 digits", too_few(zeta(f"1/{10**50 + 1}"), ONE_RAY)),
    (
        "1 <= size <= _MAX_STATES",
        "1 to 64 states",
        too_few({"processes": [[[["0"]] * 65]], "target": "belief"}, ONE_RAY),
    ),
    ("1 <= size <= _MAX_STATES", "no tokens", too_few(process(), ONE_RAY)),
]


# A guard must not refuse the true claim next to its forgery.
TRUE = [
    too_many(ALTERNATING, 2, weights(1, "1/2 1"), max_lag=1),
    too_many(zeta("1/2 3/10,9/20"), 4, dominant(3)),
    too_many(zeta("1/2 3/10,-9/20"), 4, dominant(3)),
    too_many(factors(FLIPPING, process("1")), 2, dominant(1)),
    too_many(factors(process("1"), FLIPPING), 2, dominant(1)),
    too_many(curve("1 0", "0 1; 0 0"), 2, {"rank": 2, "modulus": 2}),
    too_few(zeta("1/2,1/2"), cover("1 0; 0 1", "1 0; 1/2 1/2", "0 1/2; -1/2 0"), max_lag=2),
    too_few(zeta("0"), {"rays": [], "attention": [[]], "transfer": []}, first_lag=1),
    too_few(zeta("0 " * 256), cover("1 " * 256, "1", "0"), max_lag=10_000),
    too_few(zeta(f"1/{10**50}"), cover("1", "1", f"1/{10**50}")),
]


def cases(table):
    return [
        pytest.param(document, failure, id=f"{failure} {index}")
        for failure, documents in table.items()
        for index, document in enumerate(documents, start=1)
    ]


@pytest.mark.parametrize(("document", "failure"), cases(TOO_FEW))
def test_one_guard_stops_a_claim_of_too_few_heads(guards, document, failure):
    result = check(document)
    assert (result.lower, result.upper, bool(result)) == (True, False, False)
    guards.only_one_that_stops(document, failure)


@pytest.mark.parametrize(("document", "failure"), cases(TOO_MANY))
def test_one_guard_stops_a_claim_of_too_many_heads(guards, document, failure):
    document = completed(document)
    result = check(document)
    assert (result.lower, result.upper, bool(result)) == (False, True, False)
    guards.only_one_that_stops(document, failure)


@pytest.mark.parametrize(("document", "failure"), cases(MISREAD))
def test_one_guard_stops_a_claim_that_would_be_misread(guards, document, failure):
    guards.only_one_that_stops(document, failure)


@pytest.mark.parametrize("document", TRUE)
def test_a_true_claim_at_the_edge_of_a_guard_verifies(document):
    assert check(completed(document)).failures == ()


def test_the_forged_claims_are_false():
    for table, sign in ((TOO_FEW, -1), (TOO_MANY, 1)):
        for case in cases(table):
            claim = case.values[0]["claim"]
            assert sign * (claim["h_min"] - solve(**claim).h_min) > 0, case.id


@pytest.mark.parametrize(("failure", "document"), [case[1:] for case in BACKED_UP])
def test_the_other_guards_name_the_fault(failure, document):
    try:
        said = " ".join(check(document).failures)
    except CertificateError as error:
        said = str(error)
    assert failure in said


def test_every_guard_has_a_case(guards):
    forgeries = [case.values for case in cases(TOO_FEW | TOO_MANY | MISREAD)]
    forged = {guards.only_one_that_stops(completed(document), failure) for document, failure in forgeries}
    conditions = guards.in_files(lambda name: not name.startswith("depth"))
    others = [text for guard, text in conditions.items() if guard not in forged]
    assert [text for text in others if not any(part in text for part, _, _ in BACKED_UP)] == []
