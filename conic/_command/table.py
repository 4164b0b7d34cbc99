"""The task of --table: compute Tables 1 and 3 of the paper."""

import argparse

from conic._paper.formats import written_as
from conic._paper.tables import paper_tables


def print_tables(args: argparse.Namespace) -> int:
    """Print the tables in the format that was asked for, and return the exit status."""
    print(written_as(paper_tables(), args.format))
    return 0
