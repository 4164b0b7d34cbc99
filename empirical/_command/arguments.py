"""The arguments of the commands that measure a given model: which model, on what, and where the report goes."""

import argparse
import hashlib
import os
from pathlib import Path

from empirical._configuration.cores import add_threads_argument
from empirical._data.opening import read_source
from empirical._data.source import Source, source_of
from spectral import InputError, Tokens
from spectral._shared import (
    add_counts_argument,
    add_data_arguments,
    add_spectrum_arguments,
    data_argument,
    print_notes,
    spectrum_argument,
)
from spectral._support import Parser, user_path


def add_arguments(parser: Parser) -> None:
    """Add MODEL, the flags that say how to open it and what to measure it on, and those of the output."""
    kinds = "a checkpoint, a folder of them, a run folder, a Hugging Face folder, or hf:NAME[@REVISION]"
    parser.add_argument("model", metavar="MODEL", help=kinds)
    source = parser.add_argument_group("what to measure it on (default: its own samples)")
    one_source = source.add_mutually_exclusive_group()
    add_data_arguments(one_source, parser.add_argument_group("how to read --data"))
    add_spectrum_arguments(one_source)
    add_counts_argument(source)
    source.add_argument("--q", help="the fidelity of the Mess3 factors of --zeta (default: 0.6)")
    source.add_argument("--token-order", choices=("paper", "simplexity"), help="z1 + 3 z2 (default), or 3 z1 + z2")
    source.add_argument("--bos", metavar="ID|none", default="auto", help="the id of BOS (default: inferred)")
    spelling = 'how the model spells the tokens of a process (default: " A" " B" ...); ids if it has no tokenizer'
    source.add_argument("--alphabet", nargs="+", metavar="TEXT", help=spelling)
    source.add_argument("--context", metavar="N", help="use only N positions, BOS included")
    source.add_argument("--sequences", metavar="N", help="how many to measure on (default: by the model's size)")

    stored = parser.add_argument_group("what a state dict does not record")
    stored.add_argument("--config", metavar="FILE", help="its JSON or YAML config (default: inside or beside MODEL)")
    stored.add_argument("--heads", metavar="H", help="the heads of each layer; in a run folder, it picks the model")
    stored.add_argument("--activation", metavar="NAME", help="relu (default), gelu, gelu_new or silu")

    add_threads_argument(parser)
    parser.add_argument("--out", metavar="DIR", help="the report's folder (default: under runs/)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_explain()


def source_argument(args: argparse.Namespace) -> Source | Tokens | None:
    """Return the source that was given, if any. This loads no torch, so bad input is refused at once."""
    data = data_argument(args)
    if args.zeta or args.process:
        source = read_source(spectrum_argument(args), args.q)
        assert source.oracle
        print_notes(source.oracle.process)
        return source_of(source.oracle.factors, args.token_order) if args.token_order else source
    if args.q is not None:
        raise InputError("--q goes with --zeta")
    if args.counts or args.generalised:
        raise InputError("--counts and --generalised go with a file given to --process")
    if args.token_order:
        raise InputError("--token-order goes with --zeta or --process")
    return data


def report_folder(args: argparse.Namespace, stem: str, kind: str) -> Path:
    """Return where a report with numbers of this `kind` goes, unless it would replace something else there."""
    from empirical._report.folder import require_report_folder

    model = user_path(args.model).resolve()
    place = hashlib.sha256(os.fsencode(model)).hexdigest()[:8]  # Many checkpoints are called model.pt.
    default = Path("runs", f"{stem}-{model.stem.removeprefix('hf:')}-{place}")
    out = default if args.out is None else user_path(args.out)
    if os.path.exists(out / "run.json"):
        raise InputError(f"{str(out)!r} is a run folder with a report of its own; choose another --out")
    require_report_folder(out, kind)
    return out
