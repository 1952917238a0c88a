"""The path: the end of a leaf's ancestry that its latest compaction keeps."""

from sessionmemd.transcript.envelope import Kind
from sessionmemd.transcript.tree import NO_ENTRY, Tree


def find_path(tree: Tree, leaf: int) -> list[range]:
    """Return the path as runs, oldest first.

    Each compaction that the walk passes sets a new place to stop, as in pi's JsonlSessionStorage.
    """
    runs = []
    stop = NO_ENTRY
    for run in tree.runs_back(leaf):
        newest = run.stop
        while True:
            floor = stop + 1 if stop in run else run.start
            compaction = tree.kinds.rfind(Kind.COMPACTION, floor, newest)
            if compaction == NO_ENTRY:
                break
            stop, newest = tree.links.get(compaction, NO_ENTRY), compaction
        if stop in run:
            runs.append(range(stop, run.stop))
            break
        runs.append(run)
    return runs[::-1]
