"""The `empirical-validate` command."""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from empirical._configuration.configuration import require_trainable
from empirical._configuration.cores import add_threads_argument, keep_freed_memory, read_threads, using_cores
from empirical._configuration.extras import require_extra
from empirical._configuration.settings import PRESETS, Settings
from empirical._data.source import ProcessSource, Source
from empirical._data.tokens import TokenSource
from empirical._experiment.studies import STUDIES, study_settings
from spectral import InputError
from spectral._shared import (
    add_counts_argument,
    add_data_arguments,
    add_spectrum_arguments,
    data_argument,
    print_notes,
    read_factors,
    spectrum_argument,
    split_integers,
)
from spectral._startup import end_startup
from spectral._support import TABLE_FORMATS, Parser, blocks_text, paragraph, progress, run, user_path

_EXAMPLES = """\
  empirical-validate --zeta 0.7 -0.5
  empirical-validate --zeta 0.7 -0.5 --expect 1
  empirical-validate --zeta -0.5 -0.5 --attention-only --lag-only --heads 1 2 3 --seeds 3 --out runs/theory
  empirical-validate --data tokens.txt --attention-only --lag-only
  empirical-validate --zeta 0.9 0.45 -0.5 --layers 2
  empirical-validate --zeta 0.9 0.45 -0.5 --attention-only --lag-only --shape 1 3 1,1
  empirical-validate --study init --seeds 3
  empirical-validate --study paper --scheduler tcp://127.0.0.1:8786

After an interruption the same command resumes. A refuted prediction is an answer, and exits 0."""

_AS_TYPED = ("layers", "seeds", "expect", "sample_size", "tolerance", "out", "device")
_NOT_IN_A_STUDY = ("expect", "layers", "shape", "sample_size", "counts", "generalised")
_NOT_ON_DATA = ("q", "sample_size", "counts", "generalised")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    return run(_parser(), _validate, argv)


def _parser() -> Parser:
    parser = Parser(
        "empirical-validate", "Train transformers, and say whether the predicted head count held.", _EXAMPLES
    )
    task = parser.add_mutually_exclusive_group(required=True)
    add_spectrum_arguments(task)
    add_data_arguments(task, parser.add_argument_group("reading --data"))
    task.add_argument("--study", choices=STUDIES, help="the paper's experiments, depth, or random processes")
    parser.add_argument("--q", help="the fidelity of the Mess3 factors of --zeta (default: 0.6)")
    add_counts_argument(parser)
    parser.add_argument("--sample-size", metavar="N", help="predict the heads that a fit to N tokens can resolve")
    parser.add_argument("--heads", nargs="+", action="extend", metavar="H", help="a layer (default: up to 2 spare)")
    parser.add_argument("--layers", metavar="L", help="layers, all with as many heads (default: 1)")
    parser.add_argument("--shape", nargs="+", action="extend", metavar="H,H", help="heads layer by layer, such as 2,1")
    parser.add_argument("--seeds", metavar="N", help="models for each head count (default: 5, and 8 in a study)")
    parser.add_argument("--expect", metavar="H", help="test this head count instead of the theory's")
    parser.add_argument("--tolerance", metavar="NATS", help="the smallest gain that matters (default: 1e-5)")
    parser.add_argument("--preset", choices=PRESETS, help="fast (default), or the paper's Appendix L")
    parser.add_argument("--steps", metavar="N", help="default: the preset's")
    parser.add_argument("--attention-only", action="store_true", help="leave out the MLPs")
    parser.add_argument("--lag-only", action="store_true", help="queries and keys see positions alone, in every layer")
    parser.add_argument("--one-hot", action="store_true", help="freeze the token embedding at the identity")
    parser.add_argument("--init", choices=("small", "default"), help="small (the paper's), or TransformerLens's")
    parser.add_argument("--width", metavar="D", help="the residual stream's width (default: 120)")
    parser.add_argument("--head-width", metavar="D", help="a head's width (default: a layer's heads share --width)")
    parser.add_argument("--context", metavar="N", help="input positions, BOS included (default: 10)")
    parser.add_argument("--device", metavar="D", help="cpu, cuda or cuda:N (default: cuda if there is one)")
    add_threads_argument(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="train on this Dask cluster, such as tcp://HOST:8786")
    parser.add_argument("--out", metavar="DIR", help="the run folder (default: under runs/, named by the settings)")
    parser.add_explain()
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print one JSON object")
    output.add_argument("--format", choices=TABLE_FORMATS, help="print only the table of gains, in this format")
    return parser


def _validate(args: argparse.Namespace) -> int:
    # Whatever can be refused without torch is refused first, since torch takes seconds to load.
    settings, options = _settings(args), _options(args)
    source = _source(args)
    if source:
        require_trainable(source, settings)
    require_extra("empirical" if args.scheduler is None else "cluster")
    from empirical._experiment.procedure import run_study, validate
    from empirical._experiment.wording import verdict_document
    from empirical._report.folder import require_report_folder
    from empirical._report.writing import write_report
    from empirical._runs.folder import RunFolder

    end_startup()  # Again, for what has just been loaded.
    keep_freed_memory()
    if args.out:
        require_report_folder(user_path(args.out))
    try:
        result = (
            run_study(args.study, settings, q=args.q, warn=_warn, **options)
            if source is None
            else validate(source, settings, warn=_warn, **options)
        )
        validations = result if isinstance(result, list) else [result]
        if args.format:
            print(TABLE_FORMATS[args.format](result.table()), flush=True)
        elif not args.json:
            print(blocks_text(verdict_document(validations).blocks(args.explain)), flush=True)
        with progress("Writing the report"), using_cores(args.threads), RunFolder.locked(validations[0].folder) as held:
            page = write_report(validations, held.path)
    except KeyboardInterrupt:
        print("\nInterrupted. The same command resumes.", file=sys.stderr)
        raise
    if args.json:
        print(json.dumps(result.to_json() | {"report": str(page)}))
    else:
        print(f"\nThe report is {page}, beside the models.", file=sys.stderr if args.format else sys.stdout)
    return 0


def _source(args: argparse.Namespace) -> Source | None:
    """Return the token data or the process that the flags give, or None for a study."""
    if tokens := data_argument(args):
        return TokenSource(tokens)
    if args.study:
        return None
    process = read_factors(spectrum_argument(args), args.q)
    print_notes(process)
    return ProcessSource(process)


def _warn(warning: str) -> None:
    print(paragraph(f"Warning: {warning}"), file=sys.stderr, flush=True)


def _settings(args: argparse.Namespace) -> Settings:
    """Return the settings of the flags. Each field of `Settings` has a flag of its name."""
    given = _without_none({field.name: getattr(args, field.name) for field in fields(Settings)})
    return study_settings(args.study, **given) if args.study else Settings(**given)


def _options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `validate` or `run_study` that the flags give."""
    for name in _NOT_IN_A_STUDY if args.study else _NOT_ON_DATA if args.data else ():
        if getattr(args, name) not in (None, False):
            raise InputError(f"--{name.replace('_', '-')} does not go with {'--study' if args.study else '--data'}")
    options = {name: getattr(args, name) for name in _AS_TYPED} | {
        "heads": args.heads and split_integers(args.heads),
        "shapes": args.shape and re.sub(r"\s*([,+])\s*", r"\1", " ".join(args.shape)).split(),  # "2, 1" is one shape.
        "client": args.scheduler,
        "threads": read_threads(args.threads),
    }
    return _without_none(options)


def _without_none(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
