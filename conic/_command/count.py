"""The task of --zeta and --process: count the heads, and on request estimate what fewer of them cost."""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from conic._command.depth import bounds_beside, is_certified, require_lag_1
from conic._command.printing import print_answer
from conic._cover.cover import Cover
from conic._cover.solve import solve
from conic._depth import Depth, read_layers
from conic._output.account import Account
from conic._output.cover_text import cover_account
from conic._output.depth_text import depth_account
from conic._output.tradeoff import tradeoff_account
from conic._problem.lags import Lags
from conic._problem.noise import noise_level, read_sample_size
from conic._problem.question import refuse_symbols
from conic._tradeoff.curve import tradeoff
from conic._tradeoff.result import Tradeoff
from spectral import InputError, Process
from spectral._input import read_factors, spectrum_argument
from spectral._support import figure_path, output_path, save_figure


def count_heads(args: argparse.Namespace) -> int:
    """Print H_min, write the files that were asked for, and return the exit status."""
    certificate, plot = _output_paths(args)
    sample_size = None if args.sample_size is None else read_sample_size(args.sample_size)
    spectrum = spectrum_argument(args)
    refuse_symbols(spectrum)
    options = _given_options(args, "first_lag", "max_lag", "target")
    layers = None if args.layers is None else read_layers(args.layers)
    if layers:
        options["first_lag"] = require_lag_1(args.first_lag)

    curve = None
    if args.tradeoff or args.token_attention or args.tolerance is not None:
        curve = _estimate_tradeoff(spectrum, args, sample_size)
        # A trade-off has default lags of its own, and the count beside it must be for the same ones.
        options |= {"first_lag": curve.first_lag, "max_lag": curve.max_lag}
    cover = solve(spectrum, certify=True if certificate else None, sample_size=sample_size, **options)
    cover = _with_estimate_as_asked(cover, curve, args)
    bounds = bounds_beside(cover, layers) if layers else None

    if certificate:
        (bounds or cover).save_certificate(certificate)
    if plot:
        _save_plot(cover, bounds, curve, plot)
    if args.format == "json":
        print(_as_json(cover, bounds, curve))
    else:
        print_answer(args.format, _accounts(cover, bounds, curve), curve or bounds)
    return 0


def _output_paths(args: argparse.Namespace) -> tuple[Path | None, Path | None]:
    """Return the paths of the certificate and the plot. They are checked first, so that a bad one wastes no work."""
    certificate = None if args.certificate is None else output_path(args.certificate)
    plot = None if args.plot is None else figure_path(args.plot)
    if certificate and plot and certificate.resolve() == plot.resolve():
        raise InputError(f"--certificate and --plot both name {args.plot!r}")
    return certificate, plot


def _given_options(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named flags that were given, so that the library's defaults hold for the rest."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _estimate_tradeoff(
    spectrum: list[str] | list[Process], args: argparse.Namespace, sample_size: int | None
) -> Tradeoff:
    options = _given_options(args, "first_lag", "max_lag", "target", "q", "tolerance")
    if sample_size is not None:
        options["tolerance"] = noise_level(read_factors(spectrum, args.q), sample_size)
    curve = tradeoff(spectrum, token_attention=args.token_attention, layers=args.layers, **options)
    if args.zeta:
        # The count for eigenvalues assumes informative tokens. All factors share q, so the first speaks for all.
        first_factor = read_factors(spectrum[0], args.q).factors[0]
        if first_factor.lag_curve().start.cols == 0:
            raise InputError("at q = 1/3 the tokens say nothing about the state, so no head is needed or missed")
    return curve


def _with_estimate_as_asked(cover: Cover, curve: Tradeoff | None, args: argparse.Namespace) -> Cover:
    """Return the cover, with its estimate of the heads that matter set by the flags that `solve` does not take."""
    estimate = cover._estimate
    if estimate is None:
        return cover
    if args.q is not None:
        estimate = replace(estimate, process=read_factors(spectrum_argument(args), args.q))
    if args.first_lag is not None:
        estimate = replace(estimate, lags=Lags(cover.first_lag, estimate.lags.last))
    if curve and args.tolerance is not None:
        estimate = replace(estimate, given_tolerance=curve.tolerance)
    return replace(cover, _estimate=estimate)


def _save_plot(cover: Cover, bounds: Depth | None, curve: Tradeoff | None, path: Path) -> None:
    from conic._cover.figure import cover_figure  # Loads matplotlib.
    from conic._output.depth_figure import depth_figure
    from conic._tradeoff.figure import tradeoff_figure

    if curve:
        save_figure(tradeoff_figure(curve), path)
    else:
        save_figure(depth_figure(bounds) if bounds else cover_figure(cover), path)


def _as_json(cover: Cover, bounds: Depth | None, curve: Tradeoff | None) -> str:
    answer = cover.to_json()
    if bounds:
        answer["depth"] = bounds.to_json()
    if curve:
        answer |= curve.to_json()
    return json.dumps(answer)


def _accounts(cover: Cover, bounds: Depth | None, curve: Tradeoff | None) -> list[Account]:
    """Return what was asked for, and then H_min. For a fit, the heads that matter come before any exact count."""
    asked = [tradeoff_account(curve)] if curve else []
    if bounds:
        asked.append(depth_account(bounds, is_certified(bounds)))
    one_layer = cover_account(cover, alone=not asked)
    return [one_layer, *asked] if cover._estimate else [*asked, one_layer]
