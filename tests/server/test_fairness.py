"""Heavy work of some clients takes no more of the daemon than the settings allow."""

from tests.support.daemon import Daemon
from tests.support.entries import assistant, user
from tests.support.faulty_extractor import COMMAND, Gate


def test_compactions_with_a_long_backlog_count_against_the_workers():
    daemon = Daemon({"notes": {"workers": 1}, "compact": {"keep_messages": 1}}, command=COMMAND)
    try:
        client, gate = daemon.start().client(), Gate(daemon.home)
        wires = {name: daemon.wire() for name in ("held", "queued")}
        for name, text in (("held", gate.cue), ("queued", "Wait your turn")):
            backlog = assistant("Done. " * 100_000)
            client.session(name).append_many([user(text), backlog, user("Thanks")])
        wires["held"].send("compact", session="held", keep_tokens=0)
        with gate.holding():
            wires["queued"].send("compact", session="queued", keep_tokens=0)
            assert client.session("queued").extract().decision != "skipped"
            assert client.session("queued").wait_for_extraction(0.5).outcome == "timeout"
            assert client.session("queued").read_notes().through is None
            assert client.status().extraction.running == 1
        assert all(wire.receive()["summary"] for wire in wires.values())
    finally:
        daemon.close()


def test_compaction_after_a_few_turns_waits_for_no_other_sessions_extraction(new_daemon):
    daemon = new_daemon({"notes": {"workers": 1}, "compact": {"keep_messages": 1}}, command=COMMAND)
    client, gate = daemon.start().client(), Gate(daemon.home)
    client.session("held").append_many([user(gate.cue), assistant("Done. " * 100_000)])
    client.session("urgent").append_many([user("I am waiting"), assistant("Done"), user("Thanks")])
    client.session("held").extract()

    with gate.holding():
        assert "I am waiting" in client.session("urgent").compact(keep_tokens=0).summary
