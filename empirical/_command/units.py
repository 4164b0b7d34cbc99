"""The `empirical-units` command."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import replace

from empirical._command.arguments import add_arguments, report_folder, source_argument
from empirical._configuration.cores import read_threads, using_cores
from empirical._configuration.extras import require_extra
from spectral._startup import end_startup
from spectral._support import Parser, blocks_text, require_replaceable, run

_EXAMPLES = """\
  empirical-units model.pt
  empirical-units hf:openai-community/gpt2 --data essay.txt
  empirical-units hf:distilbert/distilgpt2 --data essay.txt --count 6 --layer 1 2 --json

With no data and no process, the model is measured on its own samples. A layer may have up to 64 heads."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = Parser("empirical-units", "Find the few attention patterns that each layer's heads share.", _EXAMPLES)
    add_arguments(parser)
    cut = parser.add_mutually_exclusive_group()
    cut.add_argument(
        "--tolerance",
        metavar="NATS",
        help="the KL that counts as no change in a layer (default: 0.1%% of the layer's worth, and at least 1e-5)",
    )
    cut.add_argument("--count", metavar="R", help="cut each layer to R units, whatever that costs")
    parser.add_argument("--layer", nargs="+", action="extend", metavar="L", help="cut only these layers, from 0")
    return run(parser, _units, argv)


def _units(args: argparse.Namespace) -> int:
    source, threads = source_argument(args), read_threads(args.threads)
    require_extra("empirical")
    out = report_folder(args, "units", "units")
    require_replaceable(out / "mixing.json", "mixing")
    from empirical._checkpoints.opening import Overrides, open_model
    from empirical._report.folder import write_document
    from empirical._units.find import find_units

    end_startup()  # Again, for what has just been loaded.
    with using_cores(threads):
        opened = open_model(args.model, Overrides.read(args.heads, args.activation, args.config))
        units = find_units(
            opened.model,
            source,
            tolerance=args.tolerance,
            count=args.count,
            layers=args.layer,
            context=args.context,
            sequences=args.sequences,
            bos=args.bos,
            alphabet=args.alphabet,
        )
        units = replace(units, notes=(*opened.notes, *units.notes))
        page = write_document(units._document(), units.to_json(), out, "units")
    units.save_mixing(out / "mixing.json")
    if args.json:
        written = {"report": str(page), "mixing": str(out / "mixing.json")}
        print(json.dumps(units.to_json() | written))
    else:
        print(blocks_text([*units._document().blocks(args.explain), f"The report is {page}"]))
    return 0
