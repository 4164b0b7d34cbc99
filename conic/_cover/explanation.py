"""Why a count holds, in everyday words. docs/theory.md has the same argument in terms of cones.

With r decay patterns and r heads, each head's attention is a combination of the patterns, and the heads hold all
of them. That can be done without negative attention only if some positive combination carries the others.
"""

from typing import TYPE_CHECKING

from conic._cover.patterns import Patterns, decay_patterns
from spectral._support import counted, listing

if TYPE_CHECKING:
    from conic._cover.cover import Cover

_CARRYING = (
    "a head attends with the changing pattern plus enough of the carrier to stay at or above 0, and the carrier's own "
    "head takes that excess away again"
)


def explanation(cover: "Cover") -> list[str]:
    """Return a paragraph or two: why no fewer heads will do, and why these are enough."""
    if not cover.h_min:
        return ["At these lags no token adds anything to the update, so attention has nothing to supply."]
    patterns = decay_patterns(cover)
    if cover._solution.lags.count <= len(patterns.names):
        return [_short_window(cover.h_min, patterns)]
    if not patterns.signed:
        return [_what_is_needed(patterns), _none_is_negative(cover.h_min)]
    if cover.pointed:
        return [_what_is_needed(patterns), _one_carries(cover, patterns)]
    return [_what_is_needed(patterns), _none_carries(cover, patterns)]


def _what_is_needed(patterns: Patterns) -> str:
    count = len(patterns.names)
    needed = f"A token k steps back (at lag k) must be weighted by {counted(count, 'decay pattern')}"
    if count == 1:
        return f"{needed}, {patterns.names[0]}."
    return (
        f"{needed}: {listing(patterns.names)}. A head supplies one pattern, its attention by lag. None of these is a "
        f"combination of the others, so they take at least {count} heads."
    )


def _short_window(lags: int, patterns: Patterns) -> str:
    if lags == 1:
        return "There is only one lag (distance back from the current token), so one head that attends to it is enough."
    return (
        f"A token k steps back (at lag k) must be weighted by {counted(len(patterns.names), 'decay pattern')}: "
        f"{listing(patterns.names)}. But there are only {lags} lags, so a head for each lag is enough. Fewer are not, "
        "since the weights of no lag are a combination of those of the others."
    )


def _none_is_negative(heads: int) -> str:
    if heads == 1:
        return "Attention cannot be negative, and this pattern never is. So 1 head is enough."
    return f"Attention cannot be negative, and no pattern here ever is. So {heads} heads are enough, one for each."


def _one_carries(cover: "Cover", patterns: Patterns) -> str:
    if patterns.positive is None:
        why = "No pattern stays positive for ever. But the lags end early, and a combination stays positive that long"
    elif patterns.rival:
        why = (
            f"The positive {patterns.positive} would fall behind {patterns.rival} in the end. But the lags stop at "
            f"{cover.max_lag}, and up to there a large enough multiple of it outweighs every pattern"
        )
    else:
        why = f"But {patterns.positive} is always positive, and no pattern outlasts it"
    return (
        f"Attention cannot be negative, and {patterns.rival or patterns.signed[0]} changes sign. {why}. So it can "
        f"serve as a carrier: {_CARRYING}. That costs no further head, and {cover.h_min} are enough."
    )


def _none_carries(cover: "Cover", patterns: Patterns) -> str:
    if cover.max_lag is not None:
        why = "no combination of the patterns stays positive over these lags"
    elif patterns.positive is None:
        why = "no pattern here is positive at every lag"
    else:
        why = (
            f"{patterns.rival} outlasts every positive pattern here, even {patterns.positive}, so any combination "
            "with it turns negative at some lag"
        )
    return (
        f"Attention cannot be negative. A pattern that changes sign, such as {patterns.rival}, needs a positive one as "
        f"a carrier: {_CARRYING}. But {why}. So the carrier takes one more head, which makes {cover.h_min}."
    )
