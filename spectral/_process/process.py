"""`Process`: the documented face of a hidden Markov model. Its arithmetic is in `exact.py`."""

import copy
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy.polys.matrices import DomainMatrix

from spectral._algebra.eigenspaces import Eigenspace, eigenspaces, symbolic_power
from spectral._algebra.exact import is_rational, symbols_in, tidy, to_sympy
from spectral._matrices.generalised import read_array
from spectral._matrices.reading import FittedModel, Reading, is_fitted_model, read_fitted_model
from spectral._matrices.shapes import MatricesLike, RowLike
from spectral._numbers.reading import NumberLike
from spectral._numbers.tokens import read_token, read_word
from spectral._numbers.writing import entry_texts, formula_text
from spectral._numeric.arrays import NumericProcess
from spectral._numeric.sampling import generator, sample_sequences
from spectral._process.displays import MAX_SHOWN_STATES, size_text, transition_table
from spectral._process.exact import ExactProcess, Normalisation
from spectral._process.lag_curve import LagCurve, read_lag
from spectral._process.substitution import SymbolLike, ValuesLike, read_values, substituted, values_text
from spectral._support.about import stamp
from spectral._support.display import Block, Displayed
from spectral._support.errors import ImpossibleWordError, InputError, described, require_choice
from spectral._support.notes import Note, distinct_notes, inexact_reason

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Target = Literal["belief", "predictive"]

