"""Generalised processes, mixtures and chains go through compiling, training and analysis like any other."""

import json

import numpy as np
import pytest

import conic
import empirical
from empirical._configuration.configuration import Configuration, digest_of
from spectral import (
    FactoredProcess,
    InputError,
    Process,
    chain,
    coin,
    even_ones,
    load_process,
    mixture,
    sns,
    tom_quantum,
)

WALK = tom_quantum(2, 1)
SOURCES = [WALK, mixture([even_ones(), coin("0.9")]), chain(even_ones(), [sns("0.1", "0.5"), sns("0.8", "0.5")])]
TINY = empirical.Settings(width=12, context=5, steps=5)


@pytest.fixture(autouse=True)
def few_sequences(monkeypatch):
    monkeypatch.setattr("empirical.measure._one_layer._SEQUENCES", 256)


@pytest.mark.parametrize("source", SOURCES, ids=["walk", "mixture", "chain"])
def test_a_compiled_model_has_the_kernel_of_eq_3(source):
    model = empirical.compile_cover(conic.solve(source, first_lag=1, max_lag=3), context=5)
    analysis = empirical.analyze(model, source, sequences=512)
    np.testing.assert_allclose(analysis.kernels.stream[0], analysis.kernels.theory, atol=0.02)
    np.testing.assert_allclose(analysis.attention.alpha[:, 1:], analysis.kernels.theory[:, 1:], atol=0.02)
    assert analysis.shape.suffices
    if source is WALK:
        np.testing.assert_allclose(analysis.kernels.theory[0], 0.8 ** np.arange(4))
        assert analysis.probes.controls.next_token == pytest.approx(1)


def test_a_pattern_has_no_r2_against_a_mode_that_never_decays():
    coins = mixture([coin("0.2"), coin("0.8")])
    model = empirical.compile_cover(conic.solve(sns("0.1", "0.2"), first_lag=1, max_lag=4), context=6)  # It decays.
    raw = empirical.measure.raw_attention(model, coins)
    assert np.isnan([raw.r2, raw.r2_all_lags]).all()


def test_a_run_knows_its_process_again(tmp_path):
    process = FactoredProcess(SOURCES[:2])
    (run,) = empirical.validate(process, TINY, heads=[1], seeds=1, out=tmp_path).runs
    analysis = empirical.analyze(tmp_path)
    assert analysis.process == process
    assert analysis.prediction.kl == pytest.approx(run.kl)


def test_a_rounded_process_comes_back_from_a_run_and_from_a_file(tmp_path):
    basis = np.eye(3) + 0.3 * np.random.default_rng(0).normal(size=(3, 3))
    matrices = np.linalg.inv(basis) @ tom_quantum(1, 1).numeric().matrices @ basis
    rounded = Process(matrices.astype(np.float32), generalised=True)
    with pytest.raises(InputError, match="negative probability"):  # Rounding left an impossible word just below 0.
        Process(rounded.matrices, generalised=True)

    record = Configuration.of("model", FactoredProcess([rounded]), TINY).record()
    (tmp_path / "p.json").write_text(json.dumps(rounded.to_json()))
    assert Configuration.from_record(record).source.oracle.factors[0] == rounded == load_process(tmp_path / "p.json")


def test_the_weights_of_a_mixture_and_a_normaliser_are_part_of_a_runs_name():
    parts, start = [coin("0.2"), coin("0.9")], ["1/2", "1/2"]
    matrices = mixture(parts).matrices
    sources = [mixture(parts), mixture(parts, ["1/4", "3/4"])]
    sources += [Process(matrices, start, True, normaliser) for normaliser in ([1, 1], ["1/2", "3/2"])]
    assert len({digest_of([Configuration.of("model", FactoredProcess([source]), TINY)]) for source in sources}) == 4
