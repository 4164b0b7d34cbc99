"""`Process`: the documented face of a hidden Markov model. Its arithmetic is in `exact.py`."""

import copy
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy.polys.matrices import DomainMatrix

from spectral._algebra.exact import is_rational, symbols_in, tidy, to_sympy
from spectral._algebra.powers import Eigenspace, eigenspaces, symbolic_power
from spectral._figures.beliefs import draw_factor_beliefs
from spectral._matrices import reading
from spectral._matrices.reading import FittedModel, Reading, is_fitted_model, read_array, read_fitted_model, rounded_to
from spectral._matrices.shapes import MatricesLike, MatrixLike, RowLike
from spectral._numbers.reading import NumberLike, SymbolLike, ValuesLike, read_token, read_values, read_word
from spectral._numbers.writing import entry_texts, formula_text, glance_text, parameter_text
from spectral._numeric.arrays import NumericProcess, generator, sample_sequences
from spectral._process.exact import ExactProcess, Normalisation
from spectral._process.lag_curve import LagCurve, read_lag
from spectral._process.resolution import resolved_curves
from spectral._support import Cell, Displayed, Document, Note, Table, counted, info, listing, stamp
from spectral._support.errors import ImpossibleWordError, InputError, described, require_choice

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Target = Literal["belief", "predictive"]

_MAX_SHOWN_STATES = 6


