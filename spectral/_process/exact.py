"""The arithmetic behind `Process`, in sympy's `DomainMatrix`, where it is fast and a test for zero is exact."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

import sympy as sp
from sympy.polys.matrices import DomainMatrix

from spectral._algebra import exact
from spectral._algebra.exact import divided, fixed_rows, over_field, to_floats, total
from spectral._algebra.powers import invariant_span, irreducible_factors, least_recurrence
from spectral._numeric.arrays import NumericProcess
from spectral._process.lag_curve import LagCurve, curve_of_recurrence
from spectral._support import progress
from spectral._support.errors import ImpossibleWordError, InputError, impossible_word, negative_word, require_choice

Normalisation = Literal["bayes", "rows"]


class ExactProcess:
    """A process over the field of its entries. Tokens have been checked by the caller."""

    def __init__(
        self,
        matrices: Sequence[sp.ImmutableMatrix],
        start: sp.ImmutableMatrix | None,
        normaliser: sp.ImmutableMatrix | None,
    ) -> None:
        self._given, self._generalised = matrices, normaliser is not None
        column = sp.ImmutableMatrix.ones(matrices[0].rows, 1) if normaliser is None else normaliser
        self.normaliser, row, *self.matrices = over_field(column, column.T if start is None else start, *matrices)
        self._start = None if start is None else row
        self.transition = sum(self.matrices[1:], self.matrices[0])
        self._states, self._field = self.transition.shape[0], self.transition.domain
        self._zero_row = DomainMatrix.zeros((1, self._states), self._field).to_dense()
        self._displacements: dict[Normalisation, DomainMatrix] = {}

    @cached_property
    def stationary(self) -> DomainMatrix:
        """The long run: the only row that T fixes, or the Cesaro limit of the start where there are several."""
        if self._start is not None and (self._generalised or exact.closed_classes(self._given)[1:]):
            return self._start * exact.long_run_projector(self.transition)
        if self._generalised or self._states == 1 or not self._field.is_QQ:
            return self.normalised(fixed_rows(self.transition))
        # python-flint solves a square system far faster than it finds a null space.
        identity = DomainMatrix.eye(self._states, self._field).to_dense()
        system = (self.transition - identity).transpose()[1:, :].vstack(self.normaliser.transpose())
        return system.to_dense().lu_solve(identity[:, -1:]).transpose()

    @property
    def start(self) -> DomainMatrix:
        return self.stationary if self._start is None else self._start

    @cached_property
    def long_run_count(self) -> int:
        """The number of independent stationary distributions. For an HMM, each is a closed class."""
        return 1 if self._start is None else int(fixed_rows(self.transition).shape[0])

    def mass(self, weights: DomainMatrix) -> Any:
        """Return a row times the normaliser. For an HMM that is its sum."""
        return total(weights * self.normaliser)

    def normalised(self, weights: DomainMatrix) -> DomainMatrix:
        """Return the belief that a row is a multiple of."""
        return divided(weights, self.mass(weights))

    def bayes_update(self, tokens: Sequence[int], prior: DomainMatrix) -> DomainMatrix:
        """Return prior T^(x_1) ... T^(x_d), or raise `ImpossibleWordError` at the token that makes its mass 0.

        This is the one exact Bayes update (Eq. 1). The row's mass is the word's probability. It is not divided by that
        at each step, since cancelling rational functions is slow.
        """
        weights = prior
        for length, token in enumerate(tokens, start=1):
            weights = weights * self.matrices[token]
            if not (probability := self.mass(weights)):
                raise impossible_word(tokens[:length])
            if self._field.is_QQ and probability < 0:
                raise negative_word(tokens[:length], float(self._field.to_sympy(probability)))
        return weights

    def conditional(self, token: int, normalise: Normalisation) -> DomainMatrix:
        """Return T^{|x} (Eq. 3)."""
        require_choice("normalise", normalise, Normalisation)
        probability = self.mass(self.bayes_update([token], self.stationary))
        matrix = self.matrices[token]
        if normalise == "bayes":
            return divided(matrix, probability)
        if self._generalised:
            raise InputError("the rows of a generalised process are no distributions; use bayes")
        rows = [matrix[state, :] for state in range(self._states)]
        for state, row in enumerate(rows):
            if row.is_zero_matrix:
                raise InputError(f"rows cannot be normalised: state {state} never emits token {token}; use bayes")
        return DomainMatrix.vstack(*(divided(row, total(row)) for row in rows))

    def displacement(self, token: int, normalise: Normalisation) -> DomainMatrix:
        """Return g(x). A token that only the start makes possible says nothing of the long run, so it gives 0."""
        require_choice("normalise", normalise, Normalisation)
        matrix = self.matrices[token]
        is_transient = self._start is not None and not self.mass(self.stationary * matrix)
        if is_transient and self.mass(self._early_steps * matrix):
            return self._zero_row
        if normalise == "rows":
            return self.stationary * self.conditional(token, normalise) - self.stationary
        return self.normalised(self.bayes_update([token], self.stationary)) - self.stationary

    def displacements(self, normalise: Normalisation) -> DomainMatrix:
        """Return G_0, whose row x is g(x), or 0 if x never occurs in the long run."""
        if normalise not in self._displacements:
            rows = [self._zero_row] * len(self.matrices)
            for token in range(len(rows)):
                with suppress(ImpossibleWordError):
                    rows[token] = self.displacement(token, normalise)
            self._displacements[normalise] = DomainMatrix.vstack(*rows)
        return self._displacements[normalise]

    def update(self, tokens: Sequence[int], normalise: Normalisation) -> DomainMatrix:
        """Return sum_s g(x_s) T^(d-s) (Eqs. 4 and 5)."""
        update = self._zero_row
        for token in tokens:
            update = update * self.transition + self.displacement(token, normalise)
        return update

    @cached_property
    def belief_curve(self) -> LagCurve:
        """The curve of the lag updates G_k."""
        return self._curve(None)

    @cached_property
    def predictive_curve(self) -> LagCurve:
        """The curve of what predictions depend on: the G_k times the columns T^w tau, over all words w."""
        with progress("Finding what predictions depend on"):
            observable = invariant_span(self.normaliser.transpose(), [matrix.transpose() for matrix in self.matrices])
        return self.belief_curve if observable is None else self._curve(observable.transpose())

    @cached_property
    def floats(self) -> NumericProcess:
        """`arrays` by Bayes' rule, which nobody may change."""
        return self.arrays("bayes")

    def arrays(self, normalise: Normalisation) -> NumericProcess:
        """Return the process in floats. It must have no symbols."""
        return NumericProcess(
            matrices=to_floats(DomainMatrix.vstack(*self.matrices)).reshape(-1, self._states, self._states),
            stationary=to_floats(self.stationary)[0],
            displacements=to_floats(self.displacements(normalise)),
            _start=None if self._start is None else to_floats(self._start)[0],
            _normaliser=to_floats(self.normaliser)[:, 0] if self._generalised else None,
        )

    @cached_property
    def _early_steps(self) -> DomainMatrix:
        """The sum of eta_0 T^k over k below the number of states. A token that it rules out never occurs."""
        steps = self.start
        for _ in range(self._states - 1):
            steps = steps * self.transition + self.start
        return steps

    @cached_property
    def _update_factors(self) -> list[sp.Poly]:
        """The factors of T's characteristic polynomial but one x - 1. An update has mass 0, so that one is idle."""
        factors = irreducible_factors(self.transition)
        factors.remove(next(factor for factor in factors if factor.all_coeffs() == [1, -1]))
        return factors

    def _curve(self, seen: DomainMatrix | None) -> LagCurve:
        with progress("Deriving the lag curve"):
            first = self.displacements("bayes")
            return curve_of_recurrence(least_recurrence(first, self.transition, self._update_factors, seen))
