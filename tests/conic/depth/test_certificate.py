import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import conic
import spectral

LOWER_AND_UPPER = [("at_least", "at_most"), ("per_layer_at_least", "per_layer_at_most")]


def draw_bounds(spectra, data):
    return conic.depth(data.draw(spectra.any), data.draw(st.integers(1, 4)), max_lag=data.draw(spectra.max_lags))


def verifies(certificate):
    try:
        return bool(conic.verify(certificate))
    except spectral.InputError:
        return False


@given(st.data())
def test_the_verifier_confirms_the_bounds_and_no_tighter_ones(spectra, data):
    bounds = draw_bounds(spectra, data)
    assert conic.verify(json.loads(json.dumps(bounds.certificate()))).depth == bounds.to_json()
    assert bounds.verify()
    for lower, upper in LOWER_AND_UPPER:
        for name, change in ((lower, 1), (upper, -1)):
            certificate = bounds.certificate()
            stated = certificate["claim"]["depth"]
            stated[name] += change
            if name == "at_most":
                stated["heads_by_layer"][data.draw(st.integers(0, bounds.layers - 1))] -= 1
            assert not verifies(certificate)


@given(st.data())
def test_a_certificate_changed_to_a_false_claim_never_verifies(spectra, data):
    """The bounds and proofs of one problem are put on the sound one-layer certificate of another."""
    source = draw_bounds(spectra, data).certificate()
    for _ in range(4):
        truth = draw_bounds(spectra, data)
        forged = truth.certificate()
        stated = forged["claim"]["depth"]
        if source["claim"]["depth"]["layers"] == truth.layers:
            stated |= source["claim"]["depth"]
        for part in data.draw(st.sets(st.sampled_from(sorted(source["depth"])))):
            forged["depth"][part] = source["depth"][part]
        for name in data.draw(st.sets(st.sampled_from(["at_least", "per_layer_at_least", "per_layer_at_most"]))):
            stated[name] = data.draw(st.integers(0, 5))

        is_false = truth.suffices(stated["heads_by_layer"]) is False or any(
            stated[lower] > getattr(truth, upper) or stated[upper] < getattr(truth, lower)
            for lower, upper in LOWER_AND_UPPER
        )
        assert not (is_false and verifies(forged))


@pytest.mark.parametrize("zeta", [[0.7, -0.5, -0.3], [0.7, -0.8, 0.3], [0.7, 0.1 + 0.1j]])
def test_the_sharing_of_one_spectrum_does_not_pass_for_another(zeta):
    forged = conic.depth(zeta, 2).certificate()
    honest = conic.depth([0.7, -0.5, 0.3], 2).certificate()
    forged["claim"]["depth"] = honest["claim"]["depth"]
    for factors in (forged["depth"]["factors"], honest["depth"]["factors"]):
        result = conic.verify(forged | {"depth": honest["depth"] | {"factors": factors}})
        assert not result.upper


def test_a_verifier_that_reads_only_one_layer_would_refuse_it():
    assert conic.depth([0.5], 2).certificate()["format_version"] == 2
    assert conic.solve([0.5]).certificate()["format_version"] == 1
