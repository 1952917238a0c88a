"""Where a compaction cuts, and how much room its summary gets: a pure choice over sizes.

A cut is the index of the first message kept. In order of force:

1. It falls between groups, and keeps a response that is still incomplete.
2. The result fits `room`.
3. With `keep_unanswered`, one group that the model has yet to answer may break the next rule.
4. At most `max_keep_tokens` are kept, and `headroom` is left free.
5. At least `keep_tokens` and `keep_messages` are kept.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct

from sessionmemd.compaction.ties import Structure

# Less than this is no summary worth the name.
_LEAST_SUMMARY_TOKENS = 250


class KeepLimits(Struct, frozen=True):
    keep_tokens: int
    keep_messages: int
    max_keep_tokens: int
    # What the summary, the carried and the kept messages may take together.
    room: float
    # The share of the room that is left empty, once all that must stay is taken off it.
    headroom: float
    keep_unanswered: bool


class Costs(Struct, frozen=True):
    """The summary's tokens at its full length, and what a message or a cut adds."""

    summary: int
    kept: Callable[[int], int]
    carried: Callable[[int], int]


class Cut(Struct, frozen=True):
    index: int
    kept_tokens: int
    summary_tokens: int


class NoRoom(Exception):
    """Even the smallest result is `lacking` tokens too large."""

    def __init__(self, lacking: int) -> None:
        super().__init__(lacking)
        self.lacking = lacking


def choose_cut(
    structure: Structure, starts: Sequence[int], costs: Costs, limits: KeepLimits
) -> Cut:
    """`starts` are the possible cuts in rising order. The last keeps the least that is allowed."""
    end = structure.groups[-1].stop if structure.groups else 0
    index = starts[-1]
    sizes = list(map(costs.kept, range(index, end)))
    kept_tokens, kept_messages = sum(sizes), sum(map(bool, sizes))
    least = kept_tokens + costs.carried(index)
    free = limits.room - least
    least_summary = min(costs.summary, _LEAST_SUMMARY_TOKENS)
    if free < least_summary:
        raise NoRoom(int(least_summary - free))

    def summary_share(tokens: float) -> float:
        return min(costs.summary, max(tokens, least_summary))

    target = free * (1 - limits.headroom)
    used, may_exceed = 0, limits.keep_unanswered
    for start in reversed(starts[:-1]):
        if kept_tokens >= limits.keep_tokens and kept_messages >= limits.keep_messages:
            break
        sizes = list(map(costs.kept, range(start, index)))
        tokens = kept_tokens + sum(sizes)
        wanted = tokens + costs.carried(start) - least
        fits = tokens <= limits.max_keep_tokens and wanted <= target - summary_share(target / 2)
        if not fits and may_exceed and index > structure.unanswered:
            fits, may_exceed = wanted <= free - summary_share(free / 4), False
        if not fits:
            break
        index, kept_tokens, used = start, tokens, wanted
        kept_messages += sum(map(bool, sizes))
    summary = min(summary_share(max(target - used, target / 2)), free - used)
    return Cut(index, kept_tokens, int(summary))
