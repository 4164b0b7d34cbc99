"""What is no token: markers of a missing value, separators, and padding. docs/data.md gives the rules."""

import re
from collections.abc import Collection

import numpy as np

from spectral._support import Floats, info, warning
from spectral._support.errors import InputError
from spectral._tokens.layout import NUMBER
from spectral._tokens.options import Tokens
from spectral._tokens.store import END, GAP, Ids, TokenData, places
from spectral._tokens.text import word_name

_MISSING = re.compile(r"NA|NaN|#?N/A|<NA>|NULL|#[A-Z/0]+[!?]|(?i:<pad>|\[pad\])")
_MISSING_NUMBER = re.compile(r"(?i)nan|na|n/a|null|none|[.?]")
_INSIDE, _START, _END, _BOTH = range(4)  # Which edges of its sequence a run of one token touches.
_FEWEST = 10  # So many occurrences show where a value lies.
_NEAR = 6  # In runs. Further from the edge, a token may have another frequency.
_VAST = 50  # Runs so many times longer than any token makes inside show padding, however few they are.
_PREDICTED = 6  # In standard deviations.


def without_markers(data: TokenData, tokens: Tokens, unknown: Collection[str], marks: bool) -> TokenData:
    """Return the data with a gap for each marker and for padding. With `marks`, also for BOS and EOS."""
    ignored, kept = (_given(data, tokens._named(option)) for option in ("ignore", "keep"))
    data = _without(data, ignored, "ignored", "as asked")
    data = _without(data, _missing(data, unknown) - kept, "missing", "as missing values")
    data = _without(data, _negatives(data, kept), "negative", "as markers, since they are negative")
    data = _without(data, _padding(data, kept), "padding", "as padding")
    return _without(data, _marks(data) - kept, "marks", "since they only open or close sequences") if marks else data


def _without(data: TokenData, markers: set[int] | dict[int, int], kind: str, reason: str) -> TokenData:
    """Return the data with gaps for these ids, or for those at the given edges. Gaps between all tokens are closed."""
    if not markers:
        return data
    rest = data.changed(
        np.where(_filling(ids, markers) if isinstance(markers, dict) else np.isin(ids, list(markers)), GAP, ids)
        for ids in data.pieces()
    )
    names = [repr(data.names[token]) for token in np.flatnonzero(rest.counts < data.counts)]
    if not rest.tokens:
        raise InputError(f"no token is left once {', '.join(names[:5])} are left out {reason}; name tokens with --keep")
    if rest.sequences == rest.tokens:
        rest, reason = rest.changed(ids[ids != GAP] for ids in rest.pieces()), "as separators"
    wording = f"Left out {reason}: {{names:list}}, {{times:#time}}." + " --keep would count them." * (kind != "ignored")
    rest.notes.append(info(kind, wording, names=names, times=data.tokens - rest.tokens))
    return rest


def _given(data: TokenData, names: list[str]) -> set[int]:
    """Return the ids of the names that a user gave, and warn of those that do not occur."""
    ids = {name: token for token, name in enumerate(data.names)} if names else {}
    found = {name: ids.get(name, ids.get(word_name(name))) for name in names}
    if absent := [repr(name) for name, token in found.items() if token is None]:
        data.notes.append(warning("absent", "The data do not hold {names:list}.", names=absent))
    return {token for token in found.values() if token is not None}


def _missing(data: TokenData, unknown: Collection[str]) -> set[int]:
    """Return the ids of names such as NA. More spellings count where all other tokens are numbers."""
    words = {token: name for token, name in enumerate(data.names) if data.counts[token] and not NUMBER.fullmatch(name)}
    missing = {token for token, name in words.items() if name in unknown or _MISSING.fullmatch(name)}
    others = [words[token] for token in words.keys() - missing]
    are_numbers = len(words) < np.count_nonzero(data.counts) and all(map(_MISSING_NUMBER.fullmatch, others))
    return set(words) if are_numbers else missing


def _negatives(data: TokenData, kept: set[int]) -> set[int]:
    """Return the negative ids, but for those of an alphabet that is symmetric about 0 inside the sequences."""
    values = {token: float(name) for token, name in enumerate(data.names) if NUMBER.fullmatch(name)}
    negatives = {token for token, value in values.items() if value < 0 and value.is_integer() and data.counts[token]}
    if not (negatives := negatives - kept):
        return negatives
    runs = _runs(data)[0][_INSIDE]
    inside = {value for token, value in values.items() if (runs if runs.any() else data.counts)[token]}
    positives = [value for value in inside if value > 0]
    if sum(-value in inside for value in positives) <= 0.8 * len(positives):
        return negatives
    if 0 in inside:
        data.notes.append(info("symmetric", "Negative ids mirror the positive ones, so they are tokens. See --ignore."))
    return {token for token in negatives if -values[token] not in inside}


