"""A cover's JSON, figure and display, and its notes on how a process was read."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure

import conic
import spectral
from conic._command.hmin import main


@pytest.mark.parametrize(("flag", "items"), [("--zeta", ["0.7", "-0.5"]), ("--process", ["noisy_cycle"])])
def test_to_json_is_what_the_command_prints(command, flag, items):
    cover = conic.solve(items)
    assert cover.to_json() == json.loads(command(main, flag, *items, "--json").out)
    cover.to_json()["rays"][0][0] = "changed"
    assert cover.verify()


@pytest.mark.parametrize(
    ("spectrum", "title"),
    [([0.7, -0.5], "The lag points in the cone"), (["0.3+0.4j"], "The modes"), ("coin", "The modes")],
)
def test_plot_draws_into_the_axes_given(spectrum, title):
    ours, other = Figure().subplots(1, 2)
    assert conic.solve(spectrum).plot(ours) is ours
    assert (ours.get_title(), ours.has_data(), other.has_data()) == (title, True, False)


def test_a_notebook_shows_the_heads_that_matter_first():
    shown = []
    cover = conic.solve([0.7, 0.69], sample_size=30_000)
    cover._repr_pretty_(SimpleNamespace(text=shown.append), False)
    assert repr(cover).startswith("Cover(h_tolerance=1, h_min=2, ")
    assert shown[0].startswith("1 head brings")
    assert "\nH_min = 2 for zeta = (0.7, 0.69)" in shown[0]


def test_another_order_of_the_axes_is_named_only_if_its_count_differs():
    def notes_on_axes(zeta):
        token_last = spectral.mess3(zeta=zeta).numeric().matrices.transpose(1, 2, 0)
        return [note for note in conic.solve(token_last).notes if "axes" in note]

    (note,) = notes_on_axes("-0.5")
    assert "read as [token, from, to], which gives H_min = 1. Read as [from, to, token]" in note
    assert "H_min is 2" in note
    assert notes_on_axes("0.7") == []


def test_an_absorbing_chain_is_not_blamed_on_its_tokens():
    cover = conic.solve(spectral.from_hmm([["0.9", "0.1"], [0, 1]], [["0.8", "0.2"], ["0.3", "0.7"]]))
    assert cover.h_min == 0
    assert any("state 1 absorbs" in note for note in cover.notes)
    assert not any("say nothing" in note for note in cover.notes)


def test_rare_moves_keep_their_modes(command, tmp_path):
    """Three wells in a row, whose generator has the eigenvalues 0, -1 and -3, times 1e-12."""
    transition = np.eye(3) + 1e-12 * np.array([[-1, 1, 0], [1, -2, 1], [0, 1, -1]])
    np.savez(tmp_path / "wells.npz", transition=transition, emission=[[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]])
    out = " ".join(command(main, "--process", tmp_path / "wells.npz", "--explain").out.split())
    assert "H_min = 2" in out
    assert "Eigenvalues that count: 1-1e-12, 1-3e-12" in out


def test_a_proof_past_the_limit_is_refused_before_any_rays_or_notes(monkeypatch):
    monkeypatch.setattr("conic._cover.solve.count_notes", lambda *_: pytest.fail("the notes were reached"))
    monkeypatch.setattr("conic._certificate.find_modulus", lambda *_: pytest.fail("the proof was begun"))
    with pytest.raises(spectral.InputError, match="limited to 16 modes"):
        conic.solve(spectral.noisy_cycle(20), certify=True)


def test_a_fit_with_tiny_entries_is_certified_only_on_request():
    random = np.random.default_rng(0)
    transition, emission = random.dirichlet(np.ones(9), 9), random.dirichlet(np.ones(3), 9)
    transition[0] = [1e-250, *random.dirichlet(np.ones(8))]
    cover = conic.solve(spectral.from_hmm(transition, emission))
    assert (cover.rank, "only on request" in cover.notes[-1]) == (8, True)
