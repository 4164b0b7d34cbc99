"""A hidden Markov model, and everything that is derived exactly from its matrices."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from spectral._algebra.eigenspaces import Eigenspace, eigenspaces, symbolic_power
from spectral._algebra.exact import echelon, over_field, recurrence, tidy, to_sympy
from spectral._matrices.checks import read_matrices
from spectral._numbers.tokens import read_token, read_word
from spectral._numeric.arrays import NumericProcess
from spectral._process.lag_curve import LagCurve, curve_of_recurrence, read_lag
from spectral._support.errors import InputError, impossible_word, require_choice
from spectral._support.notes import Note, distinct_notes

Normalisation = Literal["bayes", "rows"]
Target = Literal["belief", "predictive"]


@dataclass(frozen=True, init=False, repr=False)
class Process:
    """An edge-emitting hidden Markov model with rational or symbolic entries, started from pi.

    `matrices[x][i, j]` is the probability of emitting token x and moving to state j, from state i.
    Floats are snapped as a whole, and `notes` says how.
    Distributions are rows of shape (1, states). Symbolic results hold for generic values of the symbols.

    >>> even = Process([[["1/2", 0], [0, 0]], [[0, "1/2"], [1, 0]]])
    >>> even.stationary, even.belief([0, 1])
    (Matrix([[2/3, 1/3]]), Matrix([[0, 1]]))
    """

    matrices: tuple[sp.ImmutableMatrix, ...]
    """T^(x) for each token x, of shape (states, states)."""
    name: str = field(compare=False)
    notes: tuple[Note, ...] = field(compare=False)
    """What was assumed in reading the input, such as a float that was snapped."""

    def __init__(self, matrices: Any, *, name: str = "process", notes: Iterable[str] = ()) -> None:
        collected = list(notes)
        object.__setattr__(self, "matrices", read_matrices(matrices, collected))
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "notes", distinct_notes(collected))

    def __repr__(self) -> str:
        return f"<Process {self.name}: {self.token_count} tokens, {self.state_count} states>"

    def __getstate__(self) -> dict[str, Any]:
        return {"matrices": self.matrices, "name": self.name, "notes": self.notes}

    @property
    def token_count(self) -> int:
        return len(self.matrices)

    @property
    def state_count(self) -> int:
        return int(self.matrices[0].rows)

    @cached_property
    def free_symbols(self) -> frozenset[sp.Symbol]:
        return frozenset().union(*(matrix.free_symbols for matrix in self.matrices))

    @cached_property
    def transition(self) -> sp.ImmutableMatrix:
        """T = sum_x T^(x) (Eq. 37)."""
        return to_sympy(self._transition).expand()

    @cached_property
    def stationary(self) -> sp.ImmutableMatrix:
        """pi, the distribution with pi T = pi."""
        return to_sympy(self._stationary)

    def eigenvalues(self) -> dict[sp.Expr, int]:
        """The eigenvalues of T with their multiplicities, 1 first: rationals, square roots, or else `CRootOf`."""
        return {value: space.multiplicity for value, space in self._eigenspaces.items()}

    def projectors(self) -> dict[sp.Expr, sp.ImmutableMatrix]:
        """P_lambda for each eigenvalue lambda, onto its generalised eigenspace (Appendix I.1)."""
        return {value: space.parts[0] for value, space in self._eigenspaces.items()}

    def nilpotents(self) -> dict[sp.Expr, sp.ImmutableMatrix]:
        """N_lambda = (T - lambda) P_lambda for each defective eigenvalue. T is the sum of all lambda P and N."""
        return {value: space.parts[1] for value, space in self._eigenspaces.items() if space.parts[1:]}

    def transition_power(self, lag: int | sp.Expr) -> sp.ImmutableMatrix:
        """T^k. For a symbolic k it is sum lambda^k P_lambda, with 0^0 = 1, plus the terms of the nilpotent parts."""
        return self._propagated(self._transition**0, lag)

    def word_probability(self, word: Iterable[int]) -> sp.Expr:
        """pi T^(x_1) ... T^(x_d) 1, the denominator of Eq. 2."""
        weights = self._stationary
        for token in read_word(word, self.token_count):
            weights = weights * self._matrices[token]
        return sp.factor(weights.domain.to_sympy(_total(weights)))

    def conditional(self, token: int, *, normalise: Normalisation = "bayes") -> sp.ImmutableMatrix:
        """T^{|x} = T^(x) / (pi T^(x) 1), so that pi T^{|x} is the Bayes belief after x alone (Eq. 3).

        `normalise="rows"` divides each row of T^(x) by its own sum instead.
        """
        return to_sympy(self._conditional(read_token(token, self.token_count), normalise))

    def displacement(self, token: int, *, normalise: Normalisation = "bayes") -> sp.ImmutableMatrix:
        """g(x) = pi T^{|x} - pi, of shape (1, states). For Mess3 this is pi T^{|x} P_zeta (Eq. 5)."""
        return to_sympy(self._displacement(read_token(token, self.token_count), normalise))

    def belief(self, word: Iterable[int]) -> sp.ImmutableMatrix:
        """The Bayes belief pi T^(x_1) ... T^(x_d), normalised (Eqs. 1 and 2).

        Raises `ImpossibleWordError` if the word has probability 0.
        """
        tokens = read_word(word, self.token_count)
        weights = self._stationary
        for position, token in enumerate(tokens):
            weights = weights * self._matrices[token]
            if weights.is_zero_matrix:
                raise impossible_word(tokens[: position + 1])
        return to_sympy(weights / _total(weights))

    def constrained_belief(self, word: Iterable[int], *, normalise: Normalisation = "bayes") -> sp.ImmutableMatrix:
        """pi + sum_s (pi T^{|x_s} T^(d-s) - pi) (Eq. 3). It sums to 1 but can leave the simplex.

        Each token counts as separate evidence, so the word need not be possible, only each of its tokens.
        """
        return tidy(self.stationary + self.update(word, normalise=normalise))

    def update(self, word: Iterable[int], *, normalise: Normalisation = "bayes") -> sp.ImmutableMatrix:
        """What attention must add to pi: sum_s g(x_s) T^(d-s), for Mess3 sum_s zeta^(d-s) g(x_s) (Eqs. 4 and 5)."""
        total = self._stationary - self._stationary
        for token in read_word(word, self.token_count):
            total = total * self._transition + self._displacement(token, normalise)
        return to_sympy(total)

    def lag_update(self, lag: int | sp.Expr) -> sp.ImmutableMatrix:
        """G_k, of shape (tokens, states): row x is g(x) T^k (Eq. 40), or 0 if x never occurs."""
        return self._propagated(self._displacements("bayes"), lag)

    def lag_curve(self, target: Target = "belief") -> LagCurve:
        """The curve of G_k in the basis G_0, G_1, ... (Eq. 43).

        With `target="predictive"`, two updates count as the same if they give every future word one probability.
        """
        require_choice("the target", target, Target)
        if target == "belief" or self._observable.shape[1] == self.state_count:
            return self._belief_curve
        return curve_of_recurrence(
            recurrence([update * self._observable for update in self._lag_updates], self._factors)
        )

    def numeric(self, *, normalise: Normalisation = "bayes") -> NumericProcess:
        """The same process in float64 arrays, with beliefs for many words at once."""
        require_choice("normalise", normalise, Normalisation)
        return copy.deepcopy(self._bayes_arrays) if normalise == "bayes" else self._arrays(normalise)

    @cached_property
    def _bayes_arrays(self) -> NumericProcess:
        return self._arrays("bayes")

    @cached_property
    def _matrices(self) -> Sequence[DomainMatrix]:
        return over_field(*self.matrices)

    @cached_property
    def _transition(self) -> DomainMatrix:
        return sum(self._matrices[1:], self._matrices[0])

    @cached_property
    def _stationary(self) -> DomainMatrix:
        reduced, pivots = echelon((self._transition - self._transition**0).transpose())
        weights = reduced.nullspace_from_rref(pivots) if pivots else self._transition
        return weights / _total(weights)

    @cached_property
    def _eigenspaces(self) -> dict[sp.Expr, Eigenspace]:
        return eigenspaces(self.transition)

    @cached_property
    def _lag_updates(self) -> list[DomainMatrix]:
        updates = [self._displacements("bayes")]
        while len(updates) < self.state_count:
            updates.append(updates[-1] * self._transition)
        return updates

    @cached_property
    def _factors(self) -> list[tuple[list[Any], int]]:
        return list(self._transition.charpoly_factor_list())

    @cached_property
    def _belief_curve(self) -> LagCurve:
        return curve_of_recurrence(recurrence(self._lag_updates, self._factors))

    @cached_property
    def _observable(self) -> DomainMatrix:
        """Columns that span T^w 1 over all words w."""
        span, rank = DomainMatrix.ones((1, self.state_count), self._transition.domain), 0
        while rank < span.shape[0] < self.state_count:
            rank = span.shape[0]
            span, _ = echelon(span.vstack(*(span * matrix.transpose() for matrix in self._matrices)))
        return span.transpose()

    def _arrays(self, normalise: Normalisation) -> NumericProcess:
        require_numbers(self)
        return NumericProcess(
            matrices=np.array([matrix.tolist() for matrix in self.matrices], dtype=float),
            stationary=np.array(self.stationary, dtype=float)[0],
            displacements=np.array(self._displacements(normalise).to_Matrix(), dtype=float),
        )

    def _propagated(self, rows: DomainMatrix, lag: int | sp.Expr) -> sp.ImmutableMatrix:
        lag = read_lag(lag)
        if isinstance(lag, int):
            return to_sympy(rows * self._transition**lag)
        return symbolic_power(self._eigenspaces, lag, rows.to_Matrix())

    def _occurs(self, token: int) -> bool:
        return not (self._stationary * self._matrices[token]).is_zero_matrix

    def _conditional(self, token: int, normalise: Normalisation) -> DomainMatrix:
        require_choice("normalise", normalise, Normalisation)
        if not self._occurs(token):
            raise impossible_word([token])
        matrix = self._matrices[token]
        if normalise == "bayes":
            return matrix / _total(self._stationary * matrix)
        rows = [matrix[state, :] for state in range(self.state_count)]
        for state, row in enumerate(rows):
            if row.is_zero_matrix:
                raise InputError(f"rows cannot be normalised: state {state} never emits token {token}")
        return DomainMatrix.vstack(*(row / _total(row) for row in rows))

    def _displacement(self, token: int, normalise: Normalisation) -> DomainMatrix:
        return self._stationary * self._conditional(token, normalise) - self._stationary

    def _displacements(self, normalise: Normalisation) -> DomainMatrix:
        zero = self._stationary - self._stationary
        rows = [self._displacement(x, normalise) if self._occurs(x) else zero for x in range(self.token_count)]
        return DomainMatrix.vstack(*rows)


def require_numbers(process: Process) -> None:
    if process.free_symbols:
        names = ", ".join(sorted(map(str, process.free_symbols)))
        raise InputError(f"{process.name} is symbolic; give a value for {names}")


def _total(row: DomainMatrix) -> Any:
    return sum(row.to_list_flat(), row.domain.zero)
