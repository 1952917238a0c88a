"""What a few huge entries leave behind. benchmarks/speed/large_entries.py times them."""

import json
import re
import time
from pathlib import Path

import pytest

from tests.support.entries import assistant, user

pytestmark = pytest.mark.slow

MB = 1_000_000


def resident(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+) kB", status)[1]) * 1024


def test_memory_goes_back_after_huge_entries(own_daemon):
    chat = own_daemon.client(timeout=120).session("s")
    chat.append(user("Fetch the orders"))
    before = resident(own_daemon)
    rows = json.dumps([{"order": number, "note": "fragile " * 30} for number in range(76_000)])
    assert len(rows) > 20 * MB
    for number in range(5):
        result = {"role": "tool", "tool_call_id": f"c{number}", "content": rows + "🙂"}
        chat.append_many([{"type": "message", "message": result}, assistant("Done"), user("More")])
    assert chat.compact(keep_tokens=0).summary
    assert chat.search("fragile")
    chat.delete(purge=True)

    give_up = time.monotonic() + 60
    while resident(own_daemon) > before + 60 * MB and time.monotonic() < give_up:
        time.sleep(0.2)
    assert resident(own_daemon) <= before + 60 * MB
