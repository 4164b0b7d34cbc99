"""The derivation of a process's belief updates, as data that any format can render."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from spectral._errors import ImpossibleWordError
from spectral._factored import FactoredProcess
from spectral._process import Normalisation, Process
from spectral._specs import LAG


@dataclass(frozen=True)
class Line:
    """One result, with its name in plain text and in LaTeX."""

    text: str
    latex: str
    value: sp.Expr | sp.ImmutableMatrix


@dataclass(frozen=True)
class Step:
    key: str
    """The step's name in JSON."""
    title: str
    result: Line | list[Line]

    @property
    def lines(self) -> list[Line]:
        return self.result if isinstance(self.result, list) else [self.result]


@dataclass(frozen=True)
class FactorDerivation:
    name: str
    word: list[int]
    steps: list[Step]


@dataclass(frozen=True)
class Derivation:
    factors: list[FactorDerivation]
    lag_curve: Step
    normalise: Normalisation


def derive(process: FactoredProcess, word: Sequence[int] | None, normalise: Normalisation) -> Derivation:
    """Every step for every factor. `word` is in joint tokens; None picks a possible word of two."""
    factors = []
    for n, factor in enumerate(process.factors):
        subword = _example_word(factor) if word is None else [process.subtokens(x)[n] for x in word]
        factors.append(FactorDerivation(factor.name, subword, _steps(factor, subword, normalise)))
    curve = Step("lag_curve", "Lag curve (Eq. 43)", Line("p_k", r"\mathbf{p}_k", process.lag_curve().point(LAG)))
    return Derivation(factors, curve, normalise)


def _example_word(process: Process) -> list[int]:
    pairs = itertools.product(range(process.token_count), repeat=2)
    return next(list(word) for word in sorted(pairs, key=lambda w: w[0] == w[1]) if _possible(process, word))


def _possible(process: Process, word: Sequence[int]) -> bool:
    try:
        process.belief(word)
    except ImpossibleWordError:
        return False
    return True


def _steps(process: Process, word: list[int], normalise: Normalisation) -> list[Step]:
    tokens = range(process.token_count)
    projectors = process.projectors()
    return [
        Step(
            "matrices",
            "Labelled transition matrices (Eqs. 34 to 36)",
            [Line(f"T^({z})", f"T^{{({z})}}", process.matrices[z]) for z in tokens],
        ),
        Step("transition", "Transition matrix, their sum (Eq. 37)", Line("T", "T", process.transition)),
        Step("stationary", "Stationary distribution", Line("pi", r"\pi", process.stationary)),
        Step(
            "eigenvalues",
            "Eigenvalues of T",
            [
                Line(
                    f"lambda_{i} (multiplicity {m})",
                    rf"\text{{multiplicity {m}:}}\quad\lambda_{{{i}}}",
                    value,
                )
                for i, (value, m) in enumerate(process.eigenvalues().items())
            ],
        ),
        Step(
            "projectors",
            "Spectral projectors (Appendix I.1)",
            [Line(f"P_lambda_{i}", rf"P_{{\lambda_{{{i}}}}}", m) for i, m in enumerate(projectors.values())],
        ),
        Step(
            "transition_power",
            "Powers of T, from the projectors",
            Line("T^k", r"T^k = \sum_\lambda \lambda^k P_\lambda", process.transition_power(LAG)),
        ),
        Step(
            "displacements",
            f"Displacements (Eq. 5), conditioning by {'Bayes' if normalise == 'bayes' else 'normalised rows'}",
            [
                Line(f"g({z})", rf"g({z}) = \pi T^{{|{z}}} - \pi", process.displacement(z, normalise=normalise))
                for z in tokens
            ],
        ),
        Step(
            "belief",
            f"Bayes belief after the word {word} (Eq. 2)",
            Line("eta", r"\eta", process.belief(word)),
        ),
        Step(
            "update",
            f"Update that attention must write for the word {word} (Eqs. 4 and 5)",
            Line("Delta r", r"\Delta r", process.update(word, normalise=normalise)),
        ),
        Step(
            "constrained_belief",
            f"Constrained belief after the word {word} (Eq. 3)",
            Line(
                "r = pi + Delta r",
                r"r = \pi + \Delta r",
                process.constrained_belief(word, normalise=normalise),
            ),
        ),
    ]
