"""Running out of descriptors or disk gives errors, and the daemon recovers by itself."""

import resource
from pathlib import Path

import pytest

from tests.support.entries import ids, user
from tests.support.watching import MIB, cap_memory, eventually, set_limit

pytestmark = pytest.mark.timeout(90)


@pytest.fixture
def capped(own_daemon):
    cap_memory(own_daemon, 128 * MIB)
    return own_daemon


def test_running_out_of_descriptors(capped):
    wire = capped.wire()
    wire.ok("append", session="chat", entries=[user("one", id="a")])
    highest = max(int(path.name) for path in Path(f"/proc/{capped.process.pid}/fd").iterdir())
    plenty = set_limit(capped, resource.RLIMIT_NOFILE, highest + 8)
    while (reply := capped.wire().ask("unlock", session="absent"))["error"]["code"] != "busy":
        pass
    assert "file descriptors" in reply["error"]["message"]
    assert capped.wire().refusal("list")["code"] == "busy"

    set_limit(capped, resource.RLIMIT_NOFILE, 3)
    for session in ("chat", "new"):
        error = wire.refusal("append", session=session, entries=[user("lost")])
        assert (error["code"], "file descriptors" in error["message"]) == ("busy", True)
    for op in ("read-path", "extract", "compact", "check", "lock"):
        assert wire.refusal(op, session="chat")["code"] == "busy"
    queued = capped.wire()
    queued.send("list")

    set_limit(capped, resource.RLIMIT_NOFILE, plenty)
    assert queued.receive() is not None
    wire.ok("append", session="chat", entries=[user("two", id="b")])
    newcomer = capped.wire()
    assert ids(newcomer.ok("read-path", session="chat")["entries"]) == ["a", "b"]
    assert [found["session"] for found in newcomer.ok("list")["sessions"]] == ["chat"]


def test_running_out_of_disk(capped):
    wire, large = capped.wire(), [user("x" * 100_000, id="b")]
    wire.ok("append", session="chat", entries=[user("one", id="a")])
    transcript = Path(wire.ok("describe", session="chat")["file"])
    before = transcript.read_bytes()

    # The log is a file too, and loses its lines meanwhile.
    plenty = set_limit(capped, resource.RLIMIT_FSIZE, len(before) + 10)
    for session in ("chat", "new"):
        error = wire.refusal("append", session=session, entries=large)
        assert (error["code"], "sessionmemd prune" in error["message"]) == ("storage", True)
    assert transcript.read_bytes() == before
    assert ids(wire.ok("read-path", session="chat")["entries"]) == ["a"]
    assert wire.refusal("describe", session="new")["code"] == "not_found"

    set_limit(capped, resource.RLIMIT_FSIZE, plenty)
    for session in ("chat", "new"):
        wire.ok("append", session=session, entries=large)
    assert ids(wire.ok("read-path", session="chat")["entries"]) == ["a", "b"]
    wire.ok("check", session="chat")
    eventually(lambda: '"op":"check"' in capped.log.read_text())
