"""What is no token: markers of a missing value, separators, and padding. docs/data.md gives the rules."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from spectral._support import info, warning
from spectral._support.errors import InputError
from spectral._tokens.layout import NUMBER
from spectral._tokens.options import Tokens
from spectral._tokens.store import TokenData, places
from spectral._tokens.text import word_name
from spectral._tokens.vocabulary import END, GAP, Ids

_MISSING = re.compile(r"NA|NaN|#?N/A|<NA>|NULL|#[A-Z/0]+[!?]|(?i:<pad>|\[pad\])")
_MISSING_NUMBER = re.compile(r"(?i)nan|na|n/a|null|none|[.?]")
_FEWEST = 10  # So many occurrences show where a value lies.
_CHANCE = 1e-3
_PREDICTED = 6  # In standard deviations.


class _Runs(NamedTuple):
    """For each id, in the rows (inside, opening a sequence, closing one): how many runs, and their total length."""

    counts: np.ndarray
    lengths: np.ndarray


def without_markers(data: TokenData, tokens: Tokens, unknown: Collection[str], marks: bool) -> TokenData:
    """Return the data with a gap for each marker and for padding. With `marks`, also for BOS and EOS."""
    ignored, kept = (_given(data, tokens._named(option)) for option in ("ignore", "keep"))
    data = _without(data, ignored, "ignored", "as asked")
    data = _without(data, _missing(data, unknown) - kept, "missing", "as missing values")
    data = _without_negatives(data, kept)
    data = _without_edges(data, _padding(data, kept), "padding", "as padding")
    if marks:
        data = _without_edges(
            data, dict.fromkeys(_marks(data) - kept, 3), "marks", "since they only open or close sequences"
        )
    return data


def _given(data: TokenData, names: list[str]) -> set[int]:
    """Return the ids of the names that a user gave, and warn of those that do not occur."""
    ids = {name: token for token, name in enumerate(data.names)} if names else {}
    found = {name: ids.get(name, ids.get(word_name(name))) for name in names}
    if absent := [repr(name) for name, token in found.items() if token is None]:
        data.notes.append(
            warning("absent", "The data do not hold {names:list}, so that changes nothing.", names=absent)
        )
    return {token for token in found.values() if token is not None}


def _missing(data: TokenData, unknown: Collection[str]) -> set[int]:
    words = {token: name for token, name in enumerate(data.names) if data.counts[token] and not NUMBER.fullmatch(name)}
    missing = {token for token, name in words.items() if name in unknown or _MISSING.fullmatch(name)}
    others = [words[token] for token in words.keys() - missing]
    are_numbers = len(words) < np.count_nonzero(data.counts) and all(map(_MISSING_NUMBER.fullmatch, others))
    return set(words) if are_numbers else missing


def _without(data: TokenData, markers: set[int], kind: str, reason: str) -> TokenData:
    """Return the data with gaps for these ids. If they stand between all tokens they separate, and are closed."""
    if not markers:
        return data
    numbering = np.arange(len(data.names))
    numbering[list(markers)] = GAP
    parted = data.changed(data.renumbered(numbering))
    if parted.sequences == parted.tokens:
        parted, reason = parted.changed(ids[ids != GAP] for ids in parted.pieces()), "as separators"
    return _noted(data, parted, kind, reason)


def _noted(data: TokenData, rest: TokenData, kind: str, reason: str) -> TokenData:
    names = [repr(data.names[token]) for token in np.flatnonzero(rest.counts < data.counts)]
    if not rest.tokens:
        raise InputError(f"no token is left once {', '.join(names[:5])} are left out {reason}; name tokens with --keep")
    wording = f"Left out {reason}: {{names:list}}, {{times:#time}}." + " --keep would count them." * (kind != "ignored")
    rest.notes.append(info(kind, wording, names=names, times=data.tokens - rest.tokens))
    return rest


def _without_negatives(data: TokenData, kept: set[int]) -> TokenData:
    """Leave out negative ids, but for those of an alphabet that is symmetric about 0."""
    values = {token: float(name) for token, name in enumerate(data.names) if NUMBER.fullmatch(name)}
    negatives = {token for token, value in values.items() if value < 0 and data.counts[token]} - kept
    if not negatives:
        return data
    runs = _runs(data).counts[0]
    inside = {value for token, value in values.items() if runs[token]}
    inside = inside or {value for token, value in values.items() if data.counts[token]}
    positives = [value for value in inside if value > 0]
    if sum(-value in inside for value in positives) > 0.8 * len(positives):
        negatives = {token for token in negatives if -values[token] not in inside}
        if 0 in inside:
            data.notes.append(
                info("symmetric", "Negative ids mirror the positive ones, so they are tokens. See --ignore.")
            )
    return _without(data, negatives, "negative", "as markers, since they are negative")


def _edges(ids: Ids) -> tuple[Ids, Ids, Ids]:
    """Return each run's id and length, and 1 if it opens a sequence plus 2 if it closes one. Gaps are passed over."""
    ids = ids[ids != GAP]
    starts = np.flatnonzero(np.diff(ids, prepend=GAP))
    around = np.pad(ids[starts], 1, constant_values=END) == END
    return ids[starts], np.diff(starts, append=len(ids)), around[:-2] + 2 * around[2:]


