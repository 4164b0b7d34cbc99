"""The derivation of a process's belief updates, as data that any format can render."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import sympy as sp

from spectral._algebra.powers import MAX_STATES
from spectral._input.process_names import LAG
from spectral._prediction.losses import PredictorLosses, loss_warnings, predictor_losses
from spectral._process.doubts import mixture_note
from spectral._process.exact import Normalisation
from spectral._process.factored import FactoredProcess
from spectral._process.lag_curve import LagCurve
from spectral._process.process import Process, lag_curves
from spectral._process.words import mixed_state_tree, myopic_entropy
from spectral._support import Note, Table, info
from spectral._support.errors import ImpossibleWordError, InputError

Result = TypeVar("Result")

_TELLING_NOTES = ("mixture_seen", "mixture_unseen", "by_columns", "table_found", "startprob_unused")
"""The notes that are no warnings, but say what the answer is about."""


class Line(NamedTuple):
    """One result, with its name in plain text and in LaTeX."""

    text: str
    latex: str
    value: sp.Expr | sp.ImmutableMatrix
    names: dict[sp.Expr, sp.Symbol] | None = None
    """Parts of the value that text and LaTeX show by name."""
    key: str | None = None
    """Its name in JSON, where the step is an object instead of a list."""


class Step(NamedTuple):
    key: str
    """The step's name in JSON."""
    title: str
    result: Line | list[Line]
    table: Table | None = None
    """What text and LaTeX show in place of the lines."""

    @property
    def lines(self) -> list[Line]:
        return self.result if isinstance(self.result, list) else [self.result]


class FactorDerivation(NamedTuple):
    name: str
    word: list[int]
    steps: list[Step]
    curve: LagCurve
    notes: list[Note]
    """How the input was read, and which steps are left out because they are past a limit."""
    doubts: list[Note]
    """What a reader must know before relying on the answer."""


class Derivation(NamedTuple):
    process: FactoredProcess
    factors: list[FactorDerivation]
    lag_curve: list[Step]
    notes: list[Note]
    normalise: Normalisation
    has_own_word: bool


def derive(process: FactoredProcess, word: Sequence[int] | None, normalise: Normalisation) -> Derivation:
    """Return every step for every factor. `word` is in joint tokens; None picks a possible word of two."""
    for factor in process.factors:
        if factor.state_count > MAX_STATES:
            raise InputError(
                f"{factor.name} has {factor.state_count} states, past the limit of {MAX_STATES} for a derivation; "
                "conic-hmin takes it"
            )
    curves, merged = lag_curves(process.factors, "belief")
    factors = []
    for n, (factor, curve) in enumerate(zip(process.factors, curves, strict=True)):
        subword = _example_word(factor) if word is None else [process.subtokens(x)[n] for x in word]
        factors.append(_derive_factor(factor, curve, subword, normalise))
    steps = _lag_curve(LagCurve.direct_sum(curves))
    return Derivation(process, factors, steps, [merged] if merged else [], normalise, word is not None)


def _derive_factor(factor: Process, curve: LagCurve, word: list[int], normalise: Normalisation) -> FactorDerivation:
    notes = [*factor.notes, *filter(None, [mixture_note(factor)])]
    doubts = [note for note in notes if note.severity == "warning" or note.kind in _TELLING_NOTES]
    steps = _definition(factor) + (_within_limits(_spectrum, factor, notes) or []) + _updates(factor, word, normalise)
    if not factor.free_symbols:
        steps += _within_limits(_tree, factor, notes) or []
        if losses := _within_limits(predictor_losses, factor, notes):
            steps += _within_limits(partial(_losses, losses), factor, notes) or []
            doubts = loss_warnings(losses) + doubts
    return FactorDerivation(factor.name, word, steps, curve, notes, doubts)


def _within_limits(compute: Callable[[Process], Result], process: Process, notes: list[Note]) -> Result | None:
    try:
        return compute(process)
    except InputError as error:
        notes.append(info("left_out", "Left out: {cause}.", cause=str(error)))
        return None


def _example_word(process: Process) -> list[int]:
    """Return a possible word of two tokens, different ones if that can be."""
    tokens = range(process.token_count)
    first = next(x for x in tokens if process.word_probability([x]) != 0)
    followers = (x for x in tokens if x != first and process.word_probability([first, x]) != 0)
    return [first, next(followers, first)]


def _definition(process: Process) -> list[Step]:
    matrices = [Line(f"T^({z})", f"T^{{({z})}}", matrix) for z, matrix in enumerate(process.matrices)]
    start = Step("start", "Distribution before the first token", Line("eta_0", r"\eta_0", process.start))
    normaliser = Step("normaliser", "Normaliser, the column with T tau = tau", Line("tau", r"\tau", process.normaliser))
    stationary = Line("pi", r"\pi", process.stationary)
    return [
        Step("matrices", "Each token's matrix, from state (row) to state (column); for Mess3, Eqs. 34 to 36", matrices),
        Step("transition", "Transition matrix, their sum (Eq. 37)", Line("T", "T", process.transition)),
        *([normaliser] if process.generalised else []),
        Step("stationary", "Stationary distribution: where the state is in the long run", stationary),
        *([] if process.starts_stationary else [start]),
    ]


