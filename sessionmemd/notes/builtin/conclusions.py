"""Decisions and Results: what was settled and what was achieved, in the speakers' own words."""

import re

from msgspec import Struct

from sessionmemd.notes.builtin import ranking
from sessionmemd.notes.builtin.prose import Said, joined, leading, size_of, straighten
from sessionmemd.notes.layout import Item

_DECISION_SHARE = 5
_RESULT_SHARE = 7
_KEPT = 30
_SHORTEST_BYTES = 24
_SHORTEST_FINDING = 50
# A finding weighs as much as the report on a turn of this many messages.
_FINDING_EFFORT = 8

_DECISION = re.compile(
    r"\b(?:decided|(?:decision|conclusion|recommendation):|(?:i|we) (?:chose|opted|picked)"
    r"|settled on|going with|i(?:'d)? recommend|(?:i'll|we'll|let's) go with"
    r"|the (?:fix|solution) is to"
    r"|(?:i'll|i will|i'm going to|we'll|we will|we should|we need to|let's"
    r"|(?:i|we) (?:used?|kept))"
    r"\b.*\b(?:because|since|so that|instead|rather than)"
    r"|the (?:best|right|simplest|cleanest|correct) (?:fix|approach|solution|way|option) is"
    r"|entschieden|empfehle|wir nehmen|fazit|décidé|recommande|decidido|recomiendo|решили)"
    r"|决定|结论|我建议|就定|ことにし",
    re.IGNORECASE,
)
_FINDING = re.compile(
    r"found it\W|.{0,24}\b(?:(?:root cause|(?:the|real) (?:issue|problem|bug)) (?:is|was)\b"
    r"|root cause:|turns out)",
    re.IGNORECASE,
)
# An answer that opens like this can't be understood without its question.
_LEANING = re.compile(r"\W|(?:yes|no|it|that|this|they|these|those|both|now|all)\b", re.IGNORECASE)


class Result(Struct, array_like=True):
    said: Said
    at: int
    effort: int
    request: str = ""

    def worth(self, now: int) -> float:
        return ranking.faded(self.effort**0.5, now - self.at)

    def item(self, rank: float) -> Item:
        opening = self.said.sentences[0]
        leans = self.request and (len(self.said.sentences) == 1 or _LEANING.match(opening))
        return self.said.item(rank, f"On “{self.request}”: " if leans else "")


class Conclusions(Struct):
    decisions: list[Said] = []
    results: list[Result] = []

    def note_statements(self, source: str, found: list[str], at: int) -> None:
        known = [said.sentences for said in self.decisions]
        plain = [straighten(text) for text in found]
        chosen = [index for index, text in enumerate(plain) if _DECISION.search(text)]
        for index in chosen[:3]:
            if (passage := _passage(found, index)) and passage not in known:
                self.decide(Said(source, passage))
        for index, text in enumerate(found):
            is_telling = len(text) >= _SHORTEST_FINDING or text.endswith(":")
            if is_telling and index not in chosen and _FINDING.match(text):
                self.add(Result(Said(source, _passage(found, index)), at, _FINDING_EFFORT))
                break

    def decide(self, said: Said) -> None:
        self.decisions.append(said)
        # The first decisions frame the whole session and the last ones its present work.
        if len(self.decisions) > _KEPT:
            del self.decisions[_KEPT // 3]

    def add(self, result: Result) -> None:
        if not _is_substantial(result.said.sentences):
            return
        # A message gives one result, and none if all that it says stands under Decisions.
        others = [other for other in self.results if other.said.source != result.said.source]
        if result.said not in self.decisions:
            self.results = [*others, result]
        if len(self.results) > _KEPT:
            self.results.remove(min(self.results, key=lambda other: other.worth(result.at)))

    def decision_items(self) -> list[Item]:
        ranks = ranking.newest_first(len(self.decisions), _DECISION_SHARE)
        return [said.item(rank) for said, rank in zip(self.decisions, ranks, strict=True)]

    def result_items(self, diagnoses: list[str], now: int) -> list[Item]:
        """Return the results, except for findings that Problems gives as `diagnoses`."""
        results = [each for each in self.results if joined(each.said.sentences) not in diagnoses]
        ranks = ranking.ranks(results, lambda result: result.worth(now), _RESULT_SHARE)
        return [result.item(rank) for result, rank in zip(results, ranks, strict=True)]


def _passage(found: list[str], index: int) -> list[str]:
    """Return a statement if it says enough. One that ends in a colon is finished by the next."""
    count = 2 if found[index].endswith(":") else 1
    passage = leading(found[index : index + count], 400)
    return passage if _is_substantial(passage) else []


def _is_substantial(found: list[str]) -> bool:
    return size_of(joined(found)) >= _SHORTEST_BYTES
