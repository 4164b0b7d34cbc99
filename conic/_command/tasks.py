"""What `conic-hmin` can be asked to do, and what it prints. Each task returns the exit status."""

import argparse
import decimal
import json
import sys
from dataclasses import dataclass, replace
from typing import Any

from conic._certificate import verify
from conic._cover.cover import Cover
from conic._cover.estimate import noise_level, read_sample_size
from conic._cover.solve import solve
from conic._data.count import from_data
from conic._data.result import DataCount
from conic._depth.result import Depth, find_depth
from conic._depth.shapes import heads_between, read_layers, shape_text
from conic._depth.verdicts import Judge
from conic._paper import paper_tables, written_as
from conic._problem.lags import Lags
from conic._problem.spectrum import refuse_symbols
from conic._regions.result import Regions, regions_of, require_drawable
from conic._regions.spectrum import read_symbolic
from conic._tradeoff.result import Tradeoff, tradeoff
from conic._verify import Verification
from spectral import InputError, Process
from spectral._shared import read_factors, read_integer, spectrum_argument
from spectral._support import TABLE_FORMATS, Document, Table, blocks_text, counted, save_figure

_MAX_DECIMAL_DIGITS = 30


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
    sample_size = None if args.sample_size is None else read_sample_size(args.sample_size)
    spectrum = spectrum_argument(args)
    refuse_symbols(spectrum)
    options = _given_options(args, "first_lag", "max_lag", "target")
    layers = None if args.layers is None else read_layers(args.layers)
    if layers and read_integer(options.setdefault("first_lag", 1), "first lag", 0, 1) == 0:
        raise InputError("--layers counts from lag 1, since the skip connection carries lag 0; drop --first-lag 0")

    wants_curve = args.tradeoff or args.token_attention or args.tolerance is not None
    curve = _estimate_tradeoff(spectrum, args, sample_size) if wants_curve else None
    cover = solve(spectrum, certify=True if args.certificate else None, sample_size=sample_size, **options)
    cover = _with_estimate_as_asked(cover, curve, args)
    bounds = find_depth(Judge(cover._count, cover._early_proof), layers) if layers else None

    if args.certificate:
        (bounds or cover).save_certificate(args.certificate)
    if args.plot:
        save_figure((curve or bounds or cover)._figure(), args.plot)
    print_result(args, _Answer(cover, bounds, curve))
    return 0


def count_in_symbols(args: argparse.Namespace) -> int:
    if args.target == "predictive":
        raise InputError("--target predictive does not go with --regions: it needs numbers in place of symbols")
    if args.tradeoff and args.plot is None:
        raise InputError("with --regions, --tradeoff adds the cost of the last head to the figure; give --plot FILE")
    given = spectrum_argument(args)
    spectrum = read_symbolic(given if args.q is None else read_factors(given, args.q))
    if args.plot:
        require_drawable(spectrum)
    result = regions_of(spectrum, Lags.read(0 if args.first_lag is None else args.first_lag, args.max_lag))
    if args.plot:
        save_figure(result._figure(with_cost=args.tradeoff), args.plot)
    if args.format == "latex":
        print(rf"\[ {result._equation()} \]")
    else:
        print_result(args, result)
    return 0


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
    # The count for eigenvalues assumes informative tokens. All factors share q, so the first speaks for all.
    if args.zeta and read_factors(spectrum[0], args.q).lag_curve().start.cols == 0:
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


def count_from_data(args: argparse.Namespace) -> int:
    count = from_data(args.data, **_given_options(args, "max_lag", "tolerance"))
    if args.plot:
        save_figure(count._figure(), args.plot)
    print_result(args, count)
    return 0


def print_tables(args: argparse.Namespace) -> int:
    print(written_as(paper_tables(), args.format, args.explain))
    return 0


def print_result(args: argparse.Namespace, result: _Answer | Regions | DataCount) -> None:
    """Print the result as --format and --explain ask. Beside a table alone, its doubts go to standard error."""
    if args.format == "json":
        print(json.dumps(result.to_json()))
        return
    document = result._document()
    if args.format == "text":
        more = "Add --explain for the details." if document.details and not args.explain else ""
        print(blocks_text([*document.blocks(args.explain), more]))
        return
    print(TABLE_FORMATS[args.format](result.table()))
    if doubts := blocks_text(document.doubts):
        print(doubts, file=sys.stderr)


