"""`find_units`: from any model and any source to its units and its modes."""

from collections.abc import Iterable, Sequence

import numpy as np

from empirical._checkpoints.editing import mix_heads
from empirical._checkpoints.opening import ModelLike, open_model
from empirical._checkpoints.rows import Rows, RowsLike, model_rows
from empirical._configuration.settings import read_tolerance
from empirical._model.interface import Model
from empirical._model.passes import Sample, rough_size
from empirical._model.vocabulary import BosLike
from empirical._units.layers import LayerUnits, find_layer_units, measure
from empirical._units.modes import MAX_POSITIONS, Modes, find_modes, why_not_tried
from empirical._units.result import Units
from spectral import InputError
from spectral._shared import NumberLike, read_integer
from spectral._support import Note, distinct_notes, info, warning

MAX_HEADS = 64
"""In one layer. Its Fisher information has about H^4 entries."""
MIN_SEQUENCES, MAX_SEQUENCES = 4, 10**7

_TOKENS = (13_312, 65_536)  # By default: for the largest models, and for the smallest.
_MODE_SEQUENCES = (1_024, 16_384)
_SMALL_MODEL = 250_000  # Weights. A larger model gets fewer sequences, in proportion.
_HELD_OUT_SHARE = 1 / 13
_LEAST_HELD_OUT = 8
_COMPARED = 1024  # Rows.
_FINEST = 1e-8
_SURE = 2  # Standard errors.

_CLOSE = (
    "The KL is within two standard errors of the tolerance in {count:#layer} ({layers:list}), so other sequences may "
    "give one unit more or fewer there. More --sequences narrow that."
)
_FEW = (
    "The units rest on only {count:#different sequence}, so their counts and errors may be far off. "
    "Give at least {least}."
)
_FEWER = (
    "The model has fewer units than H_min. A unit's attention may be negative, which a head's cannot, and units are "
    "counted within a tolerance, where H_min is exact."
)


def find_units(
    model: ModelLike,
    source: RowsLike = None,
    *,
    tolerance: NumberLike | None = None,
    count: int | None = None,
    layers: Iterable[int] | None = None,
    context: int | None = None,
    sequences: int | None = None,
    modes: bool = True,
    bos: BosLike = "auto",
    alphabet: Sequence[str | int] | None = None,
) -> Units:
    """Return the fewest attention patterns that each layer's heads can share, and the decays that the model computes.

    Args:
        model: Anything that `as_model` takes, with at most 64 heads in a layer. It runs where it is, unchanged.
        source: A process, eigenvalues, a token array, or a token or text file. By default the model's own samples.
        tolerance: The KL that counts as no change, in nats a token, for each layer. By default it is the larger of 1e-5
            and 0.1% of the layer's worth, or what the model's precision can resolve.
        count: Cut each layer to this many units, whatever that costs.
        layers: The layers to cut, counted from 0. By default all.
        context: The positions of each sequence. By default the model's, up to 128.
        sequences: How many to use, of which a thirteenth and at least 8 are held out. By default they hold 65,536
            tokens for a toy model, and 13,312 for a large one.
        modes: Whether to seek the decays too.
        bos: The id that begins each sequence, or None. By default it is the model's.
        alphabet: The model's token for each of a process's.

    >>> import conic, empirical
    >>> model = empirical.compile_cover(conic.solve([0.7, -0.5], first_lag=1))
    >>> find_units(model, [0.7, -0.5], sequences=200, modes=False).layers[0].units
    2
    """
    if tolerance is not None and count is not None:
        raise InputError("give a tolerance or a count of units, not both")
    tolerance = None if tolerance is None else read_tolerance(tolerance)
    if tolerance is not None and tolerance < _FINEST:
        raise InputError(f"the tolerance must be at least {_FINEST:g}, since a smaller KL is lost in rounding")
    sequences = None if sequences is None else read_integer(sequences, "sequences", MIN_SEQUENCES, MAX_SEQUENCES)
    opened = open_model(model)
    whole = opened.model
    chosen = _read_layers(whole, layers)
    most_heads = max(whole.heads_by_layer[layer] for layer in chosen)
    if most_heads > MAX_HEADS:
        raise InputError(f"units can be found for at most {MAX_HEADS} heads in a layer, and one has {most_heads}")
    count = None if count is None else read_integer(count, "count", 0, most_heads)
    rows = model_rows(whole, source, context=context, bos=bos, alphabet=alphabet)
    fitting, held_out = _split(whole, rows, sequences)

    found = find_layer_units(whole, fitting, held_out, chosen, tolerance, count)
    mixing = {layer.layer: layer.matrix for layer in found}
    pruning = {layer.layer: layer.pruned_matrix for layer in found}
    shared, pruned = measure(whole, held_out, [mixing, pruning], "all layers at once")
    max_lag = max(rows.positions - 2, 1)
    decays = _modes(whole, rows, bos, max_lag) if modes else Modes()
    notes = [*opened.notes, *rows.notes, *decays.notes]
    if (different := _different(rows, fitting.indices.stop)) < 2 * _LEAST_HELD_OUT:
        notes.append(warning("few_sequences", _FEW, count=different, least=2 * _LEAST_HELD_OUT))
    if count is None:
        notes += _doubts(found, decays.h_min if len(whole.heads_by_layer) == 1 else None)
    return Units(
        layers=found,
        kl=shared.mean,
        kl_error=shared.error,
        pruned_kl=pruned.mean,
        pruned_kl_error=pruned.error,
        modes=decays.modes,
        h_min=decays.h_min,
        max_lag=max_lag,
        source=rows.name,
        sequences=len(fitting.indices) + len(held_out.indices),
        held_out=len(held_out.indices),
        context=rows.positions,
        notes=distinct_notes(notes),
        model=mix_heads(whole, mixing),
    )


