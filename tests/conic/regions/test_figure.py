"""The phase diagram shows each boundary's own count, and the cost that `tradeoff` gives."""

from fractions import Fraction

import numpy as np
import pytest
from matplotlib.figure import Figure

import conic
from conic._regions.figure import Diagram
from spectral import InputError


def drawn(spectrum, cost=False, **options):
    return conic.regions(spectrum, **options).plot(Figure().add_subplot(), cost=cost)


def test_boundaries_and_corners_have_the_counts_of_solve():
    diagram = Diagram(conic.regions(["a", "b"])._formula)
    marks = [*diagram.boundaries(4), *diagram.corners()]
    assert {(0.25, 0.25), (-0.25, -0.25), (0.25, -0.25), (0, 0), (1, 1)} <= {mark.place for mark in marks}
    assert all(mark.count == conic.solve(mark.place).h_min for mark in marks)


def test_an_isolated_point_and_an_irrational_one_are_marked():
    assert [(mark.place, mark.count) for mark in Diagram(conic.regions(["a^2 + b^2", 0])._formula).corners()] == [
        ((0, 0), 1)
    ]
    marks = Diagram(conic.regions(["z^2", 0.5])._formula).corners()
    assert [mark.place[0] for mark in marks if mark.count == 1] == pytest.approx([-(0.5**0.5), 0.5**0.5])


def test_the_picture_spans_the_domain_and_names_the_thin_regions():
    axes = drawn("mess3(p, q)")
    assert axes.images[0].get_extent() == [0, 0.5, 0, 1]
    assert {text.get_position()[1] for text in axes.texts if text.get_text() == "0"} == {1 / 3}


def test_one_symbol_gives_steps_with_full_and_empty_ends():
    dots = [line for line in drawn(["z"]).lines if line.get_marker() == "o"]
    is_full = {tuple(line.get_xydata()[0]): line.get_markerfacecolor() != "white" for line in dots}
    assert is_full == {(-1, 2): True, (0, 2): False, (0, 1): True, (1, 1): True}


@pytest.mark.parametrize("spectrum", [["z", 0.4], ["a", "b"]])
def test_the_cost_is_that_of_the_tradeoff(spectrum, monkeypatch):
    monkeypatch.setattr("conic._regions.figure._COST_CELLS", {1: 4, 2: 4})
    axes = drawn(spectrum, cost=True, first_lag=1, max_lag=4)
    is_plane = bool(axes.images)
    costs = axes.images[0].get_array()[2].filled(np.nan) if is_plane else axes.lines[0].get_ydata()
    budgets = conic.tradeoff([0.75, Fraction(2, 3) if is_plane else 0.4], max_lag=4).budgets
    assert costs[3] == pytest.approx(budgets[1].excess_kl, rel=1e-6)
    assert np.isnan(costs[0])  # No Mess3 factor has the eigenvalue -0.75.


@pytest.mark.parametrize("spectrum", [[0.5], ["a", "b", "c"]])
def test_other_numbers_of_symbols_are_refused(spectrum):
    with pytest.raises(InputError, match="one or two symbols"):
        drawn(spectrum)
