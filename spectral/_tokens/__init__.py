"""Token data: reading it from files and arrays in bounded memory, and counting its pairs."""

from spectral._tokens.data import TokenData, TokensLike, read_tokens
from spectral._tokens.layout import Split
from spectral._tokens.pairs import count_pairs

__all__ = ["Split", "TokenData", "TokensLike", "count_pairs", "read_tokens"]