class Process(Displayed):
    """An edge-emitting hidden Markov model, or a generalised one, with exact or symbolic entries.

    Distributions are rows of shape (1, states), and symbolic results hold for generic values of the symbols. A word is
    a list of tokens in the order in which they came, each from 0 to `token_count - 1`. A belief that is asked for after
    something impossible raises `ImpossibleWordError`, and other bad input `InputError`. The limits are 64 states and
    262,144 entries, and with symbols 6 states and 4 symbols.

    Args:
        matrices: An array or nested lists of shape (tokens, states, states). Entry [x][i][j] is the probability of
            emitting token x and moving to state j, from state i. Floats are snapped to fractions as a whole, and
            `notes` says how. An entry may be a sympy expression, or text such as "1/3" or "q*(1 - a)". One square
            matrix is a Markov chain, as in `from_hmm`. A fitted hmmlearn model will do too.
        start: The distribution of the state before the first token. By default it is the stationary one, pi. A
            process with several closed classes needs one.
        generalised: Whether the entries may be any real numbers. A word w then has the probability eta_0 T^(w) tau.
            `notes` says up to which length none is negative.
        normaliser: The column tau with T tau = tau, needed only where the eigenvalue 1 of T repeats. The start is
            scaled so that eta_0 tau = 1.
        counts: Whether each state's entries are counts, or have any other scale, and are to be divided by their sum.
        name: What messages and figures call the process.
        notes: Remarks to keep with it.

    Example:
        >>> even = Process([[["1/2", 0], [0, 0]], [[0, "1/2"], [1, 0]]])
        >>> even.stationary, even.belief([0, 1])
        (Matrix([[2/3, 1/3]]), Matrix([[0, 1]]))
    """

    _reading: Reading
    _name: str
    _independent: Any = None  # See `combinations.independent_factors`.

    def __init__(
        self,
        matrices: MatricesLike | FittedModel,
        start: RowLike | None = None,
        generalised: bool = False,
        normaliser: RowLike | None = None,
        *,
        counts: bool = False,
        name: str = "process",
        notes: Iterable[str] = (),
    ) -> None:
        if is_fitted_model(matrices):
            read = read_fitted_model(matrices, start, counts)
        else:
            read = read_array(cast(MatricesLike, matrices), start, generalised, normaliser, counts)
        remarks = [note if isinstance(note, Note) else info("remark", "{text}", text=note) for note in notes]
        self._reading, self._name = replace(read, notes=[*remarks, *read.notes]), name

    def __repr__(self) -> str:
        return f"<Process {self.name}: {self.token_count} tokens, {self.state_count} states>"

    def __eq__(self, other: object) -> bool:
        """Return whether the matrices, start and normaliser are equal, however their formulas are written."""
        return self._identity == other._identity if isinstance(other, Process) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached results out of a pickle."""
        return {"_reading": self._reading, "_name": self._name, "_independent": self._independent}

    @property
    def matrices(self) -> tuple[sp.ImmutableMatrix, ...]:
        """T^(x) for each token x, of shape (states, states)."""
        return self._reading.matrices

    @property
    def name(self) -> str:
        """What messages and figures call the process."""
        return self._name

    @property
    def notes(self) -> tuple[Note, ...]:
        """What was assumed in reading the input, such as a float that was snapped."""
        return tuple(dict.fromkeys(self._reading.notes))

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
        return symbols_in(*self.matrices, self._reading.start, self._reading.normaliser)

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
        return self.stationary if self._reading.start is None else self._reading.start

    @property
    def starts_stationary(self) -> bool:
        """Whether `start` is pi."""
        return self._reading.start is None or bool((self._exact.start - self._exact.stationary).is_zero_matrix)

    @property
    def generalised(self) -> bool:
        """Whether the entries may be any real numbers, so that beliefs need not be distributions."""
        return self._reading.normaliser is not None

    @property
    def normaliser(self) -> sp.ImmutableMatrix:
        """tau, the column with T tau = tau, of shape (states, 1). Each belief times it is 1. An HMM's is all ones."""
        return self._reading.normaliser if self.generalised else sp.ImmutableMatrix.ones(self.state_count, 1)

    def subs(self, /, *values: ValuesLike | SymbolLike | NumberLike, **named: NumberLike) -> "Process":
        """Return the process with `values` for some or all of its symbols, all put in at once, and checked anew.

        Give a dict, a list of pairs, one symbol and its value, or `named` values as in `subs(p=0.1)`. A symbol may be
        given by its name. A value is a number, a sympy expression or the text of a formula, and the float 0.1 is
        exactly 1/10. The process keeps its start, and stays generalised if it was.
        """
        notes: list[Note] = []
        return with_values(self, read_values(self.free_symbols, values, named, notes), notes)

    def eigenvalues(self) -> dict[sp.Expr, int]:
        """Return each eigenvalue of T with its multiplicity, 1 first. They are rationals, square roots or `CRootOf`.

        The limits, for `projectors` too, are 16 states, and eigenvalues of degree 6, or 2 in symbols or roots.
        """
        return {value: space.multiplicity for value, space in self._eigenspaces.items()}

    def projectors(self) -> dict[sp.Expr, sp.ImmutableMatrix]:
        """Return the projector P_lambda onto each eigenvalue's generalised eigenspace (Appendix I.1)."""
        return {value: space.parts[0] for value, space in self._eigenspaces.items()}

    def nilpotents(self) -> dict[sp.Expr, sp.ImmutableMatrix]:
        """Return N_lambda = (T - lambda) P_lambda for each defective eigenvalue. T is the sum of all lambda P and N."""
        return {value: space.parts[1] for value, space in self._eigenspaces.items() if space.parts[1:]}

    def transition_power(self, lag: int | sp.Expr) -> sp.ImmutableMatrix:
        """Return T^k, for a `lag` k from 0 to 10,000 or a sympy symbol.

        For a symbol it is sum lambda^k P_lambda, with 0^0 = 1, plus the terms of the nilpotent parts.
        """
        return self._propagated(self._exact.transition**0, lag)

    def word_probability(self, word: Iterable[int]) -> sp.Expr:
        """Return the probability of a word: eta_0 T^(x_1) ... T^(x_d) tau, the denominator of Eq. 2."""
        try:
            weights = self._exact.bayes_update(read_word(word, self.token_count), self._exact.start)
        except ImpossibleWordError:
            return sp.S.Zero
        return tidy(sp.Matrix([weights.domain.to_sympy(self._exact.mass(weights))]))[0]

    def conditional(self, token: int, *, normalise: Normalisation = "bayes") -> sp.ImmutableMatrix:
        """Return T^{|x}, the matrix of a token x given that x was seen (Eq. 3).

        With `normalise="bayes"`, T^(x) is divided by pi T^(x) 1, so that pi T^{|x} is the Bayes belief after x alone.
        With "rows", each row of T^(x) is divided by its own sum.
        """
        return to_sympy(self._exact.conditional(read_token(token, self.token_count), normalise))

    def displacement(self, token: int, *, normalise: Normalisation = "bayes") -> sp.ImmutableMatrix:
        """Return g(x) = pi T^{|x} - pi, how far one token moves the belief. For Mess3 it is pi T^{|x} P_zeta (Eq. 5).

        It is a row that sums to 0. `normalise` is as in `conditional`.
        """
        return to_sympy(self._exact.displacement(read_token(token, self.token_count), normalise))

    def belief(self, word: Iterable[int]) -> sp.ImmutableMatrix:
        """Return the Bayes belief after a word: eta_0 T^(x_1) ... T^(x_d), normalised (Eqs. 1 and 2)."""
        weights = self._exact.bayes_update(read_word(word, self.token_count), self._exact.start)
        return to_sympy(self._exact.normalised(weights))

    def constrained_belief(self, word: Iterable[int], *, normalise: Normalisation = "bayes") -> sp.ImmutableMatrix:
        """Return the constrained belief after a word: pi + sum_s (pi T^{|x_s} T^(d-s) - pi) (Eq. 3).

        It sums to 1 but can leave the simplex. Each token counts as separate evidence, so the word need not be
        possible, only each of its tokens. `normalise` is as in `conditional`.
        """
        return tidy(self.stationary + self.update(word, normalise=normalise))

    def update(self, word: Iterable[int], *, normalise: Normalisation = "bayes") -> sp.ImmutableMatrix:
        """Return what attention must add to pi after a word: sum_s g(x_s) T^(d-s) (Eqs. 4 and 5).

        For Mess3 this is sum_s zeta^(d-s) g(x_s). `normalise` is as in `conditional`.
        """
        return to_sympy(self._exact.update(read_word(word, self.token_count), normalise))

    def lag_update(self, lag: int | sp.Expr) -> sp.ImmutableMatrix:
        """Return G_k, what each token adds to the belief at a `lag` k from 0 to 10,000, or at a symbolic one (Eq. 40).

        Its shape is (tokens, states). Row x is g(x) T^k, or 0 if x never occurs.
        """
        return self._propagated(self._exact.displacements("bayes"), lag)

    def lag_curve(self, target: Target = "belief") -> LagCurve:
        """Return the curve of the lag updates G_k, in the basis G_0, G_1, ... (Eq. 43).

        The `target` "belief" keeps all of each update. With "predictive", two updates count as the same if they give
        every future word one probability. Eigenvalues that rounded floats cannot tell apart are one in it.
        """
        (curve,), _ = lag_curves([self], target)
        return curve

    def numeric(self, *, normalise: Normalisation = "bayes") -> NumericProcess:
        """Return a copy in float64 arrays, for many words at once. `normalise` is as in `conditional`."""
        require_choice("normalise", normalise, Normalisation)
        require_numbers(self)
        return copy.deepcopy(self._exact.floats) if normalise == "bayes" else self._exact.arrays(normalise)

    def sample(self, count: int, length: int, seed: int | None = None) -> NDArray[np.int64]:
        """Return `count` random sequences of `length` tokens as an integer array, each drawn from the start.

        Each call gives new ones, unless a `seed` is given. The limit is 500 million tokens in all.
        """
        return sample_sequences(self.numeric(), count, length, generator(seed))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Return the axes `ax`, or those of a new pyplot figure, with the Bayes beliefs after all short words.

        Up to three states they lie in the simplex. Past that, or outside a simplex, the plane is that of the two
        coordinates that vary, or else of the first two principal components.
        """
        return draw_factor_beliefs(ax, [(self.name, self.numeric())])

    def to_json(self) -> dict[str, Any]:
        """Return the process as a process file holds it. `load_process` reads it back.

        - `format`, `format_version`: "conic-heads process" and 1
        - `name`, `notes`: as the attributes
        - `matrices`: [token][from][to], with each entry as exact text
        - `start`: left out if it is the only stationary one
        - `generalised`, `normaliser`: only for a generalised process
        - `symbols`, `assumptions`: the names of any symbols, and what sympy was told of them, such as "positive"
        - `inexact`, `rounded_to`: for estimates, why they are, and the digits that floats were rounded to
        """
        document = stamp("process") | {"name": self.name} | _declarations(self.free_symbols) | definition(self)
        doubts = {"inexact": reading.estimate_reason(self.notes), "rounded_to": rounded_to(self.notes)}
        return document | {key: value for key, value in doubts.items() if value} | {"notes": [*map(str, self.notes)]}

    def _document(self) -> Document:
        kind = "a generalised process" if self.generalised else "a hidden Markov model"
        size = size_text(self.token_count, self.state_count, self.free_symbols)
        tables = []
        if 1 < self.state_count <= _MAX_SHOWN_STATES:
            title = "T, the sum of the tokens' matrices" if self.generalised else "The chance of each move"
            rows: list[list[Cell]] = [[n, *map(glance_text, row)] for n, row in enumerate(self.transition.tolist())]
            tables.append(Table(title, ["from state", *(f"to {state}" for state in range(self.state_count))], rows))
        return Document([f"{self.name} is {kind} with {size}."], self.notes, tables)

    @cached_property
    def _identity(self) -> tuple[sp.ImmutableMatrix | None, ...]:
        parts = (self._reading.start, self._reading.normaliser, *self.matrices)
        return tuple(part if part is None or is_rational(part) else tidy(part) for part in parts)

    @cached_property
    def _exact(self) -> ExactProcess:
        return ExactProcess(self.matrices, self._reading.start, self._reading.normaliser)

    @cached_property
    def _eigenspaces(self) -> dict[sp.Expr, Eigenspace]:
        return eigenspaces(self.transition)

    def _propagated(self, rows: DomainMatrix, lag: int | sp.Expr) -> sp.ImmutableMatrix:
        """Return `rows` T^k, for a whole or a symbolic lag k."""
        lag = read_lag(lag)
        if isinstance(lag, int):
            return to_sympy(rows * self._exact.transition**lag)
        return symbolic_power(self._eigenspaces, lag, rows.to_Matrix())


def from_hmm(
    transition: MatrixLike | FittedModel,
    emission: MatrixLike | None = None,
    start: RowLike | None = None,
    counts: bool = False,
) -> Process:
    """Return the process of a transition and an emission matrix, or of a fitted hmmlearn model.

    The chain moves, and then the state that it entered emits: T^(x)[i, j] = transition[i, j] emission[j, x].

    Args:
        transition: A matrix [from, to], or [to, from] if its columns alone sum to 1. Or an hmmlearn `CategoricalHMM`,
            or a `MultinomialHMM` with one trial a step, whose `startprob_` is not used.
        emission: A matrix [state, token]. Without one, the process is a Markov chain whose tokens are its states.
        start: The distribution of the state before the first token. By default it is the stationary one.
        counts: Whether the rows are counts, or have any other scale. Each is then divided by its sum.
    """
    if not is_fitted_model(transition):
        read = reading.read_hmm(cast(MatrixLike, transition), emission, start, counts)
        return process_of(read, "Markov chain" if emission is None else "HMM")
    if emission is not None:
        raise InputError("a fitted model has its own emission matrix; give the model alone")
    return process_of(read_fitted_model(transition, start, counts), type(transition).__name__)


def process_of(read: Reading, name: str) -> Process:
    """Return the process of matrices that have been read and checked already."""
    process = Process.__new__(Process)
    process._reading, process._name = read, name
    return process


def lag_curves(
    factors: Sequence[Process], target: Target, digits: int | None = None
) -> tuple[tuple[LagCurve, ...], Note | None]:
    """Return the curve of each factor, and a note if eigenvalues that rounding cannot tell apart were made one.

    With a note, the curves are no longer exactly those of the matrices. `digits` treats exact entries as rounded too.
    """
    require_choice("the target", target, Target)
    return resolved_curves(tuple((f._exact, rounded_to(f.notes) or digits) for f in factors), target == "predictive")


def has_own_start(process: Process) -> bool:
    """Return whether the start is more than the only stationary distribution."""
    return process._reading.start is not None


def definition(process: Process) -> dict[str, Any]:
    """Return the arguments of `Process` that set the process and are not at their defaults, in exact text."""
    arguments: dict[str, Any] = {"matrices": [entry_texts(matrix, formula_text) for matrix in process.matrices]}
    if process._reading.start is not None:
        arguments["start"] = entry_texts(process._reading.start, formula_text)[0]
    if process.generalised:
        arguments |= {"generalised": True, "normaliser": entry_texts(process.normaliser.T, formula_text)[0]}
    return arguments


def process_record(process: Process) -> dict[str, Any]:
    """Return what a run folder stores of a process without symbols. The folder's name depends on every byte of it."""
    return {"name": process.name, **definition(process)}


