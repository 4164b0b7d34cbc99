"""The argument that most functions and commands share: eigenvalues, or processes."""

import argparse
import itertools
import os
import sys
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any, TypeAlias

import numpy as np

from spectral._input.process_files import load_process
from spectral._input.process_names import holds_a_file, names_a_process, read_process
from spectral._matrices.reading import FittedModel, is_fitted_model
from spectral._matrices.shapes import MatricesLike, plain_array
from spectral._numbers.reading import NumberLike, is_formula, read_expression, read_number, split_numbers
from spectral._process.factored import FactoredProcess
from spectral._process.families import mess3
from spectral._process.lag_curve import LagCurve
from spectral._process.process import Process, from_hmm, one_process
from spectral._support import note_about
from spectral._support.errors import InputError, quoted

MAX_EIGENVALUES = 256

_OneProcess: TypeAlias = Process | str | os.PathLike[str] | MatricesLike | FittedModel

ProcessLike: TypeAlias = FactoredProcess | _OneProcess | Iterable[_OneProcess] | NumberLike | Iterable[NumberLike]
"""One or more independent factors.

Each is a `Process`, a name such as "mess3(0.1, 0.6)", a file, an array [token, from, to], a Markov chain's square
matrix, a fitted hmmlearn model, or a number, which stands for the Mess3 process with that eigenvalue.
"""

SpectrumLike: TypeAlias = ProcessLike | LagCurve | complex | Iterable[complex]
"""What heads are counted for: processes, a lag curve, or eigenvalues, which may be complex."""


def read_factors(source: ProcessLike, q: NumberLike | None = None) -> FactoredProcess:
    """Return processes as they are, and eigenvalues as Mess3 factors with fidelity `q`."""
    if isinstance(source, FactoredProcess) and q is None:
        return source
    items = read_items(source)
    if q is not None and any(isinstance(item, Process) for item in items):
        raise InputError("q goes with eigenvalues; a process carries its own")
    for text in filter(is_formula, items):
        if not read_expression(text, []).free_symbols:
            read_number(text, [])  # It refuses the text: in a list of eigenvalues, "0.7-0.5" has lost a space.
    fidelity = {} if q is None else {"q": q}
    return FactoredProcess(item if isinstance(item, Process) else mess3(zeta=item, **fidelity) for item in items)


def read_items(source: SpectrumLike) -> list[Any]:
    """Return the eigenvalues or processes in a list, a string or a factored process, or the one that `source` is."""
    if isinstance(single := _as_process(source), Process):
        return [single]
    if isinstance(source, Mapping | bytes):
        raise InputError(f"give a list of eigenvalues or processes, not a {type(source).__name__}")
    listed: Any = source
    if isinstance(source, FactoredProcess):
        listed = source.factors
    elif isinstance(source, str):
        listed = split_numbers(source)
    elif hasattr(source, "detach"):
        listed = plain_array(source)[()]
    if not np.iterable(listed):
        return [listed]
    items = list(itertools.islice(listed, MAX_EIGENVALUES + 1))
    if len(items) > MAX_EIGENVALUES:
        count = len(listed) if isinstance(listed, Sized) else "more"
        raise InputError(f"the limit is {MAX_EIGENVALUES} eigenvalues, and {count} were given")
    if items and len(_shape(items[0])) == 1:
        raise InputError("a matrix that is not square is neither eigenvalues nor the transitions of a Markov chain")
    return [_as_process(item) for item in items]


def _as_process(item: Any) -> Any:
    """Return a process if the item is a name, a file, an array [token, from, to] or a square one, and else the item."""
    if isinstance(item, os.PathLike):
        return load_process(item)
    if isinstance(item, str):
        return read_process(item) if names_a_process(item) else item
    if is_fitted_model(item):
        return one_process(item)
    shape = _shape(item)
    if len(shape) == 2 and shape[0] == shape[1] > 1:
        return from_hmm(item)
    return Process(item) if len(shape) == 3 else item


def _shape(item: Any) -> tuple[int, ...]:
    """Return the shape of an array, or of nested lists as far as their first items show it."""
    if hasattr(item, "shape"):
        return tuple(item.shape)
    return (len(item), *_shape(item[0])) if isinstance(item, list | tuple) and item else ()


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
        help='factors: names such as "mess3(p=0.1, q=0.6)" or "noisy(rrxor, 0.1)", or files: .json, .npy, .npz, '
        ".mat, or a table in .csv, .tsv, .txt or .dat",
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
