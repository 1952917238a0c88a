"""One compaction, worked out in full but not yet stored. It is pure, and runs in a worker."""

from msgspec import Struct

from sessionmem.protocol import jsontext
from sessionmem.protocol.replies import Compaction
from sessionmem.protocol.requests import Compact
from sessionmemd.compaction import entry
from sessionmemd.compaction.healing import heal
from sessionmemd.compaction.outline import Outline
from sessionmemd.compaction.plan import Plan, Planner
from sessionmemd.formats.fields import count_field
from sessionmemd.notes.builder import Summarizer
from sessionmemd.notes.sizing import Tally, measure_context
from sessionmemd.notes.tokens import TokenCounter
from sessionmemd.settings import CompactSettings
from sessionmemd.transcript.context import select
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.system_prompt import replay_system_messages


class Draft(Struct, frozen=True):
    """A dry run's reply, and its plan unless there is nothing to drop."""

    result: Compaction
    plan: Plan | None = None


class Drafter(Struct, frozen=True):
    request: Compact
    settings: CompactSettings
    counter: TokenCounter
    summarizer: Summarizer
    tally: Tally


def make_draft(reader: Reader, leaf: int, drafter: Drafter) -> Draft:
    """Raises CannotCompact."""
    request, counter = drafter.request, drafter.counter
    selection = heal(reader, select(reader.tree, leaf), leaf)
    system = replay_system_messages(reader, selection)
    overhead = count_field(entry.read_details(reader, selection.compaction), "overheadTokens")
    summary = drafter.summarizer.summarize(reader, None)
    planner = Planner(Outline(reader, selection, leaf), request, drafter.settings, counter)
    summary_count = counter.count(summary)
    plan = planner.plan(system, summary_count, overhead)
    before = plan.reported_before
    if before is None:
        before = overhead + measure_context(reader, leaf, counter, drafter.tally).tokens
    # With nothing to drop, a shorter summary or fewer copies of a system prompt still help.
    is_over = request.max_tokens is not None and before > request.max_tokens
    if not (plan.drops or is_over):
        return Draft(Compaction(None, None, before, before, None))
    if plan.summary_tokens is not None:
        summary = drafter.summarizer.summarize(reader, plan.summary_tokens)
        summary_count = counter.count(summary)
    after = plan.tokens_after(summary_count)
    first_kept = None if plan.first_kept is None else reader.tree.ids[plan.first_kept]
    carried = list(map(jsontext.decode, plan.carried))
    return Draft(Compaction(summary, first_kept, before, after, None, carried), plan)
