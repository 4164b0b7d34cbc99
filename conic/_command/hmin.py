"""The `conic-hmin` command: its flags, which of them go together, and the task that each one starts.

A new flag needs a line in `_parser`, and one in `_GOES_WITH` unless every task takes it. A new task is a function,
and a line in `_TASKS`.
"""

import argparse
import os
from collections.abc import Callable, Sequence

from conic._command.tasks import count_from_data, count_heads, count_in_symbols, print_tables, verify_certificate
from spectral import InputError
from spectral._shared import add_counts_argument, add_data_arguments, add_spectrum_arguments, data_argument
from spectral._support import TABLE_FORMATS, Parser, figure_path, output_path, run, user_path

_DESCRIPTION = """\
How many attention heads does a process need? With a proof.

A token k steps back (at lag k) bears on the hidden state with a weight such as
0.7^k, where 0.7 is an eigenvalue of the process. H_min is the fewest heads of
one layer that supply all those weights, although attention cannot be negative.
Losses are cross-entropies, in nats a token."""

_EXAMPLES = """\
  conic-hmin --zeta 0.7 -0.5
  conic-hmin --zeta 0.3 -1/2 --first-lag 1 --max-lag 8 --certificate proof.json --plot cone.png
  conic-hmin --verify proof.json
  conic-hmin --process "noisy_cycle(n=3)" my_process.json --target predictive
  conic-hmin --process fitted.npz --sample-size 30000
  conic-hmin --zeta 0.7 0.6 --tradeoff --tolerance 1e-5
  conic-hmin --zeta 0.7 0.6 --tradeoff --format csv > curve.csv
  conic-hmin --data tokens.txt --plot gains.png
  conic-hmin --zeta 0.9 0.45 -0.5 --layers 2
  conic-hmin --zeta a b --regions --plot phases.png
  conic-hmin --table --format latex

exit status: 0 for an answer, 1 for a certificate that fails, 2 for bad input"""


_TASKS: dict[str, Callable[[argparse.Namespace], int]] = {
    "--regions": count_in_symbols,
    "--zeta": count_heads,
    "--process": count_heads,
    "--data": count_from_data,
    "--table": print_tables,
    "--verify": verify_certificate,
}
"""The first of these flags that was given picks the task, which returns the exit status."""

_SPECTRUM = ("--zeta", "--process")
_GOES_WITH: dict[str, tuple[str, ...]] = {
    "--format": ("--table", "--tradeoff", "--tolerance", "--token-attention", "--layers", "--data", "--regions"),
    "--regions": _SPECTRUM,
    "--first-lag": _SPECTRUM,
    "--max-lag": (*_SPECTRUM, "--data"),
    "--target": _SPECTRUM,
    "--layers": _SPECTRUM,
    "--certificate": _SPECTRUM,
    "--plot": (*_SPECTRUM, "--data"),
    "--tradeoff": _SPECTRUM,
    "--token-attention": _SPECTRUM,
    "--tolerance": (*_SPECTRUM, "--data"),
    "--counts": ("--process",),
    "--generalised": ("--process",),
    "--sample-size": _SPECTRUM,
    "--q": ("--tradeoff", "--tolerance", "--token-attention", "--sample-size", "--regions"),
}
"""Each flag on the left needs at least one of those on its right."""

_CLASHES = {
    ("--sample-size", "--tolerance"): "each sets the loss that counts as negligible",
    ("--sample-size", "--data"): "the file says how many tokens there are",
    ("--q", "--process"): "q goes with --zeta, and a process carries its own",
    ("--q", "--data"): "q goes with --zeta",
    **{
        (flag, "--regions"): "it needs numbers in place of symbols"
        for flag in ("--layers", "--certificate", "--token-attention", "--tolerance", "--sample-size")
    },
}
"""Flags that exclude each other, and why."""

_HINTS = {"--format": "; use --json here", "--q": "; H_min does not depend on it, unless q = 1/3"}
"""What to add when a flag is refused."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run `conic-hmin` on these arguments, or on the command line's, and return the exit status."""
    return run(_parser(), _dispatch, argv)


