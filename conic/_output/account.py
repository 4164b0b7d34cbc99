"""The order of the command's text: the answer, what changes it, the reason, and then the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from spectral._support import Block, blocks_text


@dataclass(frozen=True)
class Account:
    """What one result has to say, as paragraphs and tables."""

    answer: Sequence[Block]
    caveats: Sequence[Block] = ()
    reason: Sequence[Block] = ()
    details: Sequence[Block] = ()


def accounts_text(*accounts: Account) -> str:
    """Return the answers of all accounts, then their caveats, then their reasons, and then their details."""
    parts = ("answer", "caveats", "reason", "details")
    return blocks_text(block for part in parts for account in accounts for block in getattr(account, part))