def _spectrum(process: Process) -> list[Step]:
    eigenvalues, projectors, nilpotents = process.eigenvalues(), process.projectors(), process.nilpotents()
    # A root without radicals is long, so once it has been shown it goes by its name.
    names = {value: sp.Symbol(f"lambda_{i}") for i, value in enumerate(eigenvalues) if value.has(sp.CRootOf)}
    values, parts, defects = [], [], []
    for i, (value, count) in enumerate(eigenvalues.items()):
        latex = rf"\text{{multiplicity {count}:}}\quad\lambda_{{{i}}}"
        values.append(Line(f"lambda_{i} (multiplicity {count})", latex, value))
        parts.append(Line(f"P_lambda_{i}", rf"P_{{\lambda_{{{i}}}}}", projectors[value], names))
        if nilpotents:
            part = nilpotents.get(value, 0 * projectors[value])
            defects.append(Line(f"N_lambda_{i}", rf"N_{{\lambda_{{{i}}}}}", part, names))
    power = Line("T^k", "T^k", process.transition_power(LAG), names)
    return [
        Step("eigenvalues", "Eigenvalues of T: what each step multiplies news of the state by", values),
        Step("projectors", "Spectral projectors: each eigenvalue's part of a belief (Appendix I.1)", parts),
        Step("nilpotents", "Nilpotent parts: what is left of T, since it cannot be diagonalised", defects),
        Step("transition_power", "Powers of T, from the projectors", power),
    ]


def _displacement(process: Process, z: int, normalise: Normalisation) -> Line:
    try:
        return Line(f"g({z})", rf"g({z}) = \pi T^{{|{z}}} - \pi", process.displacement(z, normalise=normalise))
    except ImpossibleWordError:
        return Line(f"g({z}), which never occurs,", rf"\text{{never occurs:}}\quad g({z})", 0 * process.stationary)


def _updates(process: Process, word: list[int], normalise: Normalisation) -> list[Step]:
    rule = "Bayes' rule" if normalise == "bayes" else "normalised rows"
    displacements = [_displacement(process, token, normalise) for token in range(process.token_count)]
    update = Line("Delta r", r"\Delta r", process.update(word, normalise=normalise))
    constrained = Line("r = pi + Delta r", r"r = \pi + \Delta r", process.constrained_belief(word, normalise=normalise))
    return [
        Step("displacements", f"Displacements: how far one token moves the belief (Eq. 5), by {rule}", displacements),
        Step("word_probability", f"Probability of the word {word}", Line("Pr", r"\Pr", process.word_probability(word))),
        Step("belief", f"Bayes belief after the word {word} (Eq. 2)", Line("eta", r"\eta", process.belief(word))),
        Step("update", f"Update that attention must write for the word {word} (Eqs. 4 and 5)", update),
        Step("constrained_belief", "Constrained belief: what that update makes of the belief (Eq. 3)", constrained),
    ]


def _tree(process: Process) -> list[Step]:
    tree = mixed_state_tree(process, 2 if process.token_count <= 4 else 1)
    lines = [Line(f"eta{list(w)}", rf"\eta_{{{list(w)}}}", state.belief, key=str(list(w))) for w, state in tree.items()]
    return [Step("mixed_states", "Bayes beliefs after the shortest words (the mixed-state tree)", lines)]


def _losses(losses: PredictorLosses, process: Process) -> list[Step]:
    lines = []
    for key, value in losses.to_json().items():
        if isinstance(value, float):
            name = key.replace("_", " ").replace("kl", "KL")
            lines.append(Line(name, rf"\text{{{name}}}", sp.Float(value, 6), key=key))
    steps = [Step("predictors", "How well a sum predicts the next token, after 0 to 9 tokens", lines, losses.table())]
    if losses.enumerated:
        entropy = sp.ImmutableMatrix([[sp.Float(h, 6) for h in myopic_entropy(process, 10)]])
        title = "Entropy of the next token after 0 to 9 tokens (myopic entropy), in nats"
        steps.append(Step("myopic_entropy", title, Line("h", "h", entropy)))
    return steps


def _lag_curve(curve: LagCurve) -> list[Step]:
    if curve.eigenvalues is not None:
        point = Line("p_k", r"\mathbf{p}_k", curve.point(LAG))
        return [Step("lag_curve", "Lag curve: the weight of a token k steps back (Eq. 43)", point)]
    start = Line("p_0", r"\mathbf{p}_0", curve.start)
    return [
        Step("lag_curve_start", "Lag curve at lag 0, in the basis of the updates of the first lags", start),
        Step("lag_curve_step", "Its step from one lag to the next", Line("C", "C", curve.step)),
    ]