def _runs(data: TokenData) -> _Runs:
    """Count runs until every common token has been seen inside a sequence. One that fills a sequence shows nothing."""
    size = len(data.names)
    counts, lengths = np.zeros((2, 4, size))
    for piece in data.pieces():
        ids, length, side = _edges(piece)
        cells = (side * size + ids)[ids >= 0]
        counts += np.bincount(cells, minlength=4 * size).reshape(4, size)
        lengths += np.bincount(cells, length[ids >= 0], 4 * size).reshape(4, size)
        if counts[0, data.counts >= _FEWEST].all():
            break
    return _Runs(counts[:3], lengths[:3])


def _only_at_edges(data: TokenData, runs: _Runs) -> np.ndarray:
    """Return which ids occur only at the edges, too often for chance."""
    edges = runs.counts[1:].sum(axis=0)
    by_chance = (edges.sum() / max(runs.counts.sum(), 1)) ** edges
    return (runs.counts[0] == 0) & (data.counts >= _FEWEST) & (by_chance < _CHANCE)


def _padding(data: TokenData, kept: set[int]) -> dict[int, int]:
    """Return each id that pads, and on which sides. One that is also a token inside sequences pads only on one."""
    runs = _runs(data)
    mean = runs.lengths / runs.counts.clip(1)
    padding = dict.fromkeys(np.flatnonzero(_only_at_edges(data, runs) & (mean[1:] > 1).any(axis=0)).tolist(), 3)
    for side in (1, 2):
        is_usual = runs.counts[side] > np.maximum(runs.counts[side].sum() / 2, 1.5 * runs.counts[3 - side]).clip(
            _FEWEST
        )
        for token in np.flatnonzero(is_usual & (mean[side] > 3 * np.maximum(mean[0], mean[3 - side]).clip(1))):
            padding.setdefault(int(token), side)
    padding = {token: sides for token, sides in padding.items() if token not in kept}
    closing = [token for token, sides in padding.items() if sides == 2 or (sides == 3 and not runs.counts[1, token])]
    if states := [token for token in closing if _is_predicted(token, data.pieces())]:
        wording = "Counted as a state, since the token before predicts where it begins: {names:list}. See --ignore."
        data.notes.append(info("absorbing", wording, names=[repr(data.names[token]) for token in states]))
    return {token: sides for token, sides in padding.items() if token not in states}


def _marks(data: TokenData) -> set[int]:
    """Return the ids, such as BOS, that open or close most sequences and occur nowhere else."""
    runs = _runs(data)
    is_usual = (runs.counts[1:] > runs.counts[1:].sum(axis=1, keepdims=True) / 2).any(axis=0)
    is_single = (runs.lengths == runs.counts).all(axis=0)
    return set(np.flatnonzero(_only_at_edges(data, runs) & is_usual & is_single).tolist())


def _is_predicted(filler: int, pieces: Iterable[Ids]) -> bool:
    """Return whether a token tells that `filler` will close its sequence next, beyond what the position tells."""
    ids = next((piece for piece in pieces if filler in piece), np.array([END]))
    fills = _filling(ids, {filler: 2})
    is_open = (ids[:-1] >= 0) & (ids[:-1] != filler) & (ids[1:] >= 0)
    is_open &= np.isin(ids[:-1], ids[:-1][is_open & ~fills[1:]])  # EOS is no evidence: nothing else follows it.
    token, place, begins = ids[:-1][is_open], places(ids)[:-1][is_open], fills[1:][is_open]
    if not begins.any():
        return False
    hazard = np.bincount(place, begins) / np.bincount(place).clip(1)
    seen, expected = np.bincount(token, begins), np.bincount(token, hazard[place])
    seen, expected = seen[expected > 0], expected[expected > 0]
    excess = ((seen - expected) ** 2 / expected).sum() - len(seen)
    return bool(excess > _PREDICTED * np.sqrt((2 + 1 / expected).sum()))


def _filling(ids: Ids, sides: dict[int, int]) -> np.ndarray:
    """Return where these ids fill their sides of a sequence: 1 is its start, 2 its end, and 3 both."""
    runs, length, side = _edges(ids)
    fills = np.zeros(len(ids), bool)
    fills[ids != GAP] = np.repeat(sum((runs == token) * (side & own) for token, own in sides.items()), length)
    return fills


def _without_edges(data: TokenData, sides: dict[int, int], kind: str, reason: str) -> TokenData:
    if not sides:
        return data
    return _noted(data, data.changed(np.where(_filling(ids, sides), GAP, ids) for ids in data.pieces()), kind, reason)
