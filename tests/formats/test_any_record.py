"""Neither agent documents its format, so any field of any record may hold any JSON value."""

import contextlib
import copy
import random

import pytest

from sessionmemd.formats import read_entry
from sessionmemd.formats.agent import NoConversation
from sessionmemd.formats.overview import Overview
from sessionmemd.formats.reading import dialects
from tests.support.records import busy_claude_log, busy_codex_log

ODD = [None, True, -1, 1e308, 10**30, "", "user", [], [[]], [None], {}, {"type": []}, {"a": {}}]


def holders(value):
    """Yield each container below `value` with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from holders(value[key])


@pytest.mark.parametrize("agent_format", dialects().values(), ids=lambda each: each.agent)
def test_no_value_in_any_field_raises(agent_format):
    chance = random.Random(12)
    originals = busy_claude_log().records + busy_codex_log().records
    for _ in range(150):
        records, converter, overview = (
            copy.deepcopy(originals),
            agent_format.converter(),
            Overview(),
        )
        for record in records:
            holder, key = chance.choice(list(holders(record)))
            holder[key] = chance.choice(ODD)
            kept = converter.convert(record)
            if kept and kept.undoes:
                assert kept.undoes(iter(records)) >= 0
            entry = {"type": "message", "dialect": agent_format.dialect, "message": record}
            assert isinstance(read_entry(entry).searchable_text(), str)
            overview.add(entry)
        assert list(agent_format.restore("s", {"s": records}.get))
        with contextlib.suppress(NoConversation):
            assert isinstance(agent_format.identify(iter(records), "name.jsonl").id, str)
