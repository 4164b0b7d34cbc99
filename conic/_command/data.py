"""The task of --data: count the heads that a file of tokens pays for."""

import argparse

from conic._command.printing import print_result
from conic._data.count import from_data
from spectral._support import figure_path, save_figure


def count_from_data(args: argparse.Namespace) -> int:
    """Print the count, draw it if asked, and return the exit status."""
    plot = None if args.plot is None else figure_path(args.plot)
    options = {name: value for name in ("max_lag", "tolerance") if (value := getattr(args, name)) is not None}
    count = from_data(args.data, **options)
    if plot:
        save_figure(count._figure(), plot)
    print_result(args, count)
    return 0
