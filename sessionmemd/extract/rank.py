"""Orders items by how much each adds to those before it. It knows no language.

A word weighs most if it recurs in the conversation without being everywhere. An item is worth the
weight of its words over its length, times its own weight, and more if it is recent. The best item
is taken, its words lose half of their weight, and so on. What repeats itself thus sinks.
"""

import functools
import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from msgspec import Struct

from sessionmemd.extract.item import AGENT_KINDS, USER_KINDS, Item
from sessionmemd.extract.sentences import size_of

# A pool that passes the first size is cut back to the second.
_POOL_BYTES = 130_000
_PRUNED_BYTES = 80_000
# What an item takes in the state beside its text, and in the notes.
_STORED_OVERHEAD = 60
_FIRST_OVERHEAD = 70
_LATER_OVERHEAD = 30
# An item is taken if it is worth this much of the best, which saves weighing many again.
_CLOSE_ENOUGH = 0.8
# What is left of a word's weight each time that a chosen item has it.
_COVERED = 0.5
# Below this a word loses no more. If all items shared it, all would be weighed again each time.
_SPENT = 0.1
# The newest item's bonus over the oldest, and the factor for one with a number.
_RECENCY = 0.7
_SPECIFIC = 1.5
# So many sentences may open with the same three words before they lose weight.
_FORMULA_REPEATS = 3
_FEW_REQUESTS = 7

# A word's first letters, so that its forms fall together.
_STEM = re.compile(r"([^\W_]{1,6})[^\W_]*")
# Scripts that put no spaces between words, and are read as pairs of characters.
UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+")
_DIGIT = re.compile(r"\d")


class Pool(Struct):
    """The items of a conversation, oldest first. When they outgrow it, the best of them stay."""

    items: list[Item] = []
    size: int = 0

    def extend(self, items: Iterable[Item]) -> None:
        for item in items:
            self.items.append(item)
            self.size += _stored_size(item)

    def latest_from(self, source: str) -> list[Item]:
        """Return the items of an entry that is among the last few."""
        found: list[Item] = []
        for item in reversed(self.items[-400:]):
            if item.source == source:
                found.append(item)
            elif found:
                break
        return found

    def remove(self, unwanted: Iterable[Item]) -> None:
        if gone := set(unwanted):
            self.items = [item for item in self.items if item not in gone]

    def prune(self, spared: Iterable[Item]) -> None:
        room = _PRUNED_BYTES
        kept = set()
        for item in chain(spared, _by_own_worth(self.items)):
            if item not in kept and (room := room - _stored_size(item)) < 0:
                break
            kept.add(item)
        self.items = [item for item in self.items if item in kept]
        self.size = sum(map(_stored_size, self.items))

    @property
    def is_full(self) -> bool:
        return self.size > _POOL_BYTES


def without_repeats(items: Sequence[Item]) -> list[Item]:
    """Return `items` with each statement only where it was last made."""
    latest = {(item.kind, item.lead, item.text.lower().rstrip(".!")): item for item in items}
    kept = set(latest.values())
    return [item for item in items if item in kept]


def by_worth(items: Sequence[Item], room: int) -> Iterator[Item]:
    """Yield `items`, each time the one that adds the most to those before it, for its size.

    Of each kind that is the agent's, only the gists of replies come after `room` bytes of them.
    """
    words = [remembered_words(f"{i.text} {i.lead}" if i.lead else i.text) for i in items]
    weights = word_weights(words)
    weight = weights.__getitem__
    factors = _factors(items, words)
    sizes = [size_of(item.text) + size_of(item.lead) + _overhead(item) for item in items]
    siblings = defaultdict(list)
    for number, item in enumerate(items):
        siblings[item.source].append(number)
    # What each item's words weighed when it was last weighed. They can only have lost since.
    sums = [sum(map(weight, found)) for found in words]

    def entry(number: int) -> tuple[float, int]:
        return -sums[number] * factors[number] / sizes[number], -number

    # An item that still leads when it is weighed again is the best, or close to it.
    heap = list(map(entry, range(len(items))))
    heapq.heapify(heap)
    taken = set()
    left = dict.fromkeys(AGENT_KINDS, room)
    while heap:
        number = -heapq.heappop(heap)[1]
        item = items[number]
        if number in taken or (left.get(item.kind, 0) < 0 and not item.is_gist):
            continue
        sums[number] = sum(map(weight, words[number]))
        if heap and (fresh := entry(number))[0] > heap[0][0] * _CLOSE_ENOUGH:
            heapq.heappush(heap, fresh)
            continue
        taken.add(number)
        if item.kind in left:
            left[item.kind] -= size_of(item.text)
        for word in words[number]:
            if weights[word] > _SPENT:
                weights[word] *= _COVERED
        # The line and the citation of its entry are paid for, so the others from it get cheaper.
        for sibling in siblings.pop(item.source, ()):
            if sibling != number:
                sizes[sibling] -= _overhead(items[sibling]) - _LATER_OVERHEAD
                heapq.heappush(heap, entry(sibling))
        yield item