def _padding(data: TokenData, kept: set[int]) -> dict[int, int]:
    """Return each id that pads, and at which edges. One that is also a token closes or opens with far longer runs."""
    runs, mean = _runs(data)
    only_pads = _only_at_edges(data, runs) & (mean > 1).any(axis=0)
    padding = dict.fromkeys(np.flatnonzero(only_pads).tolist(), _BOTH)
    for edge, other in ((_START, _END), (_END, _START)):
        is_usual = runs[edge] > np.maximum(runs[edge].sum() / 2, 1.5 * runs[other]).clip(_FEWEST)
        is_vast = mean[edge] > _VAST * mean[_INSIDE].max(initial=1)
        is_long = mean[edge] > 3 * np.maximum(mean[_INSIDE], mean[other]).clip(1)
        padding = dict.fromkeys(np.flatnonzero((is_usual | is_vast) & is_long).tolist(), edge) | padding
    padding = {token: edges for token, edges in padding.items() if token not in kept}
    closing = [token for token, edges in padding.items() if edges == _END or not runs[_START, token]]
    if states := [token for token in closing if _is_predicted(data, token, closing)]:
        wording = "Counted as a state, since the token before predicts where it begins: {names:list}. See --ignore."
        data.notes.append(info("absorbing", wording, names=[repr(data.names[token]) for token in states]))
    return {token: edges for token, edges in padding.items() if token not in states}


def _marks(data: TokenData) -> set[int]:
    """Return the ids, such as BOS, that open or close most sequences and occur nowhere else."""
    runs, mean = _runs(data)
    is_usual = (runs > runs.sum(axis=1, keepdims=True) / 2).any(axis=0)
    is_mark = _only_at_edges(data, runs) & is_usual & (mean <= 1).all(axis=0)
    return set(np.flatnonzero(is_mark).tolist())


def _only_at_edges(data: TokenData, runs: Floats) -> np.ndarray:
    """Return which ids occur only at the edges, too often for chance."""
    edges = runs[_START] + runs[_END]
    by_chance = (edges.sum() / max(runs.sum(), 1)) ** edges
    return np.asarray((runs[_INSIDE] == 0) & (data.counts >= _FEWEST) & (by_chance < 1e-3))


def _is_predicted(data: TokenData, filler: int, fillers: list[int]) -> bool:
    """Return whether a token tells that `filler` will close its sequence next, beyond what the position tells."""
    ids = next(piece for piece in data.pieces() if filler in piece)
    fills = _filling(ids, {filler: _END})[1:]
    earlier, later = ids[:-1], ids[1:]
    is_open = (earlier >= 0) & (later >= 0) & ~np.isin(earlier, fillers)
    is_open &= np.isin(earlier, earlier[is_open & ~fills])  # EOS is no evidence: nothing else follows it.
    token, begins = earlier[is_open], fills[is_open]
    place = places(ids)[:-1][is_open]
    hazard = np.bincount(place, begins) / np.bincount(place).clip(1)
    seen, expected = np.bincount(token, begins), np.bincount(token, hazard[place])
    seen, expected = seen[expected > 0], expected[expected > 0]
    excess = ((seen - expected) ** 2 / expected).sum() - len(seen)
    return bool(excess > _PREDICTED * np.sqrt((2 + 1 / expected).sum()))


def _runs(data: TokenData) -> tuple[Floats, Floats]:
    """Return the number of runs and the mean length of those near an edge, each by edge and then by id.

    This stops once every common token has been seen inside a sequence. A run that fills a sequence shows nothing.
    """
    size = len(data.names)
    runs, near_runs, near_lengths = np.zeros((3, 4, size))
    for ids, length, edges in map(_edges, data.pieces()):
        edges_around = np.convolve(np.append(edges, 0), np.ones(2 * _NEAR + 1))
        is_near = edges_around[_NEAR : _NEAR + len(ids)] > 0
        cells = (edges * size + ids)[ids >= 0]
        for total, weights in ((runs, np.ones(len(ids))), (near_runs, is_near), (near_lengths, is_near * length)):
            total += np.bincount(cells, weights[ids >= 0], 4 * size).reshape(4, size)
        if runs[_INSIDE, data.counts >= _FEWEST].all():
            break
    return runs[:_BOTH], (near_lengths / near_runs.clip(1))[:_BOTH]


def _edges(ids: Ids) -> tuple[Ids, Ids, Ids]:
    """Return each run's id, its length, and the edges that it touches. Gaps are passed over."""
    ids = ids[ids != GAP]
    starts = np.flatnonzero(np.diff(ids, prepend=GAP))
    around = np.pad(ids[starts], 1, constant_values=END) == END
    lengths = np.diff(starts, append=len(ids))
    edges = _START * around[:-2] + _END * around[2:]
    return ids[starts], lengths, edges


def _filling(ids: Ids, fillers: dict[int, int]) -> np.ndarray:
    """Return where these ids fill their edges of a sequence."""
    runs, length, edges = _edges(ids)
    fills = np.zeros(len(ids), bool)
    filled_edges = sum((runs == token) * (edges & own) for token, own in fillers.items())
    fills[ids != GAP] = np.repeat(filled_edges, length)
    return fills
