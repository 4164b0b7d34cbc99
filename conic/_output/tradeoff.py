"""A trade-off curve as text, as JSON and as a figure."""

import textwrap
from typing import TYPE_CHECKING, Any

from conic._tradeoff.curve import Tradeoff
from spectral._support import text_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = 8


def assumptions(curve: Tradeoff) -> str:
    if curve.token_excess_kl:
        return (
            "These are estimates for a model without an MLP. With tokens, the KL is that of a reduced model of softmax "
            "attention, fitted from one start on sampled sequences, so it is noisy. It can beat the best linear "
            "predictor, which makes its excess negative while further heads still help. The other "
            "figures assume attention that depends on lag alone, a linear prediction and a quadratic KL."
        )
    lag_0 = ", lag 0 is free through the skip connection" * curve.first_lag
    return (
        f"This is an estimate. It assumes that attention depends on lag alone{lag_0}, the prediction is linear in the "
        f"tokens, and the KL is quadratic in the error, averaged over contexts of 0 to {curve.max_lag + 1} tokens. "
        "The lower bound is proved under the same assumptions. An MLP, or attention that reads tokens, can do better."
    )


def tradeoff_json(curve: Tradeoff) -> dict[str, Any]:
    rows: list[dict[str, Any]] = [
        {"heads": b.heads, "excess_kl": b.excess_kl, "lower_bound": b.lower_bound}
        | {"rays": b.rays.tolist(), "attention": b.attention.tolist(), "writes": [w.tolist() for w in b.writes]}
        for b in curve.budgets
    ]
    if curve.token_excess_kl:
        pairs = zip(rows, curve.token_excess_kl, strict=True)
        rows = [{"heads": row["heads"], "excess_kl": excess, "lag_only": row} for row, excess in pairs]
    summary = {"tolerance": curve.tolerance, "h_tolerance": curve.h_tolerance, "assumptions": assumptions(curve)}
    return {"tradeoff": rows, "tradeoff_process": curve.process, "tradeoff_notes": curve.notes} | summary


def tradeoff_text(curve: Tradeoff) -> str:
    rows = [[str(b.heads), f"{b.excess_kl:.3e}", f"{b.lower_bound:.3e}"] for b in curve.budgets]
    titles = ["heads", "excess KL", "lower bound"]
    if curve.token_excess_kl:
        titles.append("with tokens")
        rows = [[*row, f"{excess:.3e}"] for row, excess in zip(rows, curve.token_excess_kl, strict=True)]
    blocks = [
        f"For {curve.process}\nWhat fewer heads cost, in nats a token above the best linear predictor's KL\n"
        + text_table(titles, rows),
        f"The fewest heads with an excess below {curve.tolerance:g}: {curve.h_tolerance}",
    ]
    if used := curve.budgets[1:]:
        factors, lags = range(min(_SHOWN, used[0].rays.shape[1])), range(curve.first_lag, curve.max_lag + 1)[:_SHOWN]
        header = ["heads", "head", *(f"factor {n + 1}" for n in factors), *(f"lag {k}" for k in lags)]
        heads = [
            [str(b.heads), str(h + 1), *(f"{x:z.3f}" for x in (*b.rays[h, :_SHOWN], *b.attention[:_SHOWN, h]))]
            for b in used
            for h in range(b.heads)
        ]
        cut = " (--json has every factor and lag)" * (max(used[0].rays.shape[1], len(used[0].attention)) > _SHOWN)
        blocks.append(f"The best rays and lag profiles at each budget{cut}\n{text_table(header, heads)}")
    closing = [*(f"Note: {note}" for note in curve.notes), assumptions(curve)]
    return "\n\n".join([*blocks, *(textwrap.fill(text, 100) for text in closing)])


def tradeoff_figure(curve: Tradeoff) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4.6), layout="constrained")
    axes, heads = figure.add_subplot(), [budget.heads for budget in curve.budgets]
    axes.plot(heads, [b.excess_kl for b in curve.budgets], "o-", label="best found", clip_on=False)
    axes.plot(heads, [b.lower_bound for b in curve.budgets], "v:", color="0.4", label="lower bound", clip_on=False)
    if curve.token_excess_kl:
        axes.plot(heads, curve.token_excess_kl, "s-", color="C1", label="attention that reads tokens", clip_on=False)
    axes.axhline(curve.tolerance, color="C3", linestyle="--", linewidth=1, label="tolerance")
    axes.axvline(curve.h_min, color="C2", linestyle="--", linewidth=1, label=r"$H_{\min}$")
    axes.set_yscale("symlog", linthresh=min(curve.tolerance, 1e-7))
    axes.set(xlabel="heads", ylabel="KL above the best linear predictor (nats)", xticks=heads)
    axes.set_ylim(3 * min([0, *(curve.token_excess_kl or [])]), 3 * max(curve.budgets[0].excess_kl, curve.tolerance))
    axes.set_title(textwrap.fill(curve.process, 64), fontsize=10, parse_math=False)
    axes.legend(fontsize=8)
    return figure
