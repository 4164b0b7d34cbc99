"""The `conic-hmin` command."""

import argparse
import json
from collections.abc import Sequence

from conic._certificate.checking import verify
from conic._cover.solve import solve
from conic._output.cover_text import cover_json, cover_text, verification_json, verification_text
from conic._output.tradeoff import tradeoff_figure, tradeoff_json, tradeoff_text
from conic._paper.formats import FORMATS
from conic._paper.tables import paper_tables
from conic._tradeoff.curve import tradeoff
from spectral import InputError
from spectral._input import add_spectrum_arguments, read_factors, spectrum_argument
from spectral._process import Target
from spectral._support import Parser, figure_path, output_path, run, save_figure

_EXAMPLES = """\
  conic-hmin --zeta 0.7 -0.5
  conic-hmin --zeta 0.3 -1/2 --first-lag 1 --max-lag 8 --certificate proof.json --plot cone.png
  conic-hmin --verify proof.json
  conic-hmin --process "noisy_cycle(n=3)" my_process.json --target predictive
  conic-hmin --zeta 0.7 0.6 --tradeoff --tolerance 1e-5
  conic-hmin --table --format latex

exit status: 0 for an answer, 1 for a certificate that fails, 2 for bad input"""


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("conic-hmin", "How many attention heads does a spectrum need? With a proof.", _EXAMPLES)
    task = parser.add_mutually_exclusive_group(required=True)
    add_spectrum_arguments(task)
    task.add_argument("--table", action="store_true", help="compute Tables 1 and 3 of the paper")
    task.add_argument("--verify", metavar="FILE", help="check a certificate in exact arithmetic")
    parser.add_argument("--first-lag", metavar="0|1", help="1 leaves lag 0 to the skip connection (default: 0)")
    parser.add_argument("--max-lag", metavar="K", help="the last lag (default: all lags)")
    parser.add_argument("--target", choices=("belief", "predictive"), help="predictive drops what no future word sees")
    parser.add_argument("--tradeoff", action="store_true", help="estimate what fewer heads cost (on lags 1..8)")
    parser.add_argument("--token-attention", action="store_true", help="with it, for heads that also read tokens")
    parser.add_argument("--tolerance", metavar="NATS", help="with it, the fewest heads whose excess KL is below NATS")
    parser.add_argument("--q", help="for a trade-off, the fidelity of the Mess3 factors of --zeta (default: 0.6)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--certificate", metavar="FILE", help="write the proof of both bounds")
    parser.add_argument("--plot", metavar="FILE", help="draw the cone, or the trade-off (.png, .pdf or .svg)")
    parser.add_argument("--format", choices=FORMATS, help="the format of --table (default: text)")
    return run(parser, _dispatch, argv)


def _dispatch(args: argparse.Namespace) -> int:
    if args.format and not args.table:
        raise InputError("--format goes with --table; use --json here")
    if not args.table and args.verify is None:
        return _solve(args)
    for flag in (
        "first_lag",
        "max_lag",
        "target",
        "certificate",
        "plot",
        "tradeoff",
        "token_attention",
        "tolerance",
        "q",
    ):
        if getattr(args, flag) not in (None, False):
            raise InputError(f"--{flag.replace('_', '-')} goes with --zeta or --process")
    return _table(args) if args.table else _verify(args)


def _solve(args: argparse.Namespace) -> int:
    certificate = None if args.certificate is None else output_path(args.certificate)
    plot = None if args.plot is None else figure_path(args.plot)
    if certificate and plot and certificate.resolve() == plot.resolve():
        raise InputError(f"--certificate and --plot both name {args.plot!r}")
    spectrum, curve = spectrum_argument(args), None
    target: Target = args.target or "belief"
    lags = {key: getattr(args, key) for key in ("first_lag", "max_lag") if getattr(args, key) is not None}
    if args.tradeoff or args.token_attention or args.tolerance is not None:
        tolerance = {} if args.tolerance is None else {"tolerance": args.tolerance}
        curve = tradeoff(spectrum, q=args.q, token_attention=args.token_attention, target=target, **lags, **tolerance)
        lags = {"first_lag": curve.first_lag, "max_lag": curve.max_lag}
        if args.zeta and not read_factors(spectrum[0], args.q).factors[0].lag_curve().start.cols:
            raise InputError("at q = 1/3 the tokens say nothing about the state, so no head is needed or missed")
    elif args.q is not None:
        raise InputError("--q goes with --tradeoff or --tolerance: H_min does not depend on it, unless q = 1/3")
    cover = solve(spectrum, **lags, target=target, certify=True if certificate else None)
    if certificate:
        cover.save_certificate(certificate)
    if plot and curve:
        save_figure(tradeoff_figure(curve), plot)
    elif plot:
        from conic._output.cover_figure import cover_figure

        save_figure(cover_figure(cover), plot)
    if args.json:
        print(json.dumps(cover_json(cover) | (tradeoff_json(curve) if curve else {})))
    else:
        print(cover_text(cover, heads=not curve), *([tradeoff_text(curve)] if curve else []), sep="\n\n")
    return 0


def _table(args: argparse.Namespace) -> int:
    if args.json and args.format not in (None, "json"):
        raise InputError(f"--json contradicts --format {args.format}")
    print(FORMATS["json" if args.json else args.format or "text"](paper_tables()))
    return 0


def _verify(args: argparse.Namespace) -> int:
    result = verify(args.verify)
    print(json.dumps(verification_json(result)) if args.json else verification_text(result))
    return 0 if result else 1
