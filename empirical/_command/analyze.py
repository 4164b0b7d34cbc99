"""The `empirical-analyze` command."""

import argparse
import hashlib
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from empirical._configuration.cores import add_threads_argument, read_threads, using_cores
from empirical._configuration.extras import require_extra
from spectral import InputError
from spectral._input import add_counts_argument, add_spectrum_arguments, print_notes, read_factors, spectrum_argument
from spectral._startup import end_startup
from spectral._support import Parser, blocks_text, run, user_path

_EXAMPLES = """\
  empirical-analyze model.pt --process "mess3(0.05, 0.85)"
  empirical-analyze checkpoints/ --zeta 0.7 -0.5 --token-order simplexity --config config.json --out analysis
  empirical-analyze hf:distilbert/distilgpt2 --process "mess3(0.5, 0.85)"
  empirical-analyze runs/my-run --heads 3"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = Parser("empirical-analyze", "Measure how a transformer predicts a process, and write a report.", _EXAMPLES)
    parser.add_argument(
        "checkpoint",
        metavar="MODEL",
        help="a TransformerLens state dict, a folder of them, a run folder or a model file of one, "
        "the folder of a Hugging Face model, or hf:NAME",
    )
    add_spectrum_arguments(parser.add_mutually_exclusive_group())
    add_counts_argument(parser)
    parser.add_argument("--q", help="the fidelity of the Mess3 factors of --zeta (default: 0.6)")
    parser.add_argument("--token-order", choices=("paper", "simplexity"), help="z1 + 3 z2 (default), or 3 z1 + z2")
    parser.add_argument("--bos", metavar="ID|none", default="auto", help="the id of BOS (default: inferred)")
    parser.add_argument(
        "--alphabet",
        nargs="+",
        metavar="TEXT",
        help='how a pretrained model spells the tokens (default: " A" " B" ...); ids if it has no tokenizer',
    )
    parser.add_argument("--config", metavar="FILE", help="the TransformerLens config (default: inside or beside MODEL)")
    parser.add_argument("--heads", metavar="H", help="for TransformerLens 4 with no config; in a run, picks the model")
    parser.add_argument("--activation", metavar="NAME", help="relu (default), gelu, gelu_new or silu")
    parser.add_argument("--context", metavar="N", help="use only N positions, BOS included")
    parser.add_argument("--sequences", metavar="N", help="how many to measure on (default: 4,096; pretrained: 16)")
    add_threads_argument(parser)
    parser.add_argument("--out", metavar="DIR", help="the report's folder (default: under runs/)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return run(parser, _analyze, argv)


def _analyze(args: argparse.Namespace) -> int:
    stated = args.zeta or args.process
    if args.q is not None and not stated:
        raise InputError("--q goes with --zeta")
    if args.checkpoint.startswith("hf:") and not stated:
        raise InputError("give the process to measure the model on, with --zeta or --process")
    process = read_factors(spectrum_argument(args), args.q) if stated else None
    path = user_path(args.checkpoint)
    out = _report_folder(path, args.out)
    threads = read_threads(args.threads)
    require_extra("empirical")
    print_notes(process)
    from empirical._analysis.findings import full_display
    from empirical._analysis.measuring import Request
    from empirical._analysis.pipeline import analyze_all
    from empirical._checkpoints.opened import Overrides
    from empirical._report.writing import write_report

    end_startup()  # Again, for what has just been loaded.
    request = Request(process, args.token_order, args.bos, args.alphabet, args.context, args.sequences)
    with using_cores(threads):
        analyses = analyze_all(args.checkpoint, Overrides.read(args.heads, args.activation, args.config), request)
        if args.json or not sys.stdout.isatty():  # In a terminal, the text is about to show them.
            for warning in (warning for analysis in analyses for warning in analysis.warnings):
                print(f"Warning: {warning}", file=sys.stderr, flush=True)
        page = write_report(analyses, out)
    if args.json:
        records = [analysis.to_json() for analysis in analyses]
        print(json.dumps((records[0] if len(records) == 1 else {"configurations": records}) | {"report": str(page)}))
    else:
        texts = [blocks_text(full_display(analysis)).replace("\u00b2", "^2") for analysis in analyses]
        print(*texts, f"The report is {page}", sep="\n\n")
    return 0


def _report_folder(model: Path, chosen: str | None) -> Path:
    """Return where the report goes, unless that would overwrite something else."""
    place = hashlib.sha256(os.fsencode(model.resolve())).hexdigest()[:8]  # Many checkpoints are called model.pt.
    name = model.resolve().stem.removeprefix("hf:")
    out = Path("runs", f"analysis-{name}-{place}") if chosen is None else user_path(chosen)
    if os.path.exists(out) and not os.path.isdir(out):
        raise InputError(f"{str(out)!r} is a file; --out takes a folder")
    if os.path.exists(out / "run.json"):
        raise InputError(f"{str(out)!r} is a run folder with a report of its own; choose another --out")
    if os.path.exists(out / "report.html") and not os.path.exists(out / "measurements.json"):
        raise InputError(f"{str(out)!r} holds a report.html that is not ours; choose another --out")
    return out
