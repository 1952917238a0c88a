import pytest

from sessionmemd.transcript.index import Index
from sessionmemd.transcript.scanner import Scanner
from tests.support.entries import HEADER, jsonl
from tests.support.trees import ancestry, random_tree


@pytest.mark.parametrize("seed", range(10))
def test_what_follows_an_entry_is_the_rest_of_the_ancestry(seed):
    entries, index = random_tree(seed, 30), Index()
    text = jsonl(HEADER, *entries)
    Scanner(index, lambda offset, length: text[offset : offset + length]).feed(text)
    tree, by_id = index.tree, {entry["id"]: entry for entry in entries}

    for leaf, leaf_id in enumerate(tree.ids):
        line = ancestry(by_id, leaf_id)
        for earlier, earlier_id in enumerate(tree.ids):
            runs = tree.since(earlier, leaf)
            found = None if runs is None else [tree.ids[p] for run in runs for p in run]
            assert found == (line[line.index(earlier_id) + 1 :] if earlier_id in line else None)