def process_of_record(record: Mapping[str, Any]) -> Process:
    """Return the process of a `process_record`, whose fractions may be longer than typed ones."""
    exact = np.frompyfunc(lambda text: sp.Rational(*map(int, text.split("/"))), 1, 1)
    arrays = {key: exact(np.array(record[key], object)) for key in ("matrices", "start", "normaliser") if key in record}
    matrices, start, normaliser = arrays["matrices"], arrays.get("start"), arrays.get("normaliser")
    # A process that was rounded from floats was accepted within a margin, and must be so again.
    read = read_array(matrices, start, record.get("generalised", False), normaliser, counts=False, rounded=True)
    return process_of(replace(read, given_array=None), record["name"])


def _declarations(symbols: Iterable[sp.Symbol]) -> dict[str, Any]:
    """Return the keys `symbols` and `assumptions` of a process file, unless they would be empty."""
    facts = {
        symbol.name: sorted(fact for fact, holds in symbol.assumptions0.items() if holds and fact != "commutative")
        for symbol in sorted(symbols, key=str)
    }
    keys = {"symbols": list(facts), "assumptions": {name: listed for name, listed in facts.items() if listed}}
    return {key: value for key, value in keys.items() if value}


def with_values(process: Process, values: Mapping[sp.Symbol, sp.Expr], notes: list[Note], name: str = "") -> Process:
    """Return the process with exact values for those of the symbols that it has."""
    values = {symbol: value for symbol, value in values.items() if symbol in process.free_symbols}
    if not values:
        return process
    label = ", ".join(f"{symbol}={parameter_text(values[symbol])}" for symbol in sorted(values, key=str))
    name, old = name or f"{process.name} at {label}", process._reading
    start, normaliser = (None if row is None else row.xreplace(values) for row in (old.start, old.normaliser))
    matrices = [matrix.xreplace(values) for matrix in old.matrices]
    try:
        new = read_array(matrices, start, process.generalised, normaliser, counts=False)
    except InputError as error:
        raise InputError(f"{name} is no valid process: {str(error).partition('; ')[0]}") from None
    kept = [note for note in old.notes if note not in (reading.NOT_STATIONARY, reading.WORDS_NOT_CHECKED)]
    new = replace(new, notes=[*kept, *notes, *new.notes], given_array=None, from_file=old.from_file)
    result = process_of(new, name)
    if process._independent is not None:
        with suppress(InputError):  # Factors that are valid together need not be so apart.
            result._independent = process._independent._with_values(values, [])
    return result


def one_process(process: Process | FittedModel) -> Process:
    """Return a process as it is, and an hmmlearn model as a process. Refuse anything else."""
    if is_fitted_model(process):
        return from_hmm(cast(FittedModel, process))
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


def size_text(tokens: int, states: int, symbols: Collection[sp.Symbol] = ()) -> str:
    """Return a phrase such as "3 tokens and 3 states, in the symbols p, q"."""
    names = listing(sorted(map(str, symbols)))
    in_symbols = f", in the symbol{'s' * (len(symbols) > 1)} {names}" if symbols else ""
    return f"{counted(tokens, 'token')} and {counted(states, 'state')}{in_symbols}"
