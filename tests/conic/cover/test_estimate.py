"""Fitted, counted and typed processes: the heads that matter, beside the exact count."""

import json

import numpy as np
import pytest

import conic
import spectral
from conic._command.hmin import main

# Its three eigenvalues besides 1 are all 0.7, so one head is enough.
STICKY = 0.7 * np.eye(4) + 0.3 / 4
EMISSION = 0.6 * np.eye(4) + 0.4 / 4


def noisy(rows, size, seed):
    rows = rows * np.exp(size * np.random.default_rng(seed).standard_normal(rows.shape))
    return rows / rows.sum(-1, keepdims=True)


def labelled(transition, emission):
    return np.einsum("ij,jx->xij", transition, emission)


@pytest.fixture
def fit(tmp_path):
    np.save(tmp_path / "fit.npy", labelled(noisy(STICKY, 0.05, 0), noisy(EMISSION, 0.05, 1)))
    return tmp_path / "fit.npy"


@pytest.fixture
def answer(command):
    return lambda *words: json.loads(command(main, *words, "--json").out)


def test_a_real_fit_needs_as_many_heads_as_its_source():
    source = spectral.from_hmm(STICKY, EMISSION)
    model = pytest.importorskip("hmmlearn.hmm").CategoricalHMM(4, init_params="", n_iter=8)
    model.startprob_, model.transmat_, model.emissionprob_ = np.full(4, 1 / 4), STICKY, EMISSION
    model.fit(source.sample(1, 30_000, seed=0).T)
    cover = conic.solve(model, sample_size=30_000, certify=False)
    assert cover.h_min >= 3
    assert (cover.h_tolerance, cover.tolerance) == (conic.solve(source).h_min, (12 + 12) / (2 * 30_000))


def test_the_report_opens_with_the_heads_that_matter(command, fit):
    out = " ".join(command(main, "--process", fit).out.split())
    assert out.startswith("1 head brings all but a negligible loss for fit.npy")
    exact = conic.solve(fit, certify=False).h_min
    assert exact >= 3
    assert out.index("1% of the gain") < out.index(f"H_min = {exact} for") < out.index("every distinct eigenvalue")


def test_a_warning_prints_once_with_one_prefix(command, fit):
    result = command(main, "--process", fit, fit)
    everything = " ".join((result.out + result.err).split())
    assert everything.count("No short fractions") == everything.count("Warning:") == 1
    assert "Warning: fit.npy: No short fractions" in everything


def test_a_head_that_the_source_needs_is_kept():
    factors = [spectral.mess3(zeta=zeta).numeric().matrices for zeta in ("0.7", "-0.4")]
    blurred = [noisy(f.transpose(1, 0, 2).reshape(3, 9), 0.01, 2).reshape(3, 3, 3).transpose(1, 0, 2) for f in factors]
    cover = conic.solve(blurred, certify=False)
    assert (cover.rank, cover.h_tolerance) == (4, 2)


@pytest.mark.parametrize(("tokens", "heads"), [(100, 0), (30_000, 1), (10**7, 2)])
def test_more_tokens_resolve_more_heads(answer, tokens, heads):
    """The trade-off curve of (0.7, 0.6) is 1.3e-2, 2.0e-5 and 0, and the two factors have 24 parameters."""
    found = answer("--zeta", 0.7, 0.6, "--sample-size", tokens)
    assert (found["h_min"], found["max_lag"], found["h_tolerance"]) == (2, None, heads)
    assert (found["sample_size"], found["tolerance"]) == (tokens, pytest.approx(12 / tokens))


@pytest.mark.parametrize("flags", [[], ["--first-lag", 0, "--max-lag", 3], ["--q", 0.9, "--max-lag", 4]])
def test_the_estimate_is_that_of_the_tradeoff_curve(answer, flags):
    words = ["--zeta", 0.7, -0.5, "--sample-size", 10**6, *flags]
    alone, beside = answer(*words), answer(*words, "--tradeoff")
    assert (alone["h_tolerance"], alone["tolerance"]) == (beside["h_tolerance"], pytest.approx(beside["tolerance"]))
    curve = [row["excess_kl"] for row in beside["tradeoff"]][: alone["h_tolerance"] + 1]
    assert alone["estimate"]["excess_kl"] == pytest.approx(curve, abs=1e-12)


def test_a_tolerance_that_is_given_sets_the_opening_too(answer, fit):
    found = answer("--process", fit, "--tolerance", "0.5")
    assert (found["estimate"]["heads"], found["estimate"]["tolerance"], found["h_tolerance"]) == (0, 0.5, 0)


def test_an_exact_process_has_no_estimate(answer):
    assert conic.solve("mess3(zeta=0.7)").h_tolerance is None
    assert not {"h_tolerance", "estimate"} & set(answer("--process", "mess3(zeta=0.7)"))


def test_counts_of_a_markov_chain_need_no_head_beside_the_skip_connection(answer, tmp_path):
    (tmp_path / "counts.csv").write_text("50,20,10\n15,60,5\n10,10,40\n")
    found = answer("--process", tmp_path / "counts.csv", "--counts")
    assert (found["h_min"], found["h_tolerance"]) == (2, 0)
    assert "skip connection" in found["estimate"]["reason"]


@pytest.mark.parametrize(("max_lag", "lags"), [(0, [0, 0]), (1, [1, 1]), (12, [1, 12]), (100, [1, 32])])
def test_every_window_gets_an_estimate(fit, max_lag, lags):
    found = conic.solve(fit, max_lag=max_lag, certify=False).to_json()["estimate"]
    assert [found["first_lag"], found["max_lag"], found["heads"]] == [*lags, 1]


def test_many_tokens_of_few_states_get_an_estimate():
    process = spectral.from_hmm(noisy(np.eye(2) + 1, 0.1, 0), noisy(np.ones((2, 300)), 0.5, 1))
    cover = conic.solve(process)
    assert (cover.h_min, cover.h_tolerance) == (1, 1)


def test_a_process_too_large_for_an_estimate_is_still_counted(fit, monkeypatch):
    monkeypatch.setattr("conic._cover.estimate._MAX_WORK", 100)
    cover = conic.solve(fit, certify=False)
    assert (cover.rank, cover.h_tolerance) == (3, None)
    assert "no_estimate" in {note.kind for note in cover.notes}
    with pytest.raises(spectral.InputError, match="out of reach"):
        conic.solve(fit, sample_size=1000)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--zeta", 0.7, "--sample-size", 0], "sample size"),
        (["--zeta", 0.7, "--sample-size", 2.5], "whole number"),
        (["--zeta", "0.3+0.4j", "--sample-size", 100], "needs a process"),
        (["--zeta", 0.7, "--sample-size", 100, "--tolerance", 0.1], "does not go with --tolerance"),
        (["--data", "tokens.txt", "--sample-size", 100], "does not go with --data"),
        (["--table", "--sample-size", 100], "goes with --zeta or --process"),
        (["--zeta", 0.7, "--counts"], "--counts goes with --process"),
        (["--process", "coin", "--q", 0.8, "--tradeoff"], "carries its own"),
    ],
)
def test_flags_that_do_not_fit_are_refused(refusal, words, cause):
    assert cause in refusal(main, *words)