_PICKLED = ("matrices", "name", "notes", "_start", "_normaliser", "_independent")


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Process(Displayed):
    """An edge-emitting hidden Markov model, or a generalised one, with exact or symbolic entries.

    Distributions are rows of shape (1, states). Symbolic results hold for generic values of the symbols.

    Args:
        matrices: An array or nested lists of shape (tokens, states, states). Entry [x][i][j] is the probability of
            emitting token x and moving to state j, from state i. Floats are snapped to fractions as a whole, and
            `notes` says how. An entry may be a sympy expression, or text such as "1/3" or "q*(1 - a)". A fitted
            hmmlearn model will do too.
        start: The distribution of the state before the first token. By default it is the stationary one, pi. A
            process with several closed classes needs one.
        generalised: Whether the entries may be any real numbers. A word w then has the probability eta_0 T^(w) tau.
            `notes` says up to which length none is negative.
        normaliser: The column tau with T tau = tau, needed only where the eigenvalue 1 of T repeats. The start is
            scaled so that eta_0 tau = 1.
        counts: Whether each state's entries are counts, or have any other scale, and are to be divided by their sum.
        name: What messages and figures call the process.
        notes: Remarks to keep with it.

    Raises:
        InputError: If the shape is wrong, an entry of an HMM is negative or a state's do not sum to 1, a short word is
            negative, or a start or a normaliser that is needed is missing. Also past 64 states or 262,144 entries, and
            with symbols past 6 states or 4 symbols.

    Example:
        >>> even = Process([[["1/2", 0], [0, 0]], [[0, "1/2"], [1, 0]]])
        >>> even.stationary, even.belief([0, 1])
        (Matrix([[2/3, 1/3]]), Matrix([[0, 1]]))
    """

    matrices: tuple[sp.ImmutableMatrix, ...]
    """T^(x) for each token x, of shape (states, states)."""
    name: str
    notes: tuple[Note, ...]
    """What was assumed in reading the input, such as a float that was snapped."""
    _start: sp.ImmutableMatrix | None = None
    _normaliser: sp.ImmutableMatrix | None = None
    _given_array: np.ndarray | None = field(init=False, default=None)
    _independent: Any = field(init=False, default=None)  # See `combinations.independent_factors`.

    def __init__(
        self,
        matrices: MatricesLike | FittedModel | Reading,
        start: RowLike | None = None,
        generalised: bool = False,
        normaliser: RowLike | None = None,
        *,
        counts: bool = False,
        name: str = "process",
        notes: Iterable[str] = (),
        _start: sp.ImmutableMatrix | None = None,
        _normaliser: sp.ImmutableMatrix | None = None,
    ) -> None:
        # `dataclasses.replace` passes the private fields of the old process under their own names.
        if start is None:
            start = _start
        if normaliser is None and _normaliser is not None:
            generalised, normaliser = True, _normaliser

        if isinstance(matrices, Reading):
            reading = matrices
        elif is_fitted_model(matrices):
            reading = read_fitted_model(matrices, start, counts)
        else:
            reading = read_array(cast(MatricesLike, matrices), start, generalised, normaliser, counts)
        vars(self).update(  # The class is frozen, so its fields cannot be assigned one by one.
            matrices=reading.matrices,
            name=name,
            notes=distinct_notes([*notes, *reading.notes]),
            _start=reading.start,
            _normaliser=reading.normaliser,
            _given_array=reading.given_array,
        )

    def __repr__(self) -> str:
        return f"<Process {self.name}: {self.token_count} tokens, {self.state_count} states>"

    def __eq__(self, other: object) -> bool:
        """Return whether the matrices, start and normaliser are equal, however their formulas are written."""
        return self._identity == other._identity if isinstance(other, Process) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached results out of a pickle."""
        return {key: getattr(self, key) for key in _PICKLED}

    @property
    def token_count(self) -> int:
        """The number of tokens."""
        return len(self.matrices)

    @property
    def state_count(self) -> int:
        """The number of hidden states."""
        return int(self.matrices[0].rows)

    @cached_property
    def free_symbols(self) -> frozenset[sp.Symbol]:
        """The symbols in the matrices and the start. It is empty if every entry is a number."""
        return symbols_in(*self.matrices, self._start, self._normaliser)

    @cached_property
    def transition(self) -> sp.ImmutableMatrix:
        """T = sum_x T^(x), of shape (states, states) (Eq. 37)."""
        return to_sympy(self._exact.transition).expand()

    @cached_property
    def stationary(self) -> sp.ImmutableMatrix:
        """pi, the distribution with pi T = pi, of shape (1, states). Among several, the start's Cesaro limit."""
        return to_sympy(self._exact.stationary)

    @property
    def start(self) -> sp.ImmutableMatrix:
        """eta_0, the distribution before the first token, of shape (1, states). It is pi unless another was given."""
        return self.stationary if self._start is None else self._start

    @property
    def starts_stationary(self) -> bool:
        """Whether `start` is pi."""
        return self._start is None or bool((self._exact.start - self._exact.stationary).is_zero_matrix)

    @property
    def generalised(self) -> bool:
        """Whether the entries may be any real numbers, so that beliefs need not be distributions."""
        return self._normaliser is not None

    @property
    def normaliser(self) -> sp.ImmutableMatrix:
        """tau, the column with T tau = tau, of shape (states, 1). Each belief times it is 1. An HMM's is all ones."""
        return sp.ImmutableMatrix.ones(self.state_count, 1) if self._normaliser is None else self._normaliser

    def subs(self, /, *values: ValuesLike | SymbolLike | NumberLike, **named: NumberLike) -> "Process":
        """Return the process with values for some or all of its symbols, all put in at once.

        Args:
            *values: A dict, a list of pairs, or one symbol and its value. A symbol may be given by its name. A value
                is a number, a sympy expression or the text of a formula. The float 0.1 is exactly 1/10.
            **named: Values by name, as in `subs(p=0.1)`.

        Returns:
            A new process, checked as any other is. It keeps its start, and stays generalised if it was.

        Raises:
            InputError: If the process has no such symbol, or the values do not make it a valid process.

        Example:
            >>> from spectral import mess3
            >>> family = mess3("p", "q")
            >>> family.subs(p=0.1).free_symbols, family.subs({"p": 0.1, "q": "3/5"}) == mess3(0.1, 0.6)
            (frozenset({q}), True)
        """
        notes: list[str] = []
        return with_values(self, read_values(self.free_symbols, values, named, notes), notes)

    def eigenvalues(self) -> dict[sp.Expr, int]:
        """Return the eigenvalues of T.

        Returns:
            Each eigenvalue with its multiplicity, 1 first. They are rationals, square roots, or else `CRootOf`.

        Raises:
            InputError: Past 16 states, or if an eigenvalue has a degree above 6 (above 2 in symbols).

        Example:
            >>> from spectral import mess3
            >>> mess3(zeta="0.7").eigenvalues()
            {1: 1, 7/10: 2}
        """
        return {value: space.multiplicity for value, space in self._eigenspaces.items()}

    def projectors(self) -> dict[sp.Expr, sp.ImmutableMatrix]:
        """Return the spectral projectors of T (Appendix I.1).

        Returns:
            For each eigenvalue lambda, the projector P_lambda onto its generalised eigenspace, of shape (states,
            states).

        Raises:
            InputError: Past 16 states, or if an eigenvalue has a degree above 6 (above 2 in symbols).

        Example:
            >>> from spectral import even_ones
            >>> even_ones().projectors()[1].tolist()
            [[2/3, 1/3], [2/3, 1/3]]
        """
        return {value: space.parts[0] for value, space in self._eigenspaces.items()}

    def nilpotents(self) -> dict[sp.Expr, sp.ImmutableMatrix]:
        """Return the nilpotent parts of T. T is the sum of all lambda P_lambda and N_lambda.

        Returns:
            For each defective eigenvalue lambda, N_lambda = (T - lambda) P_lambda, of shape (states, states). It is
            empty if T is diagonalisable.

        Raises:
            InputError: Past 16 states, or if an eigenvalue has a degree above 6 (above 2 in symbols).

        Example:
            >>> Process([[[0, 1, 0], [0, 0, 1], [0, 0, 1]]]).nilpotents()[0].tolist()
            [[0, 1, -1], [0, 0, 0], [0, 0, 0]]
        """
        return {value: space.parts[1] for value, space in self._eigenspaces.items() if space.parts[1:]}

    def transition_power(self, lag: int | sp.Expr) -> sp.ImmutableMatrix:
        """Return T^k.

        For a symbolic k it is sum lambda^k P_lambda, with 0^0 = 1, plus the terms of the nilpotent parts.

        Args:
            lag: A whole number k from 0 to 10,000, or a sympy symbol.

        Returns:
            A matrix of shape (states, states).

        Raises:
            InputError: If the lag is out of range, or is a symbol and T is past the limits of `projectors`.

        Example:
            >>> from spectral import even_ones
            >>> even_ones().transition_power(2).tolist()
            [[3/4, 1/4], [1/2, 1/2]]
        """
        return self._propagated(self._exact.transition**0, lag)

    def word_probability(self, word: Iterable[int]) -> sp.Expr:
        """Return the probability of a word: eta_0 T^(x_1) ... T^(x_d) tau, the denominator of Eq. 2.

        Args:
            word: The tokens in the order in which they came, each from 0 to `token_count - 1`.

        Returns:
            The exact probability, which is 0 for an impossible word.

        Raises:
            InputError: If the word is not a list of this process's tokens.

        Example:
            >>> from spectral import even_ones
            >>> even_ones().word_probability([0, 1]), even_ones().word_probability([0, 1, 0])
            (1/6, 0)
        """
        try:
            weights = self._exact.bayes_update(read_word(word, self.token_count), self._exact.start)
        except ImpossibleWordError:
            return sp.S.Zero
        return tidy(sp.Matrix([weights.domain.to_sympy(self._exact.mass(weights))]))[0]

    def conditional(self, token: int, *, normalise: Normalisation = "bayes") -> sp.ImmutableMatrix:
        """Return T^{|x}, the matrix of token x given that x was seen (Eq. 3).

        Args:
            token: A token from 0 to `token_count - 1`.
            normalise: "bayes" divides T^(x) by pi T^(x) 1, so that pi T^{|x} is the Bayes belief after x alone. "rows"
                divides each row of T^(x) by its own sum.

        Returns:
            A matrix of shape (states, states).

        Raises:
            ImpossibleWordError: If a token never occurs.
            InputError: If a token or `normalise` is not valid, or a row to be normalised is 0.

        Example:
            >>> from spectral import even_ones
            >>> even_ones().conditional(1).tolist()
            [[0, 3/4], [3/2, 0]]
        """
        return to_sympy(self._exact.conditional(read_token(token, self.token_count), normalise))

    def displacement(self, token: int, *, normalise: Normalisation = "bayes") -> sp.ImmutableMatrix:
        """Return g(x) = pi T^{|x} - pi, how far one token moves the belief. For Mess3 it is pi T^{|x} P_zeta (Eq. 5).

        Args:
            token: A token from 0 to `token_count - 1`.
            normalise: "bayes" or "rows", as in `Process.conditional`.

        Returns:
            A row of shape (1, states) that sums to 0.

        Raises:
            ImpossibleWordError: If a token never occurs.
            InputError: If a token or `normalise` is not valid, or a row to be normalised is 0.

        Example:
            >>> from spectral import mess3
            >>> mess3(zeta="0.7").displacement(0)
            Matrix([[4/15, -2/15, -2/15]])
        """
        return to_sympy(self._exact.displacement(read_token(token, self.token_count), normalise))

    def belief(self, word: Iterable[int]) -> sp.ImmutableMatrix:
        """Return the Bayes belief after a word: eta_0 T^(x_1) ... T^(x_d), normalised (Eqs. 1 and 2).

        Args:
            word: The tokens in the order in which they came, each from 0 to `token_count - 1`.

        Returns:
            The distribution of the hidden state, of shape (1, states).

        Raises:
            ImpossibleWordError: If the word has probability 0.
            InputError: If the word is not a list of this process's tokens.

        Example:
            >>> from spectral import mess3
            >>> mess3(zeta="0.7").belief([0])
            Matrix([[3/5, 1/5, 1/5]])
        """
        weights = self._exact.bayes_update(read_word(word, self.token_count), self._exact.start)
        return to_sympy(self._exact.normalised(weights))

    def constrained_belief(self, word: Iterable[int], *, normalise: Normalisation = "bayes") -> sp.ImmutableMatrix:
        """Return the constrained belief after a word: pi + sum_s (pi T^{|x_s} T^(d-s) - pi) (Eq. 3).

        Each token counts as separate evidence, so the word need not be possible, only each of its tokens.

        Args:
            word: The tokens in the order in which they came, each from 0 to `token_count - 1`.
            normalise: "bayes" or "rows", as in `Process.conditional`.

        Returns:
            A row of shape (1, states). It sums to 1 but can leave the simplex.

        Raises:
            ImpossibleWordError: If a token never occurs.
            InputError: If a token or `normalise` is not valid, or a row to be normalised is 0.

        Example:
            >>> from spectral import mess3
            >>> mess3(zeta="0.7").constrained_belief([0, 1])
            Matrix([[29/75, 38/75, 8/75]])
        """
        return tidy(self.stationary + self.update(word, normalise=normalise))

    def update(self, word: Iterable[int], *, normalise: Normalisation = "bayes") -> sp.ImmutableMatrix:
        """Return what attention must add to pi: sum_s g(x_s) T^(d-s) (Eqs. 4 and 5).

        For Mess3 this is sum_s zeta^(d-s) g(x_s).

        Args:
            word: The tokens in the order in which they came, each from 0 to `token_count - 1`.
            normalise: "bayes" or "rows", as in `Process.conditional`.

        Returns:
            A row of shape (1, states) that sums to 0.

        Raises:
            ImpossibleWordError: If a token never occurs.
            InputError: If a token or `normalise` is not valid, or a row to be normalised is 0.

        Example:
            >>> from spectral import mess3
            >>> mess3(zeta="0.7").update([0, 1])
            Matrix([[4/75, 13/75, -17/75]])
        """
        return to_sympy(self._exact.update(read_word(word, self.token_count), normalise))

    def lag_update(self, lag: int | sp.Expr) -> sp.ImmutableMatrix:
        """Return G_k, what each token adds to the belief k steps later (Eq. 40).

        Args:
            lag: A whole number k from 0 to 10,000, or a sympy symbol.

        Returns:
            A matrix of shape (tokens, states). Row x is g(x) T^k, or 0 if x never occurs.

        Raises:
            InputError: If the lag is out of range, or is a symbol and T is past the limits of `projectors`.

        Example:
            >>> from spectral import mess3
            >>> mess3(zeta="0.7").lag_update(1)[0, :]
            Matrix([[14/75, -7/75, -7/75]])
        """
        return self._propagated(self._exact.displacements("bayes"), lag)

    def lag_curve(self, target: Target = "belief") -> LagCurve:
        """Return the curve of the lag updates G_k, in the basis G_0, G_1, ... (Eq. 43).

        Args:
            target: "belief" keeps all of each update. With "predictive", two updates count as the same if they give
                every future word one probability.

        Returns:
            The curve, with one coordinate for each independent update.

        Raises:
            InputError: If the target is neither of these.

        Example:
            >>> from spectral import mess3
            >>> mess3(zeta="0.7").lag_curve().eigenvalues
            (7/10,)
        """
        require_choice("the target", target, Target)
        return self._exact.belief_curve if target == "belief" else self._exact.predictive_curve

    def numeric(self, *, normalise: Normalisation = "bayes") -> NumericProcess:
        """Return the same process in float64 arrays, with beliefs for many words at once.

        Args:
            normalise: "bayes" or "rows", as in `Process.conditional`.

        Returns:
            A new `NumericProcess`, whose arrays the caller may change.

        Raises:
            InputError: If the process has symbols, `normalise` is not valid, or a row to be normalised is 0.

        Example:
            >>> from spectral import mess3
            >>> mess3(zeta="0.7").numeric().matrices.shape
            (3, 3, 3)
        """
        require_choice("normalise", normalise, Normalisation)
        require_numbers(self)
        return copy.deepcopy(self._arrays) if normalise == "bayes" else self._exact.arrays(normalise)

    def sample(self, count: int, length: int, seed: int | None = None) -> NDArray[np.int64]:
        """Return random sequences of tokens, each drawn from the start.

        Args:
            count: The number of independent sequences.
            length: The number of tokens in each.
            seed: A whole number from 0, which makes the sequences repeatable. Without one, each call gives new ones.

        Returns:
            An integer array of shape (count, length).

        Raises:
            InputError: If the process has symbols, an argument is negative, or past 500 million tokens in all.

        Example:
            >>> from spectral import no_consecutive_ones
            >>> tokens = no_consecutive_ones().sample(4, 1000)
            >>> tokens.shape, bool((tokens[:, 1:] & tokens[:, :-1]).any())
            ((4, 1000), False)
        """
        return sample_sequences(self.numeric(), count, length, generator(seed))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the Bayes beliefs after all short words.

        Up to three states they lie in the simplex. Past that, or outside a simplex, the plane is that of the two
        coordinates that vary, or else of the first two principal components.

        Args:
            ax: The axes to draw into. By default, those of a new pyplot figure.

        Returns:
            The axes.

        Raises:
            InputError: If the process has symbols.

        Example:
            >>> from matplotlib.figure import Figure
            >>> from spectral import even_ones
            >>> even_ones().plot(Figure().add_subplot()).get_title().splitlines()[0]
            'even_ones(p=0.5)'
        """
        from spectral._figures.beliefs import draw_bayes_beliefs

        return draw_bayes_beliefs(ax, self.name, self.numeric())

    def to_json(self) -> dict[str, Any]:
        """Return the process as a process file holds it. `load_process` reads it back.

        Returns:
            `name`, `notes`, `matrices` with each entry as exact text, and `start` unless it is the only stationary
            one. A generalised process has `generalised` and `normaliser`. For estimates, `inexact` says why they are.
            `symbols` has the names of the symbols, and `assumptions` what sympy was told of them, if anything.

        Example:
            >>> from spectral import coin
            >>> coin("1/3").to_json()["matrices"]
            [[['1/3']], [['2/3']]]
        """
        document = stamp("process") | {"name": self.name} | _declarations(self.free_symbols) | definition(self)
        if reason := inexact_reason(self.notes):
            document["inexact"] = reason
        return document | {"notes": [*map(str, self.notes)]}

    def _display(self) -> list[Block]:
        kind = "a generalised process" if self.generalised else "a hidden Markov model"
        size = size_text(self.token_count, self.state_count, self.free_symbols)
        blocks: list[Block] = [f"{self.name} is {kind} with {size}."]
        blocks += [note.labelled for note in self.notes]
        if 1 < self.state_count <= MAX_SHOWN_STATES:
            blocks.append(transition_table(self.transition, self.generalised))
        return blocks

    @cached_property
    def _identity(self) -> tuple[sp.ImmutableMatrix | None, ...]:
        parts = (self._start, self._normaliser, *self.matrices)
        return tuple(part if part is None or is_rational(part) else tidy(part) for part in parts)

    @cached_property
    def _exact(self) -> ExactProcess:
        return ExactProcess(self.matrices, self._start, self._normaliser)

    @cached_property
    def _arrays(self) -> NumericProcess:
        return self._exact.arrays("bayes")

    @cached_property
    def _eigenspaces(self) -> dict[sp.Expr, Eigenspace]:
        return eigenspaces(self.transition)

    def _propagated(self, rows: DomainMatrix, lag: int | sp.Expr) -> sp.ImmutableMatrix:
        """Return `rows` T^k, for a whole or a symbolic lag k."""
        lag = read_lag(lag)
        if isinstance(lag, int):
            return to_sympy(rows * self._exact.transition**lag)
        return symbolic_power(self._eigenspaces, lag, rows.to_Matrix())


def definition(process: Process) -> dict[str, Any]:
    """Return the arguments of `Process` that set the process and are not at their defaults, in exact text."""
    arguments: dict[str, Any] = {"matrices": [entry_texts(matrix, formula_text) for matrix in process.matrices]}
    if process._start is not None:
        arguments["start"] = entry_texts(process._start, formula_text)[0]
    if process.generalised:
        arguments |= {"generalised": True, "normaliser": entry_texts(process.normaliser.T, formula_text)[0]}
    return arguments


def process_record(process: Process) -> dict[str, Any]:
    """Return what a run folder stores of a process without symbols. The folder's name depends on every byte of it."""
    return {"name": process.name, **definition(process)}


