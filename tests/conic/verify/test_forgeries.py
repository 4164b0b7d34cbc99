"""A certificate whose claim is false must never verify, whatever else in it is changed to fit."""

import ast
import contextlib
import copy
import json
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import conic
from conic import _verify
from spectral import InputError

STORED = Path(__file__).parents[2] / "data" / "stored" / "format-1" / "certificates"

tenths = st.integers(-6, 6).map(lambda n: Fraction(n, 10))
first_lags, max_lags = st.integers(0, 1), st.none() | st.integers(1, 6)
junk = st.sampled_from([None, True, -1, 0, 1.5, 10**30, "", "-1", "1/0", "1e999999999", [], [[]], {}, ["1"]])


def certificate(zeta, first_lag=0, max_lag=None):
    return conic.solve(zeta, first_lag=first_lag, max_lag=max_lag).certificate()


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@settings(max_examples=150)
@given(st.lists(tenths, min_size=1, max_size=3), first_lags, max_lags, st.data())
def test_a_proof_of_one_problem_proves_nothing_false_about_another(zeta, first_lag, max_lag, data):
    document = certificate(zeta, first_lag, max_lag)
    zeta[0] = data.draw(st.just(zeta[0]) | tenths)
    first_lag, max_lag = data.draw(first_lags), data.draw(max_lags)
    truth = conic.solve(zeta, first_lag=first_lag, max_lag=max_lag).h_min
    for h_min in range(6):
        for rank in range(4):
            document["claim"] = {"zeta": [*map(str, zeta)], "first_lag": first_lag, "max_lag": max_lag, "h_min": h_min}
            document["lower"]["rank"] = rank
            result = conic.verify(document)
            assert not result.lower or truth >= h_min
            assert not result.upper or truth <= h_min


@settings(max_examples=150)
@given(st.lists(tenths, min_size=1, max_size=3), first_lags, max_lags, st.sampled_from([-1, 1]), st.data())
def test_no_damage_makes_a_false_claim_pass_or_crashes_the_verifier(zeta, first_lag, max_lag, error, data):
    document = certificate(zeta, first_lag, max_lag)
    document["claim"]["h_min"] += error
    assume(document["claim"]["h_min"] >= 0)
    node, key = data.draw(st.sampled_from(list(places(document["lower" if error > 0 else "upper"]))))
    if data.draw(st.booleans()):
        del node[key]
    else:
        node[key] = copy.deepcopy(data.draw(junk))
    assert not conic.verify(document)


@pytest.mark.parametrize("name", ["ellipsoids", "curve", "predictive", "root-outside"])
def test_a_part_of_the_wrong_type_or_length_is_refused(name):
    document = json.loads((STORED / f"{name}.json").read_bytes())
    for node, key in list(places(document)):
        right = node[key]
        wrong = [1.5] if key == "max_lag" else [1.5, None]
        if isinstance(right, list):
            wrong += ["0" * len(right), {}]
            if (
                right
                and key not in ("processes", "attention", "shifts")
                and node is not document["claim"].get("processes")
            ):
                wrong += [right[:-1], [*right, right[-1]]]
        for node[key] in wrong:
            with contextlib.suppress(InputError):
                assert not conic.verify(document), (key, node[key])
        node[key] = right
    assert conic.verify(document)


def test_a_windows_rays_fail_one_lag_later():
    document = certificate([0.3, -0.5], max_lag=9)
    for max_lag in (10, None):
        document["claim"]["max_lag"] = max_lag
        result = conic.verify(document)
        assert (result.lower, result.upper) == (True, False)


@pytest.mark.parametrize(
    ("key", "value", "failure"),
    [
        ("transfer", [["1", "0"], ["0", "1"]], "B C^m is not M B"),
        ("attention", [["1", "0"], ["1", "1"]], "does not rebuild"),
        ("attention", [], "lists no attention"),
    ],
)
def test_each_identity_of_the_upper_bound_is_checked(key, value, failure):
    document = certificate([0.7, -0.5])
    document["upper"][key] = value
    assert failure in conic.verify(document).failures[0]


def test_signed_attention_is_no_cover():
    document = certificate([-0.5])
    document["claim"]["h_min"] = 1
    for attention, transfer in [([["1"], ["-1/2"]], "1/4"), ([["1"]], "-1/2")]:
        document["upper"] = {"rays": [["1"]], "attention": attention, "transfer": [[transfer]]}
        assert "negative" in conic.verify(document).failures[0]


@pytest.mark.parametrize(
    ("zeta", "max_lag", "line"),
    [
        ([0.5], 3, {"kind": "cancelling weights", "weights": ["-1/2", "1"]}),
        ([0.5], 3, {"kind": "cancelling weights", "weights": ["0", "0"]}),
        ([0], 3, {"kind": "cancelling weights", "weights": ["0", "1"]}),
        ([-0.5], 0, {"kind": "cancelling weights", "weights": ["1/2", "1"]}),
        ([0.5, -0.5], None, {"kind": "dominant eigenvalue"}),
        ([0], None, {"kind": "dominant eigenvalue"}),
        ([0.3, -0.5], 9, {"kind": "dominant eigenvalue"}),
    ],
)
def test_a_forged_line_adds_no_head(zeta, max_lag, line):
    document = certificate(zeta, max_lag=max_lag)
    document["claim"]["h_min"] += 1
    document["lower"]["line"] = line
    assert not conic.verify(document).lower


@pytest.mark.parametrize("modulus", [2, 4, 6, 7, 9, 2**61 - 1])
def test_no_modulus_makes_a_repeated_eigenvalue_count_twice(modulus):
    document = certificate([0.7, 0.7])
    document["claim"]["h_min"] = 2
    document["lower"] = {"rank": 2, "modulus": modulus}
    assert not conic.verify(document).lower


def test_eigenvalues_that_collide_modulo_the_usual_prime_still_verify():
    prime = certificate([0.5])["lower"]["modulus"]
    zeta = [Fraction(1, prime), Fraction(prime, 10**12), Fraction(1, 10**12), Fraction(1 + prime, 10**12)]
    assert conic.solve(zeta, first_lag=1).h_min == 4


def test_a_file_verifies_however_an_editor_saved_it(tmp_path):
    text = json.dumps(certificate([0.3, -0.5]), indent=2).replace("\n", "\r\n")
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (tmp_path / "proof.json").write_bytes(text.encode(encoding))
        assert conic.verify(tmp_path / "proof.json")


def test_a_newer_format_and_a_repeated_key_are_refused(tmp_path):
    document = certificate([0.7])
    with pytest.raises(InputError, match="needs a newer"):
        conic.verify(document | {"format_version": 99})
    (tmp_path / "proof.json").write_text(json.dumps(document).replace('"h_min"', '"h_min": 5, "h_min"'))
    with pytest.raises(InputError, match="twice"):
        conic.verify(tmp_path / "proof.json")


def test_the_verifier_imports_only_the_standard_library():
    nodes = [
        node for path in Path(_verify.__file__).parent.glob("*.py") for node in ast.walk(ast.parse(path.read_text()))
    ]
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.level != 1}
    assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names
