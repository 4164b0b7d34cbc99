"""A study's outcomes side by side: a row for each process, and columns for each kind of model."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import get_args

import numpy as np

from empirical._experiment.gains import TrainedGain
from empirical._experiment.outcome import Outcome
from empirical._experiment.verdict import Verdict
from spectral import Process
from spectral._support import Cell, Column, Table

_COLUMNS = (
    "'heads' is the predicted count, and 'predicted' the theory's estimate of the last one's gain. 'gain' is that "
    "head's trained gain, and 'later' the largest of any later head, all in nats a token. 'share' is how much of "
    "attention's whole gain the predicted heads reach. A factor's size is its states x its tokens, and a semicolon "
    "separates two factors' eigenvalues."
)


def study_table(outcomes: Sequence[Outcome]) -> Table:
    """Return a row for each process: the prediction, and for each kind of model the gains and the verdict."""
    columns = [Column("process"), Column("sizes"), Column("eigenvalues"), Column("heads"), Column("predicted", ".1e")]
    kinds = by_kind_of_model(outcomes)
    for kind in kinds:
        columns += [Column(f"{kind} {title}".strip(), ".1e") for title in ("gain", "later")]
        columns += [Column(f"{kind} share".strip(), ".2%"), Column(f"{kind} verdict".strip())]

    rows = []
    for group in _by_source(outcomes):
        source, gain = group[0]._configuration.source, deciding_gain(group[0])
        factors = source.oracle.factors if source.oracle else ()
        sizes = ", ".join(f"{factor.state_count}x{factor.token_count}" for factor in factors)
        eigenvalues = "; ".join(map(_eigenvalues, factors))
        row: list[Cell] = [_shared_name(group), sizes, eigenvalues, group[0].h_predicted]
        row.append(gain.predicted if gain else None)
        for of_kind in kinds.values():
            row += next((_results(outcome) for outcome in of_kind if outcome in group), [None] * 4)
        rows.append(row)
    title = "The verdicts, with the predicted and the trained gains"
    return Table(title, columns, rows, [_COLUMNS], left=3, name="study")


def tallies(outcomes: Sequence[Outcome]) -> list[str]:
    """Return a sentence for each kind of model, which counts its verdicts."""
    sentences, kinds = [], by_kind_of_model(outcomes)
    unnamed = "In all" if len(kinds) == 1 else "The rest"
    for kind, group in kinds.items():
        counts = Counter(outcome.verdict for outcome in group)
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in get_args(Verdict))
        sentences.append(f"{kind.capitalize() or unnamed}: {tally}.")
    return sentences


def deciding_gain(outcome: Outcome) -> TrainedGain | None:
    """Return the gain that must pay. Where several must, as among shapes, it is the one that is priced lowest."""
    required = [gain for gain in outcome.gains if gain.claim == "pays"]
    return min(required, key=lambda gain: gain.predicted or 0, default=None)


def by_kind_of_model(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    """Return the outcomes by the ending of their names, such as "lag-only". It is "" if a study has one kind."""
    kinds: dict[str, list[Outcome]] = {}
    for group in _by_source(outcomes):
        for outcome in group:
            kinds.setdefault(outcome.name.removeprefix(_shared_name(group)).removeprefix("-"), []).append(outcome)
    return kinds


def _results(outcome: Outcome) -> list[Cell]:
    """Return the gain of the predicted head, the largest gain of a later one, the share and the verdict."""
    deciding = deciding_gain(outcome)
    later = [gain.gain for gain in outcome.gains if gain.claim == "idle" and gain.gain is not None]
    return [deciding.gain if deciding else None, max(later, default=None), outcome.share, outcome.verdict]


def _by_source(outcomes: Sequence[Outcome]) -> list[list[Outcome]]:
    sources = dict.fromkeys(outcome._configuration.source for outcome in outcomes)
    return [[outcome for outcome in outcomes if outcome._configuration.source == source] for source in sources]


def _shared_name(group: Sequence[Outcome]) -> str:
    """Return the words with which all names begin: "draw-4" for "draw-4-full" and "draw-4-lag-only"."""
    by_place = zip(*(outcome.name.split("-") for outcome in group), strict=False)
    return "-".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, by_place))


def _eigenvalues(factor: Process) -> str:
    """Return the distinct eigenvalues beside 1 to two places, the largest first. A complex pair is written once."""
    values = sorted(np.linalg.eigvals(factor.numeric().transition), key=lambda value: abs(value - 1))[1:]
    values.sort(key=abs, reverse=True)
    texts = [f"{v.real:z.2f}" + (f"±{abs(v.imag):.2f}i" if abs(v.imag) >= 0.005 else "") for v in values]
    return ", ".join(dict.fromkeys(texts))
