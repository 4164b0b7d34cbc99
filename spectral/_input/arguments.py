"""The flags --zeta and --process, which several commands share."""

import argparse
import sys
from collections.abc import Sequence

from spectral._input.process_names import holds_a_file, names_a_process, read_process
from spectral._numbers.reading import split_numbers
from spectral._process.factored import FactoredProcess
from spectral._process.process import Process
from spectral._support.errors import InputError, quoted
from spectral._support.notes import note_about


def add_spectrum_arguments(group: "argparse._ActionsContainer") -> None:
    """Add --zeta and --process, which `spectrum_argument` reads."""
    group.add_argument(
        "--zeta", nargs="+", action="extend", metavar="Z", help="one eigenvalue a factor, such as 0.7 or -1/2"
    )
    group.add_argument(
        "--process",
        nargs="+",
        action="extend",
        metavar="P",
        help='factors: names such as "mess3(p=0.1, q=0.6)" or "noisy(rrxor, 0.1)", or .json, .npy, .npz or .csv files',
    )


def add_counts_argument(parser: "argparse._ActionsContainer") -> None:
    """Add --counts and --generalised, which say what the files of --process hold. Keep them out of exclusive groups."""
    parser.add_argument(
        "--counts", action="store_true", help="the files hold counts, or rows of any scale: divide each row by its sum"
    )
    parser.add_argument(
        "--generalised",
        "--generalized",
        action="store_true",
        help="the files hold generalised processes, whose entries may be negative",
    )


def read_processes(texts: Sequence[str], counts: bool, generalised: bool = False) -> list[Process]:
    """Return the processes that were given to --process."""
    if (counts or generalised) and not any(map(holds_a_file, texts)):
        raise InputError(f"{'--counts' if counts else '--generalised'} goes with a file given to --process")
    return [read_process(text, counts, generalised) for text in texts]


def spectrum_argument(args: argparse.Namespace) -> list[str] | list[Process]:
    """Return the eigenvalues as text, one an item, or the processes."""
    processes = read_processes(args.process or [], getattr(args, "counts", False), getattr(args, "generalised", False))
    if processes:
        return processes
    if not all(text.strip() for text in args.zeta):
        raise InputError("an empty string is not a number")
    if named := [text for text in args.zeta if names_a_process(text)]:
        raise InputError(f"{quoted(named[0])} is a process, not an eigenvalue; give it to --process")
    return split_numbers(" ".join(text.strip() for text in args.zeta))


def print_notes(process: FactoredProcess | None) -> None:
    """Say on standard error how each factor's floats were read."""
    for factor in process.factors if process else ():
        for note in factor.notes:
            print(note_about(factor.name, note).labelled, file=sys.stderr)
