"""An answer as text for a person, or its table for a spreadsheet, a page or a paper."""

import sys
from typing import Protocol

from conic._output.account import Account, accounts_text
from spectral._support import TABLE_FORMATS, Table, blocks_text


class HasTable(Protocol):
    def table(self) -> Table: ...


def print_answer(format_name: str, accounts: list[Account], result: HasTable | None) -> None:
    """Print the accounts as text, or else the result's table alone, with the caveats on standard error."""
    if format_name == "text" or result is None:
        print(accounts_text(*accounts))
        return
    print(TABLE_FORMATS[format_name](result.table()))
    if caveats := blocks_text(caveat for account in accounts for caveat in account.caveats):
        print(caveats, file=sys.stderr)
