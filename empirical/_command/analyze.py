"""The `empirical-analyze` command."""

import argparse
import hashlib
import json
import os
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from empirical._configuration.extras import require_extra
from spectral import InputError
from spectral._input import add_spectrum_arguments, print_notes, read_factors, spectrum_argument
from spectral._support import Parser, run, text_table, user_path

if TYPE_CHECKING:
    from empirical._analysis.results import Analysis

_EXAMPLES = """\
  empirical-analyze runs/my-run --heads 3
  empirical-analyze model.pt --zeta 0.7 -0.5 --token-order simplexity
  empirical-analyze bridge.safetensors --zeta 0.5 -0.5 --heads 2 --activation gelu --out analysis"""
_SHOWN_LAGS = 9


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("empirical-analyze", "Take the paper's measurements of a trained model.", _EXAMPLES)
    parser.add_argument("checkpoint", help="a run folder, a model file of one, or a TransformerLens state dict")
    add_spectrum_arguments(parser.add_mutually_exclusive_group())
    parser.add_argument("--q", help="the fidelity of the Mess3 factors of --zeta (default: 0.6)")
    parser.add_argument("--token-order", choices=("paper", "simplexity"), help="z1 + 3 z2 (default), or 3 z1 + z2")
    parser.add_argument("--heads", metavar="H", help="needed for TransformerLens 4; in a run folder, picks the model")
    parser.add_argument("--activation", metavar="NAME", help="relu (default), gelu, gelu_new or silu")
    parser.add_argument("--context", metavar="N", help="use only the first N positions, BOS included")
    parser.add_argument("--out", metavar="DIR", help="the report's folder (default: under runs/)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return run(parser, _analyze, argv)


def _analyze(args: argparse.Namespace) -> int:
    stated = args.zeta or args.process
    if args.q is not None and not stated:
        raise InputError("--q goes with --zeta")
    process = read_factors(spectrum_argument(args), args.q) if stated else None
    path = user_path(args.checkpoint)
    place = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:8]  # Many checkpoints are called model.pt.
    out = Path("runs", f"analysis-{path.resolve().stem}-{place}") if args.out is None else user_path(args.out)
    if os.path.exists(out / "run.json"):
        raise InputError(f"{str(out)!r} is a run folder with a report of its own; choose another --out")
    if os.path.exists(out / "report.html") and not os.path.exists(out / "measurements.json"):
        raise InputError(f"{str(out)!r} holds a report.html that is not ours; choose another --out")
    require_extra("empirical")
    print_notes(process)
    from empirical._analysis.pipeline import analyze, analyze_folder
    from empirical._report.writing import write_report

    options = {key: getattr(args, key) for key in ("token_order", "heads", "activation", "context")}
    analyses = (
        analyze_folder(path, process=process, **options) if os.path.isdir(path) else [analyze(path, process, **options)]
    )
    for warning in (warning for analysis in analyses for warning in analysis.warnings):
        print(f"Warning: {warning}", file=sys.stderr, flush=True)
    page = write_report(analyses, out)
    if args.json:
        records = [analysis.to_json() for analysis in analyses]
        print(json.dumps((records[0] if len(records) == 1 else {"configurations": records}) | {"report": str(page)}))
    else:
        print(*map(_text, analyses), f"The report is {page}", sep="\n\n")
    return 0


def _text(analysis: "Analysis") -> str:
    from empirical._report.model_sections import finding

    attention, rows = analysis.attention, []
    for n, (alpha, theory, skip) in enumerate(zip(attention.alpha, attention.theory, attention.skip, strict=True), 1):
        rows.append([f"factor {n}: alpha", f"{skip:.3f}", *(f"{x:.3f}" for x in alpha[:_SHOWN_LAGS])])
        rows.append(["  theory", "", *(f"{x:.3f}" for x in theory[:_SHOWN_LAGS])])
    table = text_table(["", "skip", *(f"lag {k}" for k in range(len(rows[0]) - 2))], rows, left=1)
    paragraphs = [*analysis.notes, finding(analysis).replace("\u00b2", "^2")]
    if analysis.warnings and not sys.stdout.isatty():  # In a terminal, standard error has just shown them.
        paragraphs = [f"Warning: {warning}" for warning in analysis.warnings] + paragraphs
    return "\n\n".join(
        [
            *(textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs),
            f"{table}\nAt lag 0, add skip to alpha to compare it with the theory.",
        ]
    )
