"""The `spectral-derive` command."""

import argparse
import json
import sys
from collections.abc import Sequence

import sympy as sp

from spectral._derive.output import document, to_json
from spectral._derive.steps import derive
from spectral._figures.beliefs import belief_figure
from spectral._input.process_names import read_process
from spectral._input.spectrum import add_counts_argument, read_processes
from spectral._numbers.reading import read_integer, split_integers
from spectral._process.factored import FactoredProcess
from spectral._process.process import Process, with_values
from spectral._support import Parser, blocks_latex, blocks_text, figure_path, progress, run, save_figure
from spectral._support.errors import InputError

_DEFAULT_PLOT = "mess3(zeta=0.7, q=0.6)"
_MAX_WORD = 12
_EXAMPLES = """\
  spectral-derive
  spectral-derive --explain
  spectral-derive --format latex > mess3.tex
  spectral-derive --process tom_quantum "mixture([coin(p), coin(q)], [w, 1-w])"
  spectral-derive --process "mess3(p=0.1, q=0.6)" "mess3(zeta=-0.5)" --plot beliefs.png"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run `spectral-derive` on these arguments, or on the command line's, and return the exit status."""
    parser = Parser("spectral-derive", "Derive a process's projectors and belief updates exactly.", _EXAMPLES)
    parser.add_argument(
        "--process",
        nargs="+",
        action="extend",
        metavar="P",
        help='independent factors such as "rrxor(p1=a, p2=0.5)", or files (default: Mess3 in p and q)',
    )
    add_counts_argument(parser)
    parser.add_argument(
        "--format", choices=("text", "latex", "json"), default="text", help="latex and json hold every step"
    )
    parser.add_explain()
    parser.add_argument("--word", nargs="+", metavar="X", help="up to 12 (joint) tokens, whose beliefs are shown")
    parser.add_argument(
        "--normalise",
        choices=("bayes", "rows"),
        default="bayes",
        help="how a token's matrix is conditioned: by its probability (default), or row by row",
    )
    parser.add_argument(
        "--plot", metavar="FILE", help=f"draw both belief geometries (without --process: {_DEFAULT_PLOT})"
    )
    return run(parser, _derive, argv)


def _derive(args: argparse.Namespace) -> int:
    plot = None if args.plot is None else figure_path(args.plot)
    typed = read_processes(args.process or ["mess3"], args.counts, args.generalised)
    process = FactoredProcess(map(_with_real_symbols, typed))
    word = None if args.word is None else _read_word(args.word, process.token_count)
    with progress("Deriving"):
        derivation = derive(process, word, args.normalise)
        if args.format == "json":
            output = json.dumps(to_json(derivation), indent=1)
        elif args.format == "latex":
            output = blocks_latex(document(derivation, explain=True).blocks())
        else:
            output = blocks_text(document(derivation, args.explain).blocks())
    if plot:
        factors = process.factors if args.process else [read_process(_DEFAULT_PLOT)]
        save_figure(belief_figure([(f.name, f.numeric(normalise=args.normalise)) for f in factors]), plot)
        print(f"Drew {', '.join(factor.name for factor in factors)} in {plot}", file=sys.stderr)
    print(output)
    return 0


def _with_real_symbols(process: Process) -> Process:
    """Return the process with its symbols known to be real, so that a root is I*(a - 1) and not sqrt(-(a - 1)**2)."""
    real = {symbol: sp.Symbol(symbol.name, real=True) for symbol in process.free_symbols if symbol.is_real is None}
    return with_values(process, real, [], name=process.name)


def _read_word(texts: list[str], token_count: int) -> list[int]:
    items = split_integers(texts)
    if len(items) > _MAX_WORD:
        raise InputError(f"a word of {len(items)} tokens is past the limit of {_MAX_WORD} for --word")
    return [read_integer(item, "token", 0, token_count - 1) for item in items]
