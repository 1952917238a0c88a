"""Tokens and cost as a table, with a bar for each row's tokens."""

from collections import Counter
from collections.abc import Sequence

from sessionmem.protocol.replies import UsageRow
from sessionmemd.cli.names import short_project
from sessionmemd.cli.quantities import format_cost, format_count
from sessionmemd.cli.terminal import Span, Terminal, cut_to, remark, table_width

_HEADINGS = ("INPUT", "OUTPUT", "CACHED", "TOTAL", "COST")
_PIPE_BAR = 20
_SHORTEST_BAR = 8
_LONGEST_BAR = 40
# The most that the five columns of figures usually take, with their gaps.
_FIGURES_CELLS = 46
_ESTIMATE_CELLS = 11
_EIGHTHS = " ▏▎▍▌▋▊▉"


def draw_usage(out: Terminal, by: str, rows: Sequence[UsageRow], total: UsageRow) -> None:
    labels = _name_projects(rows) if by == "project" else [row.key or "" for row in rows]
    has_estimate = total.cost_estimate is not None
    if out.width:
        figures = _FIGURES_CELLS + _ESTIMATE_CELLS * has_estimate
        room = max(out.width - figures - _SHORTEST_BAR, len("2026-03-01"))
        # Paths and subagents' names differ at their ends.
        labels = [cut_to(_last_parts(label, room), room) for label in labels]
    table: list[list[Span]] = [
        [label or (f"(no {by})", "dim"), *_figures(row, has_estimate)]
        for label, row in zip(labels, rows, strict=True)
    ]
    table.append([(text, "bold") for text in ("Total", *_figures(total, has_estimate))])
    headings = (by.upper(), *_HEADINGS, *["ESTIMATE"] * has_estimate)
    longest = _PIPE_BAR
    if out.width:
        longest = min(out.width - table_width([headings, *table]), _LONGEST_BAR)
    most = max(row.total_tokens for row in rows) or 1
    bars = [*(_bar(row.total_tokens / most * longest) for row in rows), ""]
    with_bars = [[*cells, (bar, "cyan")] for cells, bar in zip(table, bars, strict=True)]
    out.table((*headings, ""), with_bars, right=range(1, len(headings)))
    if has_estimate:
        remark("COST is what the agents recorded. ESTIMATE is the rest, at API prices.")
    if unknown := total.unpriced_tokens - total.estimated_tokens:
        at_least = "" if unknown == total.total_tokens else " + means at least."
        remark(f"No price is known for {format_count(unknown)} of the tokens.{at_least}")


def _name_projects(rows: Sequence[UsageRow]) -> list[str]:
    """Projects whose folders have one name are shown whole."""
    uses = Counter(short_project(row.key) for row in rows)
    return [
        short_project(row.key) if uses[short_project(row.key)] == 1 else row.key or ""
        for row in rows
    ]


def _last_parts(label: str, room: int) -> str:
    parts = label.split("/")
    while len(parts) > 1 and len(label) > room:
        del parts[0]
        label = "/".join(["…", *parts])
    return label


def _figures(row: UsageRow, has_estimate: bool) -> list[str]:
    cached = row.cache_read_tokens + row.cache_write_tokens
    counts = (row.input_tokens, row.output_tokens, cached, row.total_tokens)
    more = "+" * (row.unpriced_tokens > row.estimated_tokens)
    if row.cost_estimate is None:
        costs = ["unknown" if row.cost_total is None else format_cost(row.cost_total) + more, "-"]
    else:
        recorded = "-" if row.cost_total is None else format_cost(row.cost_total)
        costs = [recorded, f"~{format_cost(row.cost_estimate)}{more}"]
    return [*map(format_count, counts), *costs[: 1 + has_estimate]]


def _bar(cells: float) -> str:
    """Any amount above zero shows."""
    whole, eighths = divmod(max(round(cells * 8), 1) if cells > 0 else 0, 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()
