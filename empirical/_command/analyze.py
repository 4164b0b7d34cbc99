"""The `empirical-analyze` command."""

import argparse
import json
import sys
from collections.abc import Sequence

from empirical._command.arguments import add_arguments, report_folder, source_argument
from empirical._configuration.cores import read_threads, using_cores
from empirical._configuration.extras import require_extra
from spectral._startup import end_startup
from spectral._support import Parser, blocks_text, run

_EXAMPLES = """\
  empirical-analyze hf:distilbert/distilgpt2 --data text.txt
  empirical-analyze ckpt.pt --data val.bin
  empirical-analyze model.pt --process "mess3(0.05, 0.85)"
  empirical-analyze checkpoints/ --zeta 0.7 -0.5 --token-order simplexity --config config.json --out analysis
  empirical-analyze hf:distilbert/distilgpt2 --process "mess3(0.5, 0.85)"
  empirical-analyze runs/my-run --heads 3"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = Parser("empirical-analyze", "Measure a transformer and each of its heads, and write a report.", _EXAMPLES)
    add_arguments(parser)
    return run(parser, _analyze, argv)


def _analyze(args: argparse.Namespace) -> int:
    source, threads = source_argument(args), read_threads(args.threads)
    require_extra("empirical")
    out = report_folder(args, "analysis", "measurements")
    from empirical._analysis.pipeline import Request, analyze_all
    from empirical._analysis.results import analyses_json
    from empirical._checkpoints.opening import Overrides
    from empirical._report.writing import write_report

    end_startup()  # Again, for what has just been loaded.
    request = Request(source, args.bos, args.alphabet, args.context, args.sequences)
    with using_cores(threads):
        analyses = analyze_all(args.model, Overrides.read(args.heads, args.activation, args.config), request)
        if args.json or not sys.stdout.isatty():  # In a terminal, the text is about to show them.
            for warning in (warning for analysis in analyses for warning in analysis.warnings):
                print(warning.labelled, file=sys.stderr, flush=True)
        page = write_report(analyses, out)
    if args.json:
        print(json.dumps(analyses_json(analyses) | {"report": str(page)}))
    else:
        texts = [blocks_text(analysis._document().blocks(args.explain)) for analysis in analyses]
        print(*texts, f"The report is {page}", sep="\n\n")
    return 0
