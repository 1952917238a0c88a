"""An outline, drawn for people or listed for programs."""

from collections.abc import Iterable

from sessionmemd.cli.quantities import counted
from sessionmemd.cli.terminal import Span, Terminal
from sessionmemd.cli.views.outline import Fold, Node, TreeOutline, TreeRow

_WIDEST_ID = 36
_TOOLS_NAMED = 4


def draw_title(
    out: Terminal, session: str, name: str, entry_count: int, outline: TreeOutline
) -> None:
    tips = sum(not node.children for node in outline.nodes)
    branches = "1 branch" if tips == 1 else f"{tips:,} branches"
    out.line(
        (session, "bold"),
        f"  {name}" if name else "",
        (f"  {counted(entry_count, 'entry')}, {branches}", "dim"),
    )


def draw_rows(out: Terminal, outline: TreeOutline, rows: Iterable[TreeRow | Fold]) -> None:
    id_width = min(max((len(node.id) for node in outline.nodes), default=0), _WIDEST_ID)
    for row in rows:
        if isinstance(row, Fold):
            out.clipped(" " * id_width, (f"  {'│ ' * row.depth}┊ {_describe_fold(row)}", "dim"))
            continue
        node = row.node
        rails = "│ " * (row.depth - 1) + "├─" if row.starts_branch else "│ " * row.depth
        marks: list[Span] = [(f"[{label}] ", "bold yellow") for label in node.labels.values()]
        if node is outline.leaf:
            marks.append(("(leaf) ", "bold red"))
        out.clipped(
            (f"{node.id:{id_width}}  {rails}", "dim"),
            (f"{_bullet(node)} {node.kind} ", node.style),
            *marks,
            (node.gist, "" if node.is_current else "dim"),
        )


def list_nodes(outline: TreeOutline) -> list[dict[str, object]]:
    return [
        {
            "id": node.id,
            "parent": _parent_id(node),
            "kind": node.kind,
            "text": node.gist,
            "label": node.labels.get(node.id),
            "current": node.is_current,
        }
        for node in outline.nodes
    ]


def _parent_id(node: Node) -> str | None:
    """The outline's root is no entry, and has no id."""
    return node.parent.id if node.parent and node.parent.id else None


def _bullet(node: Node) -> str:
    if node.kind == "compaction":
        return "◆"
    return "●" if node.is_current else "○"


def _describe_fold(fold: Fold) -> str:
    tools = ", ".join(f"{count} {name}" for name, count in fold.tools.most_common(_TOOLS_NAMED))
    return counted(fold.entries, "entry") + (f" · {tools}" if tools else "")
