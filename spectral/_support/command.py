"""What every command shares: argument parsing, one-line errors and exit statuses."""

import argparse
import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from spectral._startup import INTERRUPTED, end_startup
from spectral._support.about import version
from spectral._support.errors import InputError
from spectral._support.waiting import showing_progress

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

    def add_explain(self) -> None:
        """Add the flag that prints a document's details too."""
        self.add_argument("--explain", action="store_true", help="also print the definitions and the longer reasoning")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def _with_negative_values(words: Sequence[str]) -> list[str]:
    """Return the words with a space before each negative value, which argparse would take for a flag.

    Those are numbers such as -1/2, and after --zeta also formulas such as -a. The readers strip the space.
    """
    marked, flag = [], ""
    for word in words:
        if word.startswith("--") or word == "-h":
            flag = word
        is_value = _NEGATIVE_NUMBER.match(word) or (flag == "--zeta" and word != flag and word.startswith("-"))
        marked.append(f" {word}" if is_value else word)
    return marked


def run(parser: Parser, job: Callable[[argparse.Namespace], int], argv: Sequence[str] | None) -> int:
    """Parse the arguments and run `job`. Bad input gives one line on standard error and status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A user's own text may not fit the terminal's encoding.
    try:
        end_startup()
        with showing_progress():
            status = job(parser.parse_args(_with_negative_values(sys.argv[1:] if argv is None else argv)))
        sys.stdout.flush()
    except InputError as error:
        print(f"{parser.prog}: error: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
