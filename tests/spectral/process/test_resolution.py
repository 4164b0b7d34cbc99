"""Eigenvalues that rounded floats cannot tell apart are one, and those that they can stay apart."""

import json

import numpy as np
import pytest
import sympy as sp

import conic
import spectral
from conic._command.hmin import main
from spectral import FactoredProcess, Process, from_hmm, joint, mess3

PRECISIONS = pytest.mark.parametrize("dtype", [np.float32, np.float64])
STICKY = from_hmm([[0.75, 0.25], [0.25, 0.75]])
EXACT = {
    "a double eigenvalue": lambda: mess3(zeta="0.712345678912", q="0.81234567"),
    "the eigenvalue 0": lambda: mess3(zeta=0),
    "tokens that say nothing": lambda: mess3(zeta="0.7", q="1/3"),
    "a signed process": lambda: spectral.tom_quantum(1, 3),
    "complex eigenvalues": lambda: spectral.noisy_cycle(4),
    "a nilpotent part": lambda: spectral.rrxor("0.3", "0.6"),
    "a Jordan block": lambda: from_hmm([[0.5, 0.5, 0], [0, 0.5, 0.5], ["1/18", "1/18", "8/9"]]),
    "opposite eigenvalues": lambda: joint(FactoredProcess([STICKY, spectral.even_ones()])),
}


def in_another_basis(process, seed, dtype):
    matrices = process.numeric().matrices
    basis = np.random.default_rng(seed).normal(size=matrices.shape[1:])
    return (np.linalg.inv(basis) @ matrices @ basis).astype(dtype)


def blurred(process, seed, dtype):
    return Process(in_another_basis(process, seed, dtype), generalised=True)


def counts(process, **options):
    cover = conic.solve(process, certify=False, **options)
    return cover.rank, cover.h_min


@PRECISIONS
@pytest.mark.parametrize("case", EXACT)
def test_a_change_of_basis_changes_no_count(case, dtype):
    exact = EXACT[case]()
    floats = blurred(exact, 0, dtype)
    for options in ({}, {"first_lag": 1, "target": "predictive"}):
        assert counts(floats, **options) == counts(exact, **options)


def test_the_certificate_and_the_layers_follow(command, tmp_path):
    np.save(file := tmp_path / "p.npy", in_another_basis(mess3(zeta="0.7"), 3, np.float32))
    words = ("--process", file, "--generalised", "--json")
    assert json.loads(command(main, *words, "--certificate", tmp_path / "c.json").out)["h_min"] == 1
    assert conic.verify(tmp_path / "c.json").h_min == 1
    assert json.loads(command(main, *words, "--layers", 2).out)["depth"]["at_most"] == 1


@PRECISIONS
@pytest.mark.parametrize("seed", range(3))
def test_a_chain_of_low_rank_has_only_its_own_modes(seed, dtype):
    random = np.random.default_rng(seed)
    transition = random.dirichlet(np.ones(2), 6) @ random.dirichlet(np.ones(6), 2)
    process = from_hmm(transition.astype(dtype), random.dirichlet(np.ones(3), 6).astype(dtype))
    assert counts(process, first_lag=1) == (1, 1 if transition.trace() > 1 else 2)


def test_factors_share_an_eigenvalue_and_a_modulus():
    zeta = sp.Rational(4123457, 10**7) + sp.Rational(1, 3 * 10**8)
    first, same, opposite = (blurred(mess3(zeta=z), seed, np.float32) for seed, z in enumerate([zeta, zeta, -zeta]))
    assert counts([first, same]) == (1, 1)
    assert counts([first, opposite]) == (2, 2)
    assert counts([blurred(mess3(zeta="2/7"), 0, np.float32), mess3(zeta="2/7")]) == (1, 1)


@pytest.mark.parametrize(("dtype", "gap"), [(np.float32, "1e-4"), (np.float64, "1e-9")])
def test_eigenvalues_that_the_floats_resolve_stay_apart(dtype, gap):
    near = sp.Rational(1, 2) - sp.Rational(gap)
    first = blurred(mess3(zeta=near), 0, dtype)
    assert counts([first, blurred(mess3(zeta="1/2"), 1, dtype)]) == (2, 2)
    assert counts([first, blurred(mess3(zeta="-1/2"), 1, dtype)]) == (2, 3)


def test_a_coincidence_that_is_exact_already_changes_nothing():
    rows = np.random.default_rng(0).dirichlet(np.ones(4), 2)
    assert "merged_modes" not in {note.kind for note in conic.solve(from_hmm(rows[[0, 1, 1, 0]])).notes}


def test_the_precision_is_kept_in_a_file_and_through_noise(tmp_path):
    process = blurred(mess3(zeta="0.7"), 3, np.float32)
    (tmp_path / "p.json").write_text(json.dumps(process.to_json()))
    for derived in (process, spectral.load_process(tmp_path / "p.json"), spectral.noisy(process, "0.1")):
        assert derived.lag_curve().eigenvalues == (sp.Rational(7, 10),)
