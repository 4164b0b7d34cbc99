"""Choosing, among the heads that would do in exact arithmetic, those that floats hold best."""

from collections.abc import Iterator

import numpy as np

from conic._depth.attention import attention_by_plan
from conic._depth.construction import Construction, normalised
from conic._depth.problem import Problem
from conic._depth.shapes import Shape
from conic._problem.lags import Lags
from conic._problem.question import Question
from conic._solver.choice import find_count
from spectral import InputError, LagCurve
from spectral._support import Floats

_ROUNDING = 1e-12
"""What rounding in the stream is taken to be, in choosing among heads."""
_WELL_CONDITIONED = 1e-9
_MAX_ERROR = 1e-6


def construct(problem: Problem, shape: Shape, max_lag: int) -> Construction:
    """Return heads within a shape that suffices: of those that are tried, the ones that rounding disturbs the least.

    Raises:
        InputError: Floats cannot hold the heads, or they are those of one layer and out of reach.
    """
    best = min(_candidates(problem, shape, max_lag), key=_disturbance, default=None)
    if best is None:
        problem.one_layer_proof.require_heads()  # Only heads side by side can be missing, and this says why.
    assert best is not None
    if problem.count.lags.last is not None and _disturbance(best) > _WELL_CONDITIONED:
        # On a window a weak positive mode can carry the others, at the price of heads that nearly cancel.
        on_all_lags = Problem(problem.question, find_count(problem.question, Lags(1, None)))
        if on_all_lags.plan(shape):
            best = min([best, *_candidates(on_all_lags, shape, max_lag)], key=_disturbance)
    if not best.error <= _MAX_ERROR * np.abs(best.points * best.scales).max(initial=0):
        raise InputError("these heads exist, but cancel beyond what floats hold; ask for fewer lags or more heads")
    return best


def _disturbance(heads: Construction) -> float:
    return heads.error + _ROUNDING * heads.cancellation


def _candidates(problem: Problem, shape: Shape, max_lag: int) -> Iterator[Construction]:
    """Yield heads by every plan, for the shape without the heads that it can spare."""
    used = problem.trimmed(shape)
    points, scales = _lag_points(problem.question.curve, max_lag), _scales(problem.question)
    for plan in problem.plans(used):
        for attention in attention_by_plan(problem, plan, used, max_lag):
            yield Construction(normalised(attention), points, scales)


def _lag_points(curve: LagCurve, max_lag: int) -> Floats:
    """Return the points from lag 0, in floats."""
    step = np.array(curve.step, dtype=float).reshape(curve.step.shape)
    points = [np.array(curve.start, dtype=float).ravel()]
    for _ in range(max_lag):
        points.append(points[-1] @ step)
    return np.array(points)


def _scales(question: Question) -> Floats:
    """Return the size of the update that each coordinate stands for, over that of its factor at lag 0."""
    if not question.factors:
        return np.ones(question.curve.start.cols)
    scales = []
    for factor, part in zip(question.factors, question.parts, strict=True):
        arrays = factor.numeric()
        for lag in range(part.start.cols):
            update = arrays.displacements @ np.linalg.matrix_power(arrays.transition, lag)
            scales.append(np.linalg.norm(update) / np.linalg.norm(arrays.displacements))
    return np.array(scales)
