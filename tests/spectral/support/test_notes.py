"""A note's severity goes with it everywhere, and is printed once."""

import pickle

import numpy as np

import conic
from spectral import Process, from_hmm, mess3
from spectral._derive.command import main
from spectral._shared import why_inexact
from spectral._support import Note, distinct_notes, note_about, warnings_among

GENERIC = np.random.default_rng(0).dirichlet(np.ones(3), 3)


def test_the_severity_survives_a_subject_a_pickle_and_repeats():
    warning = Note("Warning is a word here.", "warning")
    notes = distinct_notes(
        ["Warning: plain text.", note_about("p", warning), pickle.loads(pickle.dumps(warning)), warning]
    )
    assert [note.severity for note in notes] == ["info", "warning", "warning"]
    assert warnings_among(notes) == ["p: Warning is a word here.", warning]


def test_only_reading_that_may_change_the_count_warns():
    snapped = Process(mess3("1/7").numeric().matrices)
    assert [note.severity for note in snapped.notes] == ["info"]
    rounded_start = from_hmm([[0, 1, 0], [0, 0, 1], [1, 0, 0]], start=GENERIC[0])
    assert {note.severity for note in rounded_start.notes} == {"info"}
    assert why_inexact(rounded_start) is why_inexact(Process(snapped.matrices, notes=[Note("Hm.", "warning")])) is None
    assert any("rounded" in note for note in warnings_among(conic.solve(from_hmm(GENERIC)).notes))


def test_a_warning_is_labelled_once(command, tmp_path):
    np.savez(tmp_path / "p.npz", transition=GENERIC[:2, :2] / GENERIC[:2, :2].sum(1, keepdims=True))
    (line,) = [line for line in command(main, "--process", tmp_path / "p.npz").out.splitlines() if "rounded" in line]
    assert line.startswith("Warning: No short fractions")
