"""A trade-off as text."""

from conic._output.account import Account
from conic._tradeoff.result import ShapeBudget, Tradeoff
from conic._tradeoff.summary import budget_table, shape_table, tradeoff_answer
from spectral._support import Block, Column, Table

_SHOWN = 8  # The most factors, and the most lags, in a table.

_LOSS = (
    "With too few heads, one pattern of attention must stand in for several, and the prediction suffers. The loss "
    "(excess KL) is the cross-entropy above that of the best linear predictor, which weighs each lag freely. It is "
    "that of the best heads that a search found. No heads that attend by lag alone can beat the lower bound."
)
_SHAPES = (
    "A virtual head is a path through one or more heads of different layers. A shape writes Eq. 3 if it can supply the "
    "paper's linear belief update exactly."
)


def tradeoff_account(curve: Tradeoff) -> Account:
    """Return the heads that come within the tolerance, the losses, the best heads and the assumptions."""
    reason: list[Block] = [_LOSS, budget_table(curve)]
    details: list[Block] = []
    if smallest := curve.shape_tolerance:
        reason += [_SHAPES, shape_table(curve)]
        if smallest.heads:
            details.append(_shape_attention(curve, smallest))
    elif len(curve.budgets) > 1:
        details.append(_heads_at_each_budget(curve))
    return Account(
        answer=[tradeoff_answer(curve)],
        caveats=[note.labelled for note in curve.notes],
        reason=[*reason, curve.assumptions],
        details=details,
    )


def _heads_at_each_budget(curve: Tradeoff) -> Table:
    factors, lags = curve.budgets[1].rays.shape[1], len(curve.budgets[1].attention)
    writes = [Column(f"factor {n + 1}", "z.3f") for n in range(min(factors, _SHOWN))]
    rows = [
        [budget.heads, head + 1, *budget.rays[head, :_SHOWN], *budget.attention[:_SHOWN, head]]
        for budget in curve.budgets
        for head in range(budget.heads)
    ]
    cut = " (--json has every factor and lag)" if max(factors, lags) > _SHOWN else ""
    title = f"The best heads: what each writes to each factor, and its attention by lag{cut}"
    return Table(title, ["heads", "head", *writes, *_lag_columns(curve)], rows)


def _shape_attention(curve: Tradeoff, shape: ShapeBudget) -> Table:
    rows = [
        [layer, head, *profile[:_SHOWN]]
        for layer, attention in enumerate(shape.attention, 1)
        for head, profile in enumerate(attention.T, 1)
    ]
    title = f"The attention by lag of the shape {shape.name} (--json has every shape and lag)"
    return Table(title, ["layer", "head", *_lag_columns(curve)], rows)


def _lag_columns(curve: Tradeoff) -> list[Column]:
    return [Column(f"lag {lag}", "z.3f") for lag in range(curve.first_lag, curve.max_lag + 1)[:_SHOWN]]
