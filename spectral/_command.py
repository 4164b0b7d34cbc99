"""What every command shares: argument parsing, one-line errors and exit statuses."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from spectral._about import version
from spectral._errors import InputError, quoted
from spectral._factored import FactoredProcess
from spectral._numbers import split_numbers
from spectral._process import Process
from spectral._specs import names_a_process, read_process

_NEGATIVE_NUMBER = re.compile(r"-([\d.,]|inf|nan)", re.IGNORECASE)


class Parser(argparse.ArgumentParser):
    """A parser that reports bad usage as an `InputError` and takes no abbreviated flags."""

    def __init__(self, prog: str, description: str, examples: str) -> None:
        super().__init__(
            prog,
            description=description,
            epilog=f"examples:\n{examples}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        self.add_argument("--version", action="version", version=f"conic-heads {version()}")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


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
        help='factors: names such as "mess3(p=0.1, q=0.6)", or .json or .npy files',
    )


def spectrum_argument(args: argparse.Namespace) -> list[str] | list[Process]:
    """The eigenvalues as text, one an item, or the processes."""
    if args.process:
        return [read_process(text) for text in args.process]
    if not all(text.strip() for text in args.zeta):
        raise InputError("an empty string is not a number")
    if named := [text for text in args.zeta if names_a_process(text)]:
        raise InputError(f"{quoted(named[0])} is a process, not an eigenvalue; give it to --process")
    return split_numbers(" ".join(text.strip() for text in args.zeta))


def print_notes(process: FactoredProcess | None) -> None:
    """Say on standard error how each factor's floats were read."""
    for factor in process.factors if process else ():
        for note in factor.notes:
            print(f"{factor.name}: {note}", file=sys.stderr)


def run(parser: Parser, job: Callable[[argparse.Namespace], int], argv: Sequence[str] | None) -> int:
    """Parse the arguments and run `job`. Bad input gives one line on standard error and status 2."""
    # argparse takes -1/2 and -5e-1 for flags. A leading space makes them values, and the readers strip it.
    words = [f" {w}" if _NEGATIVE_NUMBER.match(w) else w for w in (sys.argv[1:] if argv is None else argv)]
    try:
        status = job(parser.parse_args(words))
        sys.stdout.flush()
    except InputError as error:
        print(f"{parser.prog}: error: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
