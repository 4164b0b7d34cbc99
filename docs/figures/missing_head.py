"""Draws the cost of a missing head over the plane of two eigenvalues. Run: python docs/figures/missing_head.py"""

import itertools
from fractions import Fraction
from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

import conic


def main() -> None:
    zeta = [Fraction(n, 20) for n in range(-10, 20)]
    cost, heads = np.zeros((2, len(zeta), len(zeta)))
    for i, j in itertools.combinations_with_replacement(range(len(zeta)), 2):
        curve = conic.tradeoff([zeta[i], zeta[j]], q="0.6")
        heads[i, j] = heads[j, i] = curve.h_window
        cost[i, j] = cost[j, i] = curve.budgets[max(curve.h_window - 1, 0)].excess_kl

    figure = Figure(figsize=(7.4, 6.2), layout="constrained")
    axes, grid = figure.add_subplot(), np.array(zeta, dtype=float)
    mesh = axes.pcolormesh(grid, grid, cost.clip(1e-9), norm=LogNorm(1e-8, 1e-2))
    for (i, j), count in np.ndenumerate(heads):
        colour = "white" if cost[i, j] < 1e-4 else "black"
        axes.text(grid[j], grid[i], f"{count:.0f}", ha="center", va="center", fontsize=6, color=colour)
    axes.set(xlabel=r"$\zeta_1$", ylabel=r"$\zeta_2$", aspect="equal")
    axes.set_title("What the last head gains")
    figure.colorbar(mesh, label="excess KL (nats a token)", extend="both")
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=130)


if __name__ == "__main__":
    main()
