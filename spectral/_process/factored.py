"""Independent factors that are observed through one joint token."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike, NDArray

from spectral._figures.beliefs import draw_factor_beliefs
from spectral._matrices.reading import FittedModel
from spectral._numbers import reading
from spectral._numbers.reading import NumberLike, SymbolLike, ValuesLike, read_token, read_token_array
from spectral._numeric.arrays import NumericProcess, generator, sample_sequences
from spectral._process.exact import Normalisation
from spectral._process.lag_curve import LagCurve
from spectral._process.process import Process, Target, lag_curves, one_process, size_text, with_values
from spectral._support import Cell, Displayed, Document, Note, Table, counted, note_about, warnings_among
from spectral._support.errors import InputError, require_choice

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TokenOrder = Literal["paper", "simplexity"]

MAX_JOINT_TOKENS = 4096
_MAX_SHOWN_FACTORS = 12
_MAX_EXACT_ENTRIES = 10**6
_MAX_FLOAT_ENTRIES = 10**8


@dataclass(frozen=True, init=False)
class FactoredProcess(Displayed):
    """Independent factors whose subtokens make up one token (Eq. 38).

    For two Mess3 `factors`, the token is z1 + 3 z2 in the "paper" `token_order` and 3 z1 + z2 in the "simplexity" one.
    Joint states are ordered as the Kronecker product orders them, 3 s1 + s2, under both. Whatever is over the joint
    states is limited to 4,096 joint tokens and 10^6 entries, or 10^8 in floats.

    Example:
        >>> import spectral
        >>> pair = FactoredProcess([spectral.mess3(zeta="0.7"), spectral.mess3(zeta="-0.5")])
        >>> pair.subtokens(5), pair.token([2, 1]), pair.lag_curve().point(1)
        ((2, 1), 5, Matrix([[7/10, -1/2]]))
    """

    factors: tuple[Process, ...]
    token_order: TokenOrder

    def __init__(self, factors: Iterable[Process | FittedModel], token_order: TokenOrder = "paper") -> None:
        parts = tuple(map(one_process, factors)) if isinstance(factors, Iterable) else ()
        if not parts:
            raise InputError("the factors must be a list of one or more processes")
        require_choice("the token order", token_order, TokenOrder)
        object.__setattr__(self, "factors", parts)
        object.__setattr__(self, "token_order", token_order)

    @property
    def name(self) -> str:
        """The factors' names, joined by "x"."""
        return " x ".join(factor.name for factor in self.factors)

    @property
    def token_count(self) -> int:
        """The number of joint tokens."""
        return math.prod(factor.token_count for factor in self.factors)

    @property
    def state_count(self) -> int:
        """The number of joint states."""
        return math.prod(factor.state_count for factor in self.factors)

    @property
    def free_symbols(self) -> frozenset[sp.Symbol]:
        """The symbols of all the factors."""
        return frozenset().union(*(factor.free_symbols for factor in self.factors))

    def subs(self, /, *values: ValuesLike | SymbolLike | NumberLike, **named: NumberLike) -> "FactoredProcess":
        """Return the factors with `values`, or `named` ones, for some or all symbols, as in `Process.subs`."""
        notes: list[Note] = []
        return self._with_values(reading.read_values(self.free_symbols, values, named, notes), notes)

    def subtokens(self, token: int) -> tuple[int, ...]:
        """Return each factor's subtoken of a joint token."""
        token = read_token(token, self.token_count)
        return tuple(token // place % factor.token_count for factor, place in self._places())

    def token(self, subtokens: Sequence[int]) -> int:
        """Return the joint token of `subtokens`, one for each factor."""
        self._require_one_each(len(subtokens))
        pairs = zip(subtokens, self._places(), strict=True)
        return sum(read_token(z, factor.token_count) * place for z, (factor, place) in pairs)

    def split(self, tokens: ArrayLike) -> NDArray[np.int64]:
        """Return the subtokens of an array of joint `tokens` of shape (...), in the shape (factors, ...)."""
        self._require_int64()
        array = read_token_array(tokens, self.token_count)
        return np.stack([array // place % factor.token_count for factor, place in self._places()])

    def join(self, subtokens: Sequence[ArrayLike] | NDArray[np.integer]) -> NDArray[np.int64]:
        """Return the joint tokens of `subtokens` of shape (factors, ...), in the shape (...)."""
        self._require_int64()
        self._require_one_each(len(subtokens))
        pairs = zip(subtokens, self._places(), strict=True)
        return np.sum([read_token_array(z, f.token_count) * place for z, (f, place) in pairs], axis=0)

    def matrix(self, token: int) -> sp.ImmutableMatrix:
        """Return T^(x) for a joint token: the Kronecker product of the factors' matrices (Eq. 38)."""
        return self._kronecker(f.matrices[z] for f, z in zip(self.factors, self.subtokens(token), strict=True))

    @property
    def matrices(self) -> tuple[sp.ImmutableMatrix, ...]:
        """T^(x) for every joint token (Eq. 38)."""
        self._require_joint(self.token_count * self.state_count**2, _MAX_EXACT_ENTRIES)
        return tuple(self.matrix(token) for token in range(self.token_count))

    @property
    def transition(self) -> sp.ImmutableMatrix:
        """T, the Kronecker product of the factors' transition matrices."""
        return self._kronecker(factor.transition for factor in self.factors)

    @property
    def stationary(self) -> sp.ImmutableMatrix:
        """The product of the factors' stationary distributions."""
        return self._kronecker(factor.stationary for factor in self.factors)

    @property
    def start(self) -> sp.ImmutableMatrix:
        """The product of the factors' distributions before the first token."""
        return self.belief([])

    def belief(self, word: Iterable[int]) -> sp.ImmutableMatrix:
        """Return the joint Bayes belief after a word, which is the product of `factor_beliefs` (section 2.1)."""
        return self._kronecker(self.factor_beliefs(word))

    def factor_beliefs(self, word: Iterable[int]) -> tuple[sp.ImmutableMatrix, ...]:
        """Return each factor's Bayes belief after a word of joint tokens (Eq. 2)."""
        return tuple(factor.belief(subword) for factor, subword in self._subwords(word))

    def factor_constrained_beliefs(
        self, word: Iterable[int], *, normalise: Normalisation = "bayes"
    ) -> tuple[sp.ImmutableMatrix, ...]:
        """Return each factor's constrained belief after a word (Eq. 8). `normalise` is as in `Process.conditional`."""
        return tuple(f.constrained_belief(subword, normalise=normalise) for f, subword in self._subwords(word))

    def factor_updates(
        self, word: Iterable[int], *, normalise: Normalisation = "bayes"
    ) -> tuple[sp.ImmutableMatrix, ...]:
        """Return each factor's `Process.update`: what attention must write into its subspace after a word (Eq. 5)."""
        return tuple(factor.update(subword, normalise=normalise) for factor, subword in self._subwords(word))

    def lag_curve(self, target: Target = "belief") -> LagCurve:
        """Return each factor's `Process.lag_curve`, side by side: (zeta_1^k, ..., zeta_N^k) for Mess3 (Eq. 43)."""
        return LagCurve.direct_sum(lag_curves(self.factors, target)[0])

    def numeric(self) -> NumericProcess:
        """Return the joint process in float64 arrays. For one factor's beliefs use its own `numeric` on `split`."""
        self._require_joint(self.token_count * self.state_count**2, _MAX_FLOAT_ENTRIES)
        parts = [factor.numeric() for factor in self.factors]
        product = partial[np.ndarray](reduce, np.kron)
        order = FactoredProcess(self.factors, "simplexity").join(self.split(range(self.token_count)))
        matrices = product(part.matrices for part in parts)[order]
        stationary, start = product(part.stationary for part in parts), product(part.start for part in parts)
        posteriors = product(part.stationary + part.displacements for part in parts)[order]
        occurs = product(part.marginal > 0 for part in parts)[order]
        normaliser = product(part.normaliser for part in parts) if any(part.generalised for part in parts) else None
        return NumericProcess(matrices, stationary, (posteriors - stationary) * occurs[:, None], start, normaliser)

    def sample(self, count: int, length: int, seed: int | None = None) -> NDArray[np.int64]:
        """Return `count` random sequences of `length` joint tokens, new at each call unless a `seed` is given."""
        random = generator(seed)
        return self.join([sample_sequences(factor.numeric(), count, length, random) for factor in self.factors])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Return the axes `ax`, or new ones, filled with a panel of Bayes beliefs for each of up to 12 factors."""
        return draw_factor_beliefs(ax, [(factor.name, factor.numeric()) for factor in self.factors])

    def to_json(self) -> dict[str, Any]:
        """Return the `token_order`, and under `factors` what `Process.to_json` gives for each."""
        return {"token_order": self.token_order, "factors": [factor.to_json() for factor in self.factors]}

    def _document(self) -> Document:
        size = size_text(self.token_count, self.state_count, self.free_symbols)
        shown = self.factors[:_MAX_SHOWN_FACTORS]
        rows: list[list[Cell]] = [[factor.name, factor.token_count, factor.state_count] for factor in shown]
        more = [f"And {len(self.factors) - len(shown)} more."] if shown != self.factors else []
        factors = counted(len(self.factors), "independent factor")
        return Document(
            [f'{factors}, with {size} in all. The token order is "{self.token_order}".'],
            [note_about(factor.name, note) for factor in shown for note in warnings_among(factor.notes)],
            [Table("", ["factor", "tokens", "states"], rows, more, left=1)],
        )

    def _with_values(self, values: Mapping[sp.Symbol, sp.Expr], notes: list[Note]) -> "FactoredProcess":
        return FactoredProcess([with_values(factor, values, notes) for factor in self.factors], self.token_order)

    def _kronecker(self, parts: Iterable[sp.ImmutableMatrix]) -> sp.ImmutableMatrix:
        matrices = list(parts)
        self._require_joint(math.prod(map(len, matrices)), _MAX_EXACT_ENTRIES)
        return sp.ImmutableMatrix(sp.kronecker_product(*matrices))

    def _places(self) -> list[tuple[Process, int]]:
        """Return each factor with the place value of its subtoken."""
        sizes = [factor.token_count for factor in self.factors]
        return [
            (factor, math.prod(sizes[:n] if self.token_order == "paper" else sizes[n + 1 :]))
            for n, factor in enumerate(self.factors)
        ]

    def _subwords(self, word: Iterable[int]) -> list[tuple[Process, list[int]]]:
        columns = [self.subtokens(token) for token in reading.read_word(word, self.token_count)]
        return [(factor, [column[n] for column in columns]) for n, factor in enumerate(self.factors)]

    def _require_one_each(self, count: int) -> None:
        if count != len(self.factors):
            raise InputError(f"{count} subtokens were given for {len(self.factors)} factors")

    def _require_int64(self) -> None:
        if self.token_count > np.iinfo(np.int64).max:
            raise InputError("the joint tokens do not fit in 64 bits; use `token` and `subtokens`")

    def _require_joint(self, entries: int, limit: int) -> None:
        advice = "use fewer factors, or work factor by factor"
        if self.token_count > MAX_JOINT_TOKENS:
            raise InputError(f"{self.token_count:,} joint tokens is past the limit of {MAX_JOINT_TOKENS:,}; {advice}")
        if entries > limit:
            raise InputError(f"the joint result has {entries:,} entries, past the limit of {limit:,}; {advice}")


def factors_of(process: Process | FactoredProcess | FittedModel) -> tuple[Process, ...]:
    """Return the factors of a process, which is its own only factor unless it is a `FactoredProcess`."""
    return process.factors if isinstance(process, FactoredProcess) else (one_process(process),)
