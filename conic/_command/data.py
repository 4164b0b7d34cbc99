"""The task of --data: count the heads that a file of tokens pays for."""

import argparse
import json
from types import SimpleNamespace

from conic._command.printing import print_result
from conic._data.count import from_data
from conic._output.data import data_account
from spectral._support import figure_path, save_figure


def count_from_data(args: argparse.Namespace) -> int:
    """Print the count, draw it if asked, and return the exit status."""
    plot = None if args.plot is None else figure_path(args.plot)
    options = {name: value for name in ("max_lag", "tolerance", "split") if (value := getattr(args, name)) is not None}
    count = from_data(args.data, **options)
    if plot:
        from conic._data.figure import data_figure  # Loads matplotlib.

        save_figure(data_figure(count), plot)
    if args.format == "json":
        print(json.dumps(count.to_json()))
    else:
        print_result(args, SimpleNamespace(table=count.table, _document=lambda: data_account(count)))
    return 0