def verify_certificate(args: argparse.Namespace) -> int:
    """Print which bounds the certificate proves. Return the exit status: 0 if it proves both, and else 1."""
    result = verify(args.verify)
    print(json.dumps(result.to_json()) if args.json else verification_text(result))
    return 0 if result else 1


def verification_text(result: Verification) -> str:
    """Return the verdict on the claim, a line for each bound, and then the matrices that the claim is about."""
    lines = [result._verdict]
    also = ""
    if bounds := result.depth:
        layers = counted(bounds["layers"], "layer")
        in_all = heads_between(bounds["at_least"], bounds["at_most"])
        each = heads_between(bounds["per_layer_at_least"], bounds["per_layer_at_most"])
        lines.append(f"  It also claims, for {layers}:")
        lines.append(f"    {in_all} in all. Layers of {shape_text(bounds['heads_by_layer'])} heads are enough.")
        lines.append(f"    {each} in each, if all have as many.")
        also = f" So do both for {layers}."
    lines += [f"  Failed {failure}." for failure in result.failures]
    if result.failures:
        lines.append("  A bound that fails is not proved by this file. It may still be true.")
    if result.lower:
        lines.append(f"  The lower bound holds: one layer needs at least {counted(result.h_min, 'head')}.{also}")
    if result.upper:
        lines.append(f"  The upper bound holds: one layer can do with {counted(result.h_min, 'head')}.{also}")
    return "\n".join(lines + _subject_lines(result.claim))


def _subject_lines(claim: dict[str, Any]) -> list[str]:
    """Return the claim's processes or curve in full. Eigenvalues need no lines, since the verdict lists them."""
    lines = []
    processes = claim.get("processes", [])
    for index, process in enumerate(processes, start=1):
        stated = process if isinstance(process, dict) else {"matrices": process}
        name = "The process" if len(processes) == 1 else f"Independent factor {index}"
        if "normaliser" in stated:
            lines += ["", f"{name}, exactly. It is generalised, and that no word is negative is not verified."]
        else:
            entry = "the probability of the token and a move from state i to j"
            lines += ["", f"{name}, exactly. Row i, column j: {entry}."]
        tables = {f"Token {token}": matrix for token, matrix in enumerate(stated["matrices"])}
        tables |= {key.capitalize(): [stated[key]] for key in ("stationary", "normaliser") if key in stated}
        lines += _matrix_lines(tables)
    if "curve" in claim:
        lines += ["", "The curve, exactly. Its point at lag k is p_0 C^k."]
        lines += _matrix_lines({"p_0": [claim["curve"]["start"]], "C": claim["curve"]["step"]})
    return lines


def _matrix_lines(matrices: dict[str, list[list[str]]]) -> list[str]:
    """Return each matrix under its title, with the columns of all of them aligned."""
    rows = [row for matrix in matrices.values() for row in matrix]
    shown = _readable({text for row in rows for text in row})
    widths = [max(len(shown[text]) for text in column) for column in zip(*rows, strict=True)]
    lines = []
    for title, matrix in matrices.items():
        lines.append(f"  {title}")
        for row in matrix:
            cells = [shown[text].ljust(width) for text, width in zip(row, widths, strict=True)]
            lines.append(f"    {'  '.join(cells)}".rstrip())
    return lines


def _readable(fractions: set[str]) -> dict[str, str]:
    """Return how to show each fraction: as a decimal if all are short decimals, and else as it is. None is rounded."""
    context = decimal.Context(prec=_MAX_DECIMAL_DIGITS, traps=[decimal.Inexact])
    decimals = {}
    for text in fractions:
        numerator, _, denominator = text.partition("/")
        try:
            decimals[text] = f"{context.divide(decimal.Decimal(numerator), decimal.Decimal(denominator or 1)):g}"
        except decimal.Inexact:
            return {text: text for text in fractions}
    return decimals
