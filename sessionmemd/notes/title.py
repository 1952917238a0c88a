"""The title of the notes: what the conversation was about."""

import functools
import re
from collections import Counter
from itertools import chain

from sessionmemd.extract.answers import is_advice
from sessionmemd.extract.item import AGENT_KINDS, USER_KINDS, Item
from sessionmemd.extract.rank import remembered_words
from sessionmemd.extract.sentences import clip, size_of, split_line
from sessionmemd.extract.state import ExtractorState

_TITLE_BYTES = 100
_DRIFTING_TURNS = 8
_ADDRESS = re.compile(r"\w+://\S+")
_FOLDERS = re.compile(r"(?<!\S)[@~`]?[\w./-]*/(?=[\w.-]+)")


def choose_title(early: list[Item]) -> str:
    """Return the early sentence that has most of the conversation's own words, or ""."""
    said = [item for item in early if item.kind not in ("result", "receipt", "decision")]
    every = Counter(chain.from_iterable(remembered_words(item.text) for item in said))
    counts = Counter({word: count for word, count in every.items() if size_of(word) > 3})
    best, most = "", 0.0
    for item in said[:30]:
        later = item.turn - said[0].turn
        if item.kind in USER_KINDS or item.place < 0:
            weight = 0.2 if item.kind in ("rule", "order") else min(item.weight, 2) * 2
        else:
            is_telling = size_of(item.text) > 30 and not is_advice(item.text)
            weight = is_telling * (1 if item.place == 0 and item.kind in AGENT_KINDS else 0.3)
        for number, text in enumerate(_titles_in(item.text) if weight else ()):
            words = remembered_words(text)
            worth = sum(min(counts[word], 8) ** 0.5 for word in words) * min(1, len(words) / 4) ** 2
            worth *= weight / (1 + later) ** 2 / (1 + 0.1 * (number + abs(item.place)))
            if worth > most:
                best, most = text, worth
    return best


@functools.lru_cache(256)  # A session's first sentences are the same at each extraction.
def _titles_in(text: str) -> tuple[str, ...]:
    sentences = split_line(_FOLDERS.sub("", _ADDRESS.sub("", text)))
    return tuple(clip(sentence.strip(" :,-"), _TITLE_BYTES) for sentence in sentences)


def name_topics(state: ExtractorState) -> str:
    """Long work drifts from its first request. Return the most said words of the changed paths."""
    if state.turn < _DRIFTING_TURNS:
        return ""
    changed = (path for path, use in state.activity.names.files.items() if use.label == "changed")
    words = re.findall(r"[a-z]{5,}", " ".join(path.rpartition("/")[2] for path in changed).lower())
    asked = " ".join(item.text for item in state.pool.items if item.kind in USER_KINDS).lower()
    counts = Counter({word: asked.count(word) for word in dict.fromkeys(words[:200])})
    topics = [word for word, n in counts.most_common(3) if n > 2 and word[:-1] not in counts]
    return f" (on: {', '.join(topics)})" if topics else ""
