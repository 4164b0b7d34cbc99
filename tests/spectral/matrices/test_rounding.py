"""Arrays that no short fractions fit. Their emissions are random, and T has a structure that sets H_min."""

import json

import numpy as np
import pytest

import conic
import spectral
from spectral._derive import command as _cli

PRECISIONS = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def emitted(transition, seed, dtype=np.float64):
    emission = np.random.default_rng(seed).dirichlet(np.ones(3), len(transition))
    return np.einsum("ij,jx->xij", transition, emission).astype(dtype)


def structured(random):
    """Transition matrices, each with the distinct eigenvalues that it has besides 1."""
    stay, (a, b, c), rows = random.random(), random.dirichlet(np.ones(3)), random.dirichlet(np.ones(4), 2)
    ring = [a, b / 2, c / 2, c / 2, b / 2]
    yield -0.2 * np.eye(4) + 0.3, [-0.2]
    yield stay * np.eye(5) + (1 - stay) * random.dirichlet(np.ones(5)), [stay]
    yield np.array([np.roll(ring, i) for i in range(5)]), np.fft.rfft(ring).real[1:]
    yield rows[[0, 1, 1, 0]], [0, rows[[0, 1, 1, 0]].trace() - 1]


@PRECISIONS
@pytest.mark.parametrize("seed", range(4))
def test_repeated_eigenvalues_survive(seed, dtype):
    for transition, zeta in structured(np.random.default_rng(seed)):
        array = emitted(transition, seed, dtype)
        cover = conic.solve(array, certify=False)
        assert (cover.rank, cover.h_min) == (len(zeta), len(zeta) + (-min(zeta) > max(zeta)))
        np.testing.assert_allclose(spectral.Process(array).numeric().matrices, array, atol=1e-6)


@PRECISIONS
def test_a_generic_process_keeps_every_mode_even_those_that_decay_fast(dtype):
    cover = conic.solve(emitted(np.random.default_rng(0).dirichlet(np.ones(10) * 20, 10), 0, dtype), certify=False)
    assert cover.rank == 9
    assert "merged_modes" not in {note.kind for note in cover.notes}


@pytest.mark.slow
def test_long_numbers_are_rounded_on_the_page_and_exact_in_json(command, tmp_path):
    transition = np.random.default_rng(0).dirichlet(np.ones(4), 4)
    array = emitted(transition, 0)
    array[1:, 0, 0] = [array[1:, 0, 0].sum() - 1.2345e-9, 1.2345e-9]
    np.save(path := tmp_path / "generic.npy", array)
    forms = (["--explain"], ["--format", "latex"], ["--format", "json"])
    text, latex, exact = (command(_cli.main, "--process", path, *words).out for words in forms)
    stationary = np.linalg.matrix_power(transition, 500)[0]
    assert json.loads(text.partition("pi ~ ")[2].splitlines()[0]) == pytest.approx(stationary, rel=1e-5)
    assert "1.234" in text.partition("T^(2)")[2].splitlines()[0]
    assert r"\pi \approx" in latex
    assert max(map(len, latex.splitlines())) < 5000
    assert "/" in json.loads(exact)["factors"][0]["stationary"][0]


@pytest.mark.parametrize(("dtype", "rarity"), [(np.float32, 1e-9), *((np.float64, 10.0**-n) for n in (7, 14, 18, 200))])
def test_rare_moves_keep_their_ratios(dtype, rarity):
    """Three wells in a row. Detailed balance gives pi, and the two slow modes are distinct."""
    up, down = rarity * np.array([np.pi, np.e / 50]), rarity * np.array([np.sqrt(2) / 30, np.sqrt(3)])
    transition = np.diag(up, 1) + np.diag(down, -1)
    transition += np.diag(1 - transition.sum(1))
    array = emitted(transition, 0, dtype)
    process, tolerance = spectral.Process(array), 1e-5 if dtype == np.float32 else 1e-11
    weights = np.cumprod([1, *(up / down)])
    np.testing.assert_allclose(process.numeric().stationary, weights / weights.sum(), rtol=tolerance)
    np.testing.assert_allclose(process.numeric().matrices, array, rtol=tolerance)
    assert conic.solve(process).h_min == 2


def test_a_rare_state_between_two_wells_keeps_its_weight():
    left, right = np.exp(-38), np.exp(-31)
    process = spectral.from_hmm([[1 - left, left, 0], [0.5, 0, 0.5], [0, right, 1 - right]])
    weights = np.array([0.5 / left, 1, 0.5 / right])
    np.testing.assert_allclose(process.numeric().stationary, weights / weights.sum(), rtol=1e-11)


def test_a_short_fraction_is_not_taken_for_a_rare_move_that_it_distorts():
    rare = 1.004e-14
    process = spectral.Process(np.array([[[1 - rare, 0], [1, 0]], [[0, rare], [0, 0]]]))
    assert float(process.transition[0, 1]) == pytest.approx(rare, rel=1e-11, abs=0)
