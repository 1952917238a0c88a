"""A compaction of one context, worked out but for the summary's text. It blocks, and is pure."""

import math
from itertools import pairwise

from msgspec import Struct, structs

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import CannotCompact
from sessionmem.protocol.replies import JsonObject
from sessionmem.protocol.requests import Compact
from sessionmemd.compaction import carrying
from sessionmemd.compaction.cut import Costs, KeepLimits, NoRoom, choose_cut
from sessionmemd.compaction.outline import ContextPart, Outline, ReportedSize
from sessionmemd.compaction.sizes import Sizes
from sessionmemd.compaction.ties import Link, find_structure, join_groups
from sessionmemd.notes.tokens import TokenCounter
from sessionmemd.notes.weighing import weigh
from sessionmemd.settings import CompactSettings
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.system_prompt import SystemPrompt

# The summary's message costs this much beyond its text.
_FRAME_TOKENS = 4
_NO_LIMIT = 2**62


class Plan(Struct, frozen=True):
    # The position of the first entry kept, if any is.
    first_kept: int | None
    system: JsonObject | None
    carried: list[bytes]
    # Whether any message goes that the summary stands in for.
    drops: bool
    # The most that the summary may count, in our tokens, if it must be shortened.
    summary_tokens: int | None
    # These are in the provider's tokens, of which there are `rate` to one of ours.
    reported_before: int | None
    tokens_but_summary: int
    overhead: int
    rate: float

    def tokens_after(self, summary_count: int) -> int:
        return self.tokens_but_summary + math.ceil(summary_count * self.rate) + _FRAME_TOKENS


