from pathlib import Path

import pytest

from sessionmem import NotFound
from sessionmem.protocol.codec import OPERATIONS
from sessionmemd.server.handlers import HANDLERS
from sessionmemd.server.metrics import Metrics, Served


def test_every_operation_that_status_lists_has_a_handler(client):
    assert {OPERATIONS[op] for op in client.status().ops} == set(HANDLERS)


def test_status_follows_what_the_daemon_does(own_daemon):
    client = own_daemon.client()
    chat, gone = client.session("chat"), client.session("gone")
    chat.append_message("user", "Rename the parser")
    chat.extract()
    chat.wait_for_extraction()
    gone.append_message("user", "hi")
    gone.delete()
    with pytest.raises(NotFound):
        gone.path()
    chat.path()
    own_daemon.wire().ok("list")

    status = client.status()
    assert (status.pid, status.connections, status.model) == (own_daemon.process.pid, 2, None)
    assert status.uptime > 0
    reads = status.requests["read-path"]
    assert (reads.count, reads.errors) == (2, {"not_found": 1})
    assert 0 < reads.p50 <= reads.p90 <= reads.p99
    assert min(status.cache.hits, status.cache.misses, status.cache.bytes) > 0
    assert (status.extraction.done, status.extraction.failed, status.extraction.queued) == (1, 0, 0)
    assert status.disk.session_bytes > Path(chat.describe().file).stat().st_size
    assert min(status.disk.trash_bytes, status.disk.free_bytes) > 0


async def test_percentiles_cover_recent_requests_and_counts_cover_all():
    metrics = Metrics()
    for duration in [9999] * 500 + list(range(1024)):
        metrics.record(Served("append", duration))
    figures = metrics.figures()["append"]
    assert (figures.count, figures.p50, figures.p90, figures.p99) == (1524, 512, 921, 1013)