def best_within(items: list[Item], best: list[Item], size: int) -> list[Item]:
    """Return the best of `items` that fit in `size` bytes, at least one, in their own order."""
    wanted = set(items)
    kept: set[Item] = set()
    for item in chain(best, items):
        if item in wanted and item not in kept and (size_of(item.text) <= size or not kept):
            size -= size_of(item.text)
            kept.add(item)
    return [item for item in items if item in kept]


def _by_own_worth(items: Sequence[Item]) -> list[Item]:
    """As `by_worth`, but weigh each item once, as if alone. It is cruder, and much faster."""
    items = without_repeats(items)
    words = [remembered_words(item.text) for item in items]
    weight = word_weights(words).__getitem__
    worths = [
        sum(map(weight, found)) * factor / (size_of(item.text) + _FIRST_OVERHEAD)
        for item, found, factor in zip(items, words, _factors(items, words), strict=True)
    ]
    return [items[n] for n in sorted(range(len(items)), key=worths.__getitem__, reverse=True)]


def words_of(text: str) -> tuple[str, ...]:
    """Return the distinct stems of `text`, in order."""
    text = text.lower()
    pairs: list[str] = []
    if not text.isascii():
        pairs = [run[n : n + 2] for run in UNSPACED.findall(text) for n in range(len(run) - 1)]
        text = UNSPACED.sub(" ", text)
    return tuple(dict.fromkeys(pairs + _STEM.findall(text)))


# A worker meets most of a session's items again at its next extraction. The daemon must not use
# this, as it would go on holding words that were erased.
remembered_words = functools.lru_cache(4096)(words_of)


def word_weights(words: Sequence[tuple[str, ...]]) -> dict[str, float]:
    counts = Counter(chain.from_iterable(words))
    total = len(words) + 10
    by_count = {n: (1 + math.log(n)) * math.log(total / n) for n in set(counts.values())}
    # In every language, the words that carry least are short.
    return {
        word: by_count[count] * (0.4 if len(word) < 4 and word.isalpha() and word.isascii() else 1)
        for word, count in counts.items()
    }


def _factors(items: Sequence[Item], words: Sequence[tuple[str, ...]]) -> list[float]:
    openings = Counter([found[:3] for found in words])
    now = max((item.clock for item in items), default=0) + 1
    # Where a great many requests were carried out, most of them were small steps.
    requests = len({item.turn for item in items if item.kind == "report"})
    request_share = min(1, _FEW_REQUESTS / max(requests, 1)) ** 0.5
    factors = []
    for item, found in zip(items, words, strict=True):
        factor = item.weight * (1 + _RECENCY * (item.clock / now) ** 2)
        # Many sentences that open alike are routine: "Write a poem about …".
        if (alike := openings[found[:3]]) > _FORMULA_REPEATS:
            factor *= (_FORMULA_REPEATS / alike) ** 0.5
        factor *= request_share if item.kind == "request" else 1
        factors.append(factor * (_SPECIFIC if _DIGIT.search(item.text) else 1))
    return factors


def _overhead(item: Item) -> int:
    """What steers the work is charged less than its line costs."""
    steers = item.kind in USER_KINDS and item.kind != "request"
    return _LATER_OVERHEAD if steers else _FIRST_OVERHEAD


def _stored_size(item: Item) -> int:
    return size_of(item.text) + len(item.lead) + len(item.source) + _STORED_OVERHEAD
