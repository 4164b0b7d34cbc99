"""The study's cases are what they claim to be, by the theory alone."""

import pytest

import conic
from conic._tradeoff import excess_by_shape
from empirical._experiment.depth_study import DEPTH_CASES, DEPTH_SETTINGS
from spectral._input import read_factors

MAX_LAG = DEPTH_SETTINGS["context"] - 2


@pytest.mark.parametrize("case", DEPTH_CASES.values(), ids=DEPTH_CASES)
def test_the_predicted_shape_is_the_smallest_and_saves_heads(case):
    depth = conic.depth(read_factors(case.factors), len(case.predicted), max_lag=MAX_LAG)
    assert 3 <= depth.curve.start.cols <= 5
    assert depth.at_least == sum(case.predicted) == sum(case.one_fewer) + 1 < depth.h_min == case.h_min
    assert [depth.suffices(shape) for shape in case.shapes] == [True, False, False, True]


@pytest.mark.slow
@pytest.mark.parametrize("case", DEPTH_CASES.values(), ids=DEPTH_CASES)
def test_each_missing_head_is_priced_high_enough_to_see(case):
    shapes = [case.predicted, case.one_fewer, (case.h_min - 1,)]
    enough, *short = excess_by_shape(read_factors(case.factors), shapes, MAX_LAG)
    assert min(short) > 2e-5 > 1000 * enough