class Planner:
    def __init__(
        self, outline: Outline, request: Compact, settings: CompactSettings, counter: TokenCounter
    ) -> None:
        self._outline = outline
        self._request = request
        self._settings = settings
        self._counter = counter
        self._parts = _with_report(outline, request.context_tokens)
        structure = find_structure([part.ties for part in self._parts], outline.fixed)
        # We can't tell which of two unreadable messages needs the other.
        spans = [Link(group.start, group[-1]) for group in structure.groups]
        for (index, part), (_, following) in pairwise(enumerate(self._parts)):
            if part.is_unreadable and following.is_unreadable:
                spans.append(Link(index, index + 1))
        self._structure = structs.replace(structure, groups=join_groups(len(self._parts), spans))

    def plan(self, system: SystemPrompt, summary_count: int, earlier_overhead: int) -> Plan:
        """`summary_count` is of the summary at its full length. Raises CannotCompact."""
        self._refuse_if_mostly_unreadable()
        starts = self._find_starts()
        parts, text, max_tokens = self._parts, self._outline.text, self._request.max_tokens
        sizes = Sizes(parts, lambda i: self._count(text(i)), self._outline.epoch, max_tokens)
        overhead = sizes.overhead()
        overhead = earlier_overhead if overhead is None else overhead
        prompt = sum(weigh(message, self._counter) for message in system.messages())
        fixed = overhead + sizes.scale(prompt)
        duties = carrying.find_duties(parts, self._structure, text, sizes.size)

        def carried_tokens(cut: int) -> int:
            return sum(
                sizes.size(each) if isinstance(each, int) else sizes.scale(self._count(each))
                for each in carrying.gather(duties, parts, cut)
            )

        def kept_tokens(index: int) -> int:
            return 0 if parts[index].role == "system" else sizes.size(index)

        costs = Costs(sizes.scale(summary_count), kept_tokens, carried_tokens)
        try:
            cut = choose_cut(self._structure, starts, costs, self._limits(fixed + _FRAME_TOKENS))
        except NoRoom as no_room:
            must_keep = sum(map(kept_tokens, range(starts[-1], len(parts))))
            raise self._too_large(no_room, fixed, carried_tokens(starts[-1]), must_keep) from None
        carried = carrying.gather(duties, parts, cut.index)
        staying = {index for duty in duties if duty.falls_to(cut.index) for index in duty.indexes}
        self._refuse_if_much_is_unreadable(sizes, cut.index)
        kept = (part.position for part in parts[cut.index :] if part.role != "system")
        is_shortened = cut.summary_tokens < costs.summary
        return Plan(
            first_kept=next(kept, None),
            system=system.checkpoint,
            carried=[
                *(text(each) if isinstance(each, int) else each for each in carried),
                *map(jsontext.encode, system.directives),
            ],
            drops=any(self._is_news(index) for index in range(cut.index) if index not in staying),
            summary_tokens=int(cut.summary_tokens / sizes.rate) if is_shortened else None,
            reported_before=sizes.total(),
            tokens_but_summary=fixed + carried_tokens(cut.index) + cut.kept_tokens,
            overhead=overhead,
            rate=sizes.rate,
        )

    def _count(self, text: bytes) -> int:
        return weigh(read_value(text), self._counter)

    def _find_starts(self) -> list[int]:
        structure = self._structure
        earliest = max(self._outline.fixed, carrying.first_keepable(self._parts))
        starts = [group.start for group in structure.groups if group.start >= earliest]
        if not structure.is_incomplete:
            return [*starts, len(self._parts)]
        if starts := [start for start in starts if start < structure.unanswered]:
            return starts
        raise CannotCompact(
            "nothing was dropped, because all of the context belongs to one call that still "
            "awaits its result; add that result first",
            {"reason": "incomplete"},
        )

    def _limits(self, fixed: int) -> KeepLimits:
        request, settings = self._request, self._settings
        keep_tokens = settings.keep_tokens if request.keep_tokens is None else request.keep_tokens
        return KeepLimits(
            keep_tokens,
            settings.keep_messages,
            settings.max_keep_tokens,
            (request.max_tokens or _NO_LIMIT) - fixed,
            request.headroom,
            request.keep_unanswered,
        )

    def _is_news(self, index: int) -> bool:
        """Tell whether a message is more than what each compaction writes afresh."""
        if self._parts[index].role in ("system", "compactionSummary"):
            return False
        return index >= self._outline.fixed or self._outline.text(index) != carrying.SPACER

    def _too_large(self, no_room: NoRoom, fixed: int, carried: int, kept: int) -> CannotCompact:
        max_tokens = self._request.max_tokens or 0
        needed = max_tokens + no_room.lacking
        shares = {
            "the system prompt, instructions and tools": fixed,
            "what must be carried": carried,
            "a response that is not yet complete": kept,
            "the shortest summary": needed - fixed - carried - kept,
        }
        causes = ", ".join(f"{tokens:,} for {what}" for what, tokens in shares.items() if tokens)
        return CannotCompact(
            f"nothing was dropped, because no compaction fits {max_tokens:,} tokens: it takes "
            f"{causes}; allow at least {needed:,}",
            {"reason": "too_large", "needed_tokens": needed},
        )

    def _refuse_if_mostly_unreadable(self) -> None:
        parts = [part for part in self._parts if part.role not in ("system", "compactionSummary")]
        unreadable = [part for part in parts if part.is_unreadable]
        if 2 * sum(part.length for part in unreadable) > sum(part.length for part in parts):
            raise self._unreadable(unreadable)

    def _refuse_if_much_is_unreadable(self, sizes: Sizes, cut: int) -> None:
        indexes = [index for index in range(cut) if self._parts[index].is_unreadable]
        if sum(map(sizes.size, indexes)) > self._settings.max_keep_tokens:
            raise self._unreadable([self._parts[index] for index in indexes])

    def _unreadable(self, parts: list[ContextPart]) -> CannotCompact:
        first = self._outline.id_of(parts[0])
        return CannotCompact(
            f"nothing was dropped, because the notes can't read the shape of {len(parts)} of the "
            f'messages, such as entry "{first}", and they are too much to carry; store messages '
            "as pi, OpenAI or Anthropic has them",
            {"reason": "unreadable", "id": first},
        )


def _with_report(outline: Outline, context_tokens: int | None) -> list[ContextPart]:
    """The caller's figure is a report on the whole context."""
    parts = list(outline.parts)
    if context_tokens and parts:
        parts[-1] = structs.replace(parts[-1], report=ReportedSize(context_tokens, outline.epoch))
    return parts