def _parser() -> Parser:
    parser = Parser("conic-hmin", _DESCRIPTION, _EXAMPLES)

    task = parser.add_argument_group("what to work on (give one)").add_mutually_exclusive_group(required=True)
    add_spectrum_arguments(task)
    task.add_argument("--verify", metavar="FILE", help="check a certificate in exact arithmetic")
    task.add_argument("--table", action="store_true", help="compute Tables 1 and 3 of the paper")

    reading = parser.add_argument_group("how to read it")
    add_counts_argument(reading)
    add_data_arguments(task, reading)
    reading.add_argument("--q", help="for a loss with --zeta: how often a token names its state (default: 0.6)")

    count = parser.add_argument_group("what to count")
    count.add_argument("--first-lag", metavar="0|1", help="1 leaves lag 0 to the skip connection (default: 0)")
    count.add_argument("--max-lag", metavar="K", help="the last lag (default: none; 8 for a loss and --data)")
    count.add_argument(
        "--target",
        choices=("belief", "predictive"),
        help="track the whole hidden state (default), or only what changes a prediction",
    )
    count.add_argument("--layers", metavar="L", help="count the heads of L layers, from lag 1 (L up to 128)")
    count.add_argument("--regions", action="store_true", help="give a formula in symbols, such as a or 1-a")

    loss = parser.add_argument_group("what fewer heads cost")
    loss.add_argument("--tradeoff", action="store_true", help="estimate the loss of each head count, on lags 1..8")
    loss.add_argument("--token-attention", action="store_true", help="also for attention that depends on the tokens")
    loss.add_argument(
        "--tolerance",
        metavar="NATS",
        help="find the fewest heads that lose less than NATS (default: 1e-7); for --data, the least gain (1e-5)",
    )
    loss.add_argument("--sample-size", metavar="N", help="for a fit to N tokens: the heads that beat its noise")

    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print one JSON object")
    output.add_argument("--certificate", metavar="FILE", help="write a proof for --verify (processes: up to 16 modes)")
    output.add_argument("--plot", metavar="FILE", help="draw the answer (.png, .pdf or .svg)")
    output.add_argument(
        "--format",
        choices=[*TABLE_FORMATS, "json"],
        help="print only the table of --tradeoff, --layers, --data, --regions or --table, in this format",
    )
    parser.add_explain()
    return parser


def _dispatch(args: argparse.Namespace) -> int:
    _check_combination(args)
    _check_files(args)
    args.data = data_argument(args)
    if args.json and args.format not in (None, "json"):
        raise InputError(f"--json contradicts --format {args.format}")
    args.format = args.format or ("json" if args.json else "text")
    flag = next(flag for flag in _TASKS if _is_given(args, flag))
    return _TASKS[flag](args)


def _check_combination(args: argparse.Namespace) -> None:
    """Refuse a flag that the task would ignore."""
    for (one, other), reason in _CLASHES.items():
        if _is_given(args, one) and _is_given(args, other):
            raise InputError(f"{one} does not go with {other}: {reason}")
    for flag, companions in _GOES_WITH.items():
        if _is_given(args, flag) and not any(_is_given(args, companion) for companion in companions):
            raise InputError(f"{flag} goes with {' or '.join(companions)}{_HINTS.get(flag, '')}")


def _check_files(args: argparse.Namespace) -> None:
    """Make the outputs paths, before any work. None may be an input or the other output, under any of its names."""
    named = [*(args.process or ()), args.data]
    taken = {os.path.realpath(user_path(name)) for name in named if name}
    for output in filter(None, (args.certificate, args.plot)):
        if (path := os.path.realpath(user_path(output))) in taken:
            raise InputError(f"{output!r} is named twice, and writing it would replace an input or the other output")
        taken.add(path)
    args.certificate = None if args.certificate is None else output_path(args.certificate, "certificate")
    args.plot = None if args.plot is None else figure_path(args.plot)


def _is_given(args: argparse.Namespace, flag: str) -> bool:
    value = getattr(args, flag.removeprefix("--").replace("-", "_"))
    return value is not None and value is not False
