"""The task of --regions: the count as a formula in symbols, and its phase diagram."""

import argparse
import json

from conic._problem.lags import PAPER_WINDOW, Lags
from conic._regions.result import Regions, regions_of, require_drawable
from conic._regions.subject import read_subject
from spectral import InputError
from spectral._input import read_factors, spectrum_argument
from spectral._support import TABLE_FORMATS, figure_path, save_figure


def count_in_symbols(args: argparse.Namespace) -> int:
    """Print H_min for every value of the symbols, draw it if asked, and return the exit status."""
    if args.target == "predictive":
        raise InputError("--target predictive does not go with --regions: it needs numbers in place of symbols")
    if args.tradeoff and args.plot is None:
        raise InputError("with --regions, --tradeoff adds the cost of the last head to the figure; give --plot FILE")
    plot = None if args.plot is None else figure_path(args.plot)
    spectrum = spectrum_argument(args)
    subject = read_subject(spectrum if args.q is None else read_factors(spectrum, args.q))
    if plot:
        require_drawable(subject)
    result = regions_of(subject, _lags(args))
    if plot:
        from conic._regions.figure import regions_figure  # Loads matplotlib.

        save_figure(regions_figure(result, with_cost=args.tradeoff), plot)
    print(_written(result, args.format))
    return 0


def _lags(args: argparse.Namespace) -> Lags:
    """Return the lags asked for. A trade-off has default lags of its own, and the count must be for the same ones."""
    default = PAPER_WINDOW if args.tradeoff else Lags(0, None)
    first = default.first if args.first_lag is None else args.first_lag
    return Lags.read(first, default.last if args.max_lag is None else args.max_lag)


def _written(result: Regions, form: str) -> str:
    if form == "text":
        return result._text()
    if form == "json":
        return json.dumps(result.to_json())
    if form == "latex":
        return rf"\[ {result._equation()} \]"
    return TABLE_FORMATS[form](result.table())
