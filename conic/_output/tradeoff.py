"""A trade-off as text."""

import textwrap

from conic._tradeoff.result import ShapeBudget, Tradeoff, budget_table, shape_table
from spectral._support import Floats, text_table

_SHOWN = 8  # The most factors, and the most lags, in a table.


def tradeoff_text(curve: Tradeoff) -> str:
    """Return the losses, the best heads, the notes and the assumptions."""
    blocks = [
        f"For {curve.process}\nWhat fewer heads cost, in nats a token above the best linear predictor's KL\n"
        + budget_table(curve),
        f"The fewest heads with an excess below {curve.tolerance:g}: {curve.h_tolerance}",
    ]
    if curve.shape_tolerance:
        blocks += _shape_blocks(curve, curve.shape_tolerance)
    elif len(curve.budgets) > 1:
        blocks.append(_heads_at_each_budget(curve))
    closing = [*(note.labelled for note in curve.notes), curve.assumptions]
    return "\n\n".join([*blocks, *(textwrap.fill(text, 100) for text in closing)])


def _heads_at_each_budget(curve: Tradeoff) -> str:
    factors, lags = curve.budgets[1].rays.shape[1], len(curve.budgets[1].attention)
    header = ["heads", "head", *(f"factor {n + 1}" for n in range(min(factors, _SHOWN))), *_lag_titles(curve)]
    rows = [
        [str(budget.heads), str(head + 1), *_cells(budget.rays[head]), *_cells(budget.attention[:, head])]
        for budget in curve.budgets
        for head in range(budget.heads)
    ]
    cut = " (--json has every factor and lag)" if max(factors, lags) > _SHOWN else ""
    return f"The best rays and lag profiles at each budget{cut}\n{text_table(header, rows)}"


def _shape_blocks(curve: Tradeoff, smallest: ShapeBudget) -> list[str]:
    depth = "1 layer" if curve.layers == 1 else f"up to {curve.layers} layers"
    blocks = [
        f"What each shape costs, for {depth}. A shape is the heads of each layer, in any order.\n"
        "A virtual head is a path through one or more of them.\n" + shape_table(curve),
        f"The fewest heads in {depth} with an excess below {curve.tolerance:g}: {smallest.heads}, "
        f"as the shape {smallest.name}",
    ]
    rows = [
        [str(layer), str(head), *_cells(profile)]
        for layer, attention in enumerate(smallest.attention, 1)
        for head, profile in enumerate(attention.T, 1)
    ]
    if rows:
        table = text_table(["layer", "head", *_lag_titles(curve)], rows)
        blocks.append(f"Its lag profiles (--json has every shape and lag)\n{table}")
    return blocks


def _lag_titles(curve: Tradeoff) -> list[str]:
    return [f"lag {lag}" for lag in range(curve.first_lag, curve.max_lag + 1)[:_SHOWN]]


def _cells(values: Floats) -> list[str]:
    return [f"{value:z.3f}" for value in values[:_SHOWN]]
