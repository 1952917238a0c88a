"""Sizes in the provider's tokens: our own counts, corrected by the usage that it reported.

Between two reports lies a *stretch* of messages, and their difference is what that stretch really
costs. The stretches also give the `rate` of the provider's tokens to ours, for text that no report
covers. What the first report holds beyond its messages is `overhead`: instructions and tools that
are sent with each request but are not in the transcript.

No size is below our own count. A provider leaves old reasoning out of some requests and not of
others, so a low report promises nothing about the next one.
"""

import functools
import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

from msgspec import Struct

from sessionmemd.compaction.outline import ContextPart

# No tokenizer differs from ours by more. A larger gap is something that we don't see.
_HIGHEST_RATE = 4
_STRETCHES_FOR_THE_RATE = 12


class _Stretch(Struct, frozen=True):
    indexes: range
    tokens: int


class Sizes:
    """Counts a message only when its size is needed, which is never for most that are dropped."""

    def __init__(
        self,
        parts: Sequence[ContextPart],
        count: Callable[[int], int],
        epoch: int,
        max_tokens: int | None,
    ) -> None:
        self._parts = parts
        self._count = functools.cache(count)
        reports = [(index, part.report) for index, part in enumerate(parts) if part.report]
        self._stretches = [
            _Stretch(range(start + 1, end + 1), after.tokens - before.tokens)
            for (start, before), (end, after) in pairwise(reports)
            if before.epoch == after.epoch
        ]
        self._stretch_of = {index: each for each in self._stretches for index in each.indexes}
        self._current = [(index, each.tokens) for index, each in reports if each.epoch == epoch]
        self._sizes: dict[int, int] = {}
        self.rate = self._find_rate(max_tokens)

    def size(self, index: int) -> int:
        if index not in self._sizes:
            if stretch := self._stretch_of.get(index):
                self._sizes |= zip(stretch.indexes, self._share_out(stretch), strict=True)
            else:
                self._sizes[index] = self.scale(self._count(index))
        return self._sizes[index]

    def scale(self, count: int) -> int:
        return math.ceil(count * self.rate)

    def overhead(self) -> int | None:
        """Return None if the provider has not reported on this context."""
        if not self._current:
            return None
        index, tokens = self._current[0]
        return max(0, tokens - sum(map(self.size, range(index + 1))))

    def total(self) -> int | None:
        """Return the latest report on this context, if any, plus a count of what follows it."""
        if not self._current:
            return None
        index, tokens = self._current[-1]
        return tokens + sum(map(self._count, range(index + 1, len(self._parts))))

    def _share_out(self, stretch: _Stretch) -> list[int]:
        counts = list(map(self._count, stretch.indexes))
        total = sum(counts)
        if stretch.tokens <= total:
            return counts
        if total and not self._hides_reasoning(stretch):
            return [math.ceil(count * stretch.tokens / total) for count in counts]
        # Whatever cut keeps some of the stretch keeps its last message, and so pays for the rest.
        return [*counts[:-1], counts[-1] + stretch.tokens - total]

    def _hides_reasoning(self, stretch: _Stretch) -> bool:
        """A reasoning item may be no more than an id."""
        return any(self._parts[index].ties.is_reasoning for index in stretch.indexes)

    def _find_rate(self, max_tokens: int | None) -> float:
        if self._current and not self._stretches:
            # One report can't tell overhead from a rate. Overhead is the safe guess, as no cut
            # lowers it, so it may have up to half of the room.
            index, tokens = self._current[0]
            counted = sum(map(self._count, range(index + 1)))
            rate = (tokens - (max_tokens or 0) / 2) / max(counted, 1)
        else:
            rate = self._median_rate()
        return min(max(rate, 1), _HIGHEST_RATE)

    def _median_rate(self) -> float:
        """Weighted by size, so that neither tiny messages nor one sudden jump decide."""
        rates = []
        for stretch in self._stretches[-_STRETCHES_FOR_THE_RATE:]:
            if not self._hides_reasoning(stretch):
                counted = sum(map(self._count, stretch.indexes))
                rates.append((stretch.tokens / max(counted, 1), counted))
        rates.sort()
        half = sum(counted for _, counted in rates) / 2
        reached = accumulate(counted for _, counted in rates)
        return next((rate for (rate, _), at in zip(rates, reached, strict=True) if at >= half), 1)
