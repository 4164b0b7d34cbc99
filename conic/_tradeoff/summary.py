"""A trade-off in a sentence or two, and in tables."""

from typing import TYPE_CHECKING

from spectral._support import Cell, Column, Table, counted

if TYPE_CHECKING:
    from conic._tradeoff.result import Tradeoff

_HEADS = Column("heads")
_LOSSES = (Column("excess KL", ".3e", "excess_kl"), Column("lower bound", ".3e", "lower_bound"))
_VERDICTS = {True: "yes", False: "no", None: "unknown"}


def tradeoff_answer(curve: "Tradeoff") -> str:
    """Return the fewest heads that come within the tolerance, and what one fewer loses."""
    heads = curve.h_tolerance
    losing = f"to lose less than {curve.tolerance:g} nats a token"
    about = f"for {curve.process} on lags {curve.first_lag}..{curve.max_lag}"
    if smallest := curve.shape_tolerance:
        layers = "1 layer needs" if curve.layers == 1 else f"Up to {curve.layers} layers need"
        shape = f", as {smallest.name} layer by layer," if len(smallest.heads_by_layer) > 1 else ""
        one_layer = f" One layer needs {heads}." if curve.layers != 1 else ""
        return f"{layers} an estimated {counted(smallest.heads, 'head')}{shape} {losing} {about}.{one_layer}"

    answer = f"One layer needs an estimated {counted(heads, 'head')} {losing} {about}."
    if not heads:
        return answer
    excess = curve.budgets[heads - 1].excess_kl
    if curve.token_excess_kl:
        excess = min(excess, curve.token_excess_kl[heads - 1])
    return f"{answer} With {heads - 1} it loses {excess:.2g}."


def budget_table(curve: "Tradeoff") -> Table:
    """Return a row for each number of heads in one layer."""
    columns = [_HEADS, *_LOSSES]
    rows: list[list[Cell]] = [[budget.heads, budget.excess_kl, budget.lower_bound] for budget in curve.budgets]
    if curve.token_excess_kl:
        columns.append(Column("with tokens", ".3e", "token_excess_kl"))
        rows = [[*row, excess] for row, excess in zip(rows, curve.token_excess_kl, strict=True)]
    return Table(_title("each number of heads in one layer", curve), columns, rows)


def shape_table(curve: "Tradeoff") -> Table:
    """Return a row for each shape."""
    columns = [
        Column("shape"),
        _HEADS,
        Column("virtual heads", key="virtual_heads"),
        *_LOSSES,
        Column("below tolerance", key="below_tolerance"),
        Column("writes Eq. 3", key="suffices"),
    ]
    rows: list[list[Cell]] = [
        [
            shape.name,
            shape.heads,
            shape.virtual_heads,
            shape.excess_kl,
            shape.lower_bound,
            shape.excess_kl < curve.tolerance,
            _VERDICTS[shape.suffices],
        ]
        for shape in curve.shapes
    ]
    return Table(_title("each shape (the heads of each layer)", curve), columns, rows, left=1)


def _title(what: str, curve: "Tradeoff") -> str:
    return (
        f"The estimated loss of {what}, in nats a token above the best linear predictor, for {curve.process} on lags "
        f"{curve.first_lag}..{curve.max_lag}"
    )
