"""A project's list of memories, two lines or more for each: its facts, then its text."""

from collections.abc import Sequence

from sessionmem.protocol.replies import Memory
from sessionmemd.cli.periods import format_day
from sessionmemd.cli.terminal import Span, Terminal

_AUTHOR_STYLES = (("user", "bold green"), ("quote", "green"), ("agent", "blue"), ("model", "blue"))


def draw_memories(out: Terminal, memories: Sequence[Memory]) -> None:
    for memory in memories:
        author = (memory.by.ljust(5), dict(_AUTHOR_STYLES)[memory.by])
        facts: list[Span] = [(memory.id, "yellow"), "  ", (memory.kind.ljust(8), "cyan"), "  "]
        facts += [author, "  ", (format_day(memory.time), "dim"), "  ", (_origin(memory), "dim")]
        if memory.state != "current":
            successor = f" by {memory.replaced_by}" if memory.replaced_by else ""
            facts += ["  ", (f"{memory.state}{successor}", "red")]
        out.line(*facts)
        out.wrapped("    ", (memory.text, "" if memory.state == "current" else "dim"))
        for source in memory.sources[:1]:
            if source.quote:
                out.wrapped("    ", (f"from “{' '.join(source.quote.split())}”", "dim"))


def _origin(memory: Memory) -> str:
    """Name the latest source as `show` takes it."""
    if not memory.sources:
        return "pinned everywhere" if memory.everywhere else "pinned"
    latest, *others = memory.sources
    return f"{latest.session} {latest.id}" + (f" and {len(others)} more" if others else "")