def _read_layers(model: Model, layers: Iterable[int] | None) -> list[int]:
    """Return the chosen layers that have heads."""
    chosen = [layer for layer in model.read_layers(layers) if model.heads_by_layer[layer]]
    if not chosen:
        raise InputError("no layer with attention heads was chosen")
    return chosen


def _split(model: Model, rows: Rows, sequences: int | None) -> tuple[Sample, Sample]:
    """Return the sequences that the units are fitted on, and those that are held out."""
    wanted = sequences or max(_affordable(model, *_TOKENS) // rows.positions, 2 * _LEAST_HELD_OUT)
    total = min(wanted, rows.count or wanted)
    if total < MIN_SEQUENCES or rows.positions < 3:
        raise InputError(
            f"units need at least {MIN_SEQUENCES} sequences of 3 positions, so that some can be held out, and "
            f"{rows.name} gives {total} of {rows.positions}; give more data, or another context"
        )
    held_out = min(max(int(total * _HELD_OUT_SHARE), _LEAST_HELD_OUT), total // 2)
    whole = Sample(rows.draw, range(total), rows.positions)
    return whole.part(held_out, total), whole.part(0, held_out)


def _different(rows: Rows, used: int) -> int:
    """Return how many of the first rows differ. Copies in data tell nothing new, but fresh draws may coincide."""
    if rows.count is None:
        return used
    tokens, _ = rows.draw(0, min(used, _COMPARED))
    return len(tokens.unique(dim=0))


def _affordable(model: Model, least: int, most: int) -> int:
    """Return `most` for a small model, and fewer as its weights grow, down to `least`."""
    return int(np.clip(most * _SMALL_MODEL / rough_size(model), least, most))


def _modes(model: Model, rows: Rows, bos: BosLike, max_lag: int) -> Modes:
    """Return the model's modes. They come from its own samples, since those of other data would show the data's."""
    if reason := why_not_tried(model, rows.positions):
        return Modes(notes=(reason,))
    own = model_rows(model, context=min(rows.positions, MAX_POSITIONS), bos=rows.bos if rows.oracle else bos)
    return find_modes(model, Sample(own.draw, range(_affordable(model, *_MODE_SEQUENCES)), own.positions), max_lag)


def _doubts(layers: Sequence[LayerUnits], h_min: int | None) -> list[Note]:
    close = [layer.layer for layer in layers if _is_close(layer)]
    notes = [warning("count_is_close", _CLOSE, count=len(close), layers=close)] if close else []
    if h_min is not None and layers[0].units < h_min:
        notes.append(info("fewer_units_than_h_min", _FEWER))
    return notes


def _is_close(layer: LayerUnits) -> bool:
    """A KL is positive and skewed, so its error is a factor: a large one says nothing of a tolerance far below."""
    deciding = [point for point in layer.curve[max(layer.units - 1, 0) : layer.units + 1] if point.kl]
    for point in deciding:
        distance = point.kl * abs(np.log(point.kl / layer.tolerance))
        if distance < _SURE * (point.kl_error or 0):
            return True
    return False