def process_of_record(record: Mapping[str, Any]) -> Process:
    """Return the process of a `process_record`, whose fractions may be longer than typed ones."""
    exact = np.frompyfunc(lambda text: sp.Rational(*map(int, text.split("/"))), 1, 1)
    matrices, start, normaliser = (
        exact(np.array(record[key], dtype=object)) if key in record else None
        for key in ("matrices", "start", "normaliser")
    )
    # A process that was rounded from floats was accepted within a margin, and must be so again.
    reading = read_array(matrices, start, record.get("generalised", False), normaliser, counts=False, rounded=True)
    return Process(reading, name=record["name"])


def _declarations(symbols: Iterable[sp.Symbol]) -> dict[str, Any]:
    """Return the keys `symbols` and `assumptions` of a process file, unless they would be empty."""
    facts = {
        symbol.name: sorted(fact for fact, holds in symbol.assumptions0.items() if holds and fact != "commutative")
        for symbol in sorted(symbols, key=str)
    }
    keys = {"symbols": list(facts), "assumptions": {name: listed for name, listed in facts.items() if listed}}
    return {key: value for key, value in keys.items() if value}


def with_values(process: Process, values: Mapping[sp.Symbol, sp.Expr], notes: list[str], name: str = "") -> Process:
    """Return the process with exact values for those of the symbols that it has."""
    values = {symbol: value for symbol, value in values.items() if symbol in process.free_symbols}
    if not values:
        return process
    name = name or f"{process.name} at {values_text(values)}"
    reading = Reading(process.matrices, process._start, [*process.notes, *notes], normaliser=process._normaliser)
    try:
        result = Process(substituted(reading, values), name=name)
    except InputError as error:
        raise InputError(f"{name} is no valid process: {str(error).partition('; ')[0]}") from None
    if process._independent is not None:
        with suppress(InputError):  # Factors that are valid together need not be so apart.
            vars(result)["_independent"] = process._independent._with_values(values, [])
    return result


def one_process(process: Process | FittedModel) -> Process:
    """Return a process as it is, and an hmmlearn model as a process. Refuse anything else."""
    if is_fitted_model(process):
        return Process(cast(FittedModel, process), name=type(process).__name__)
    if not isinstance(process, Process):
        raise InputError(f"give a Process, such as spectral.mess3(zeta=0.7), not {described(process)}")
    return process


def require_numbers(process: Process) -> None:
    """Raise an `InputError` that names the symbols and says how to give them values, if the process has any."""
    if not process.free_symbols:
        return
    names = sorted(map(str, process.free_symbols))
    values = ", ".join(f"{name}=..." for name in names)
    file = re.match(r"[^(]*\.(json|npz)\b", process.name, re.IGNORECASE)
    typed = f'after the name of the file, as in "{file[0]}({values})"' if file else "where the process is named"
    raise InputError(
        f"{process.name} is symbolic; give a value for {', '.join(names)} {typed}, or in Python by .subs({values})"
    )
