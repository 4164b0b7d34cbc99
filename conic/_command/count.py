"""The tasks of --zeta and --process: count the heads, in numbers or in symbols, and estimate what fewer cost."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conic._command.printing import print_result
from conic._cover.cover import Cover
from conic._cover.estimate import noise_level, read_sample_size
from conic._cover.solve import solve
from conic._depth.result import Depth, find_depth
from conic._depth.shapes import read_layers
from conic._depth.verdicts import Judge
from conic._problem.lags import Lags
from conic._problem.spectrum import refuse_symbols
from conic._regions.result import regions_of, require_drawable
from conic._regions.spectrum import read_symbolic
from conic._tradeoff.result import Tradeoff, tradeoff
from spectral import InputError, Process
from spectral._shared import read_factors, read_integer, spectrum_argument
from spectral._support import Document, Table, figure_path, output_path, save_figure


@dataclass(frozen=True)
class _Answer:
    """H_min, with the bounds for several layers and the trade-off curve if they were asked for."""

    cover: Cover
    bounds: Depth | None
    curve: Tradeoff | None

    def to_json(self) -> dict[str, Any]:
        depth = {"depth": self.bounds.to_json()} if self.bounds else {}
        return self.cover.to_json() | depth | (self.curve.to_json() if self.curve else {})

    def table(self) -> Table:
        asked = self.curve or self.bounds
        assert asked is not None
        return asked.table()

    def _document(self) -> Document:
        """Return what was asked for, and then H_min, unless fewer heads matter. Only one of them gives its reason."""
        asked, *others = [result._document() for result in (self.curve, self.bounds, self.cover) if result]
        brief = [replace(other, reason=[], details=[*other.reason, *other.details]) for other in others]
        if brief and self.cover._opens_with_estimate:
            return sum([asked, *brief[:-1]], start=brief[-1])
        return sum(brief, start=asked)


def count_heads(args: argparse.Namespace) -> int:
    """Print H_min, write the files that were asked for, and return the exit status."""
    certificate, plot = _output_paths(args)
    sample_size = None if args.sample_size is None else read_sample_size(args.sample_size)
    spectrum = spectrum_argument(args)
    refuse_symbols(spectrum)
    options = _given_options(args, "first_lag", "max_lag", "target")
    layers = None if args.layers is None else read_layers(args.layers)
    if layers and read_integer(options.setdefault("first_lag", 1), "first lag", 0, 1) == 0:
        raise InputError("--layers counts from lag 1, since the skip connection carries lag 0; drop --first-lag 0")

    wants_curve = args.tradeoff or args.token_attention or args.tolerance is not None
    curve = _estimate_tradeoff(spectrum, args, sample_size) if wants_curve else None
    cover = solve(spectrum, certify=True if certificate else None, sample_size=sample_size, **options)
    cover = _with_estimate_as_asked(cover, curve, args)
    bounds = find_depth(Judge(cover._count, cover._early_proof), layers) if layers else None

    if certificate:
        (bounds or cover).save_certificate(certificate)
    if plot:
        save_figure((curve or bounds or cover)._figure(), plot)
    print_result(args, _Answer(cover, bounds, curve))
    return 0


def count_in_symbols(args: argparse.Namespace) -> int:
    """Print H_min for every value of the symbols, draw it if asked, and return the exit status."""
    if args.target == "predictive":
        raise InputError("--target predictive does not go with --regions: it needs numbers in place of symbols")
    if args.tradeoff and args.plot is None:
        raise InputError("with --regions, --tradeoff adds the cost of the last head to the figure; give --plot FILE")
    _, plot = _output_paths(args)
    given = spectrum_argument(args)
    spectrum = read_symbolic(given if args.q is None else read_factors(given, args.q))
    if plot:
        require_drawable(spectrum)
    result = regions_of(spectrum, Lags.read(0 if args.first_lag is None else args.first_lag, args.max_lag))
    if plot:
        save_figure(result._figure(with_cost=args.tradeoff), plot)
    if args.format == "latex":
        print(rf"\[ {result._equation()} \]")
    else:
        print_result(args, result)
    return 0


def _output_paths(args: argparse.Namespace) -> tuple[Path | None, Path | None]:
    """Return the paths of the certificate and the plot. They are checked first, so that a bad one wastes no work."""
    certificate = None if args.certificate is None else output_path(args.certificate, "certificate")
    plot = None if args.plot is None else figure_path(args.plot)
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
    if curve and curve.h_tolerance != estimate.heads:
        estimate = replace(estimate, key="estimate.heads")
    return replace(cover, _estimate=estimate)
