"""The task of --table: compute Tables 1 and 3 of the paper."""

import argparse

from conic._paper.formats import FORMATS
from conic._paper.tables import paper_tables
from spectral import InputError


def print_tables(args: argparse.Namespace) -> int:
    """Print the tables in the format that was asked for, and return the exit status."""
    if args.json and args.format not in (None, "json"):
        raise InputError(f"--json contradicts --format {args.format}")
    default = "json" if args.json else "text"
    render = FORMATS[args.format or default]
    print(render(paper_tables()))
    return 0
