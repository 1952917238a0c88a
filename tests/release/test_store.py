"""What the released daemon stored opens whole under the current one."""

import json
from pathlib import Path

import pytest

from tests.support.entries import assistant, result, user

pytestmark = pytest.mark.slow

READS = ["list-entries", "read-path", "read-context", "describe", "read-notes"]
RULE = "Never touch the vendor folder"


def work(topic, turns):
    for turn in range(turns):
        call = f"{topic}-{turn}"
        yield user(f"Now mend part {turn} of the {topic}.")
        yield assistant(calls=[(call, "edit", {"path": f"src/{topic}.py"})], tokens=1000)
        yield result(call, "a line of code\n" * 100)
        yield assistant(f"Part {turn} is mended.", tokens=1000)


def take_notes(wire, session):
    wire.ok("extract", session=session)
    assert wire.ok("wait-for-extraction", session=session, timeout=60)["outcome"] == "done"
    return wire.ok("read-notes", session=session)["notes"]


def fill(wire):
    """Sessions with a branch, a compaction, notes, a fork, a saved index and a trashed one."""
    wire.ok("create", session="chat", cwd="/app")
    wire.ok("append", session="chat", entries=[user(f"{RULE}.", id="rule"), *work("lexer", 8)])
    fork_point = wire.ok("describe", session="chat")["leaf"]
    wire.ok("append", session="chat", entries=[user("Always use quinces.", id="left")])
    take_notes(wire, "chat")
    wire.ok("set-leaf", session="chat", leaf=fork_point)
    named = [{"type": "session_info", "name": "Lexer"}, *work("parser", 8)]
    wire.ok("append", session="chat", entries=named)
    assert wire.ok("compact", session="chat", keep_tokens=500)["id"]
    wire.ok("fork", session="chat", to="fork/é")
    wire.ok("append", session="long", entries=list(work("linker", 250)))
    wire.ok("append", session="gone", entries=[user("Always use loquats.")])
    take_notes(wire, "gone")
    wire.ok("delete", session="gone")
    assert wire.ok("search", query="linker")["complete"]


def read_all(wire):
    sessions = [row["session"] for row in wire.ok("list")["sessions"]]
    return {(name, op): wire.ok(op, session=name) for name in sessions for op in READS}


def found(wire, query, **scope):
    reply = wire.ok("search", query=query, **scope)
    assert reply["complete"]
    return sorted((hit["session"], hit["id"]) for hit in reply["hits"])


def test_store_of_the_release_opens_whole(released, current, new_daemon):
    daemon = released.daemon(new_daemon).start()
    fill(daemon.wire())
    loaded = json.loads(released.run("adapters.py", daemon, "write"))
    before = read_all(daemon.wire())
    assert daemon.stop() == 0
    for pattern in "sessions/*/transcript.index", "sessions/*/notes/*_*.json":
        assert list(daemon.data_dir.glob(pattern))
    indexes = [*daemon.data_dir.glob("search/*.db"), *daemon.data_dir.glob("*/*/search.index")]
    assert indexes
    files = {file: file.read_bytes() for file in daemon.data_dir.glob("*/*/transcript.jsonl")}

    daemon.env |= current.env
    wire = daemon.start().wire()
    check_reads(wire, before)
    assert json.loads(current.run("adapters.py", daemon)) == loaded
    check_catalog(wire)
    check_search(wire)
    assert not any(file.exists() for file in indexes)
    assert {file: file.read_bytes() for file in files} == files
    check_notes_go_on(wire)
    check_trash(wire, daemon.data_dir)
    daemon.stop()
    assert [event for event in daemon.log_events() if event["level"] == "error"] == []


def check_reads(wire, before):
    after = read_all(wire)
    assert after.keys() == before.keys()
    for (session, op), old in before.items():
        if (cursor := old.pop("cursor", None)) and op != "list-entries":
            assert wire.ok(op, session=session, since=cursor)["delta"]
        new = after[session, op]
        if op == "describe":  # The totals of an adapter's session may be corrected.
            assert new["stats"] == old["stats"] or session not in ("chat", "long")
            del old["stats"]
        assert {field: new[field] for field in old} == old, (session, op)
    assert RULE in after["chat", "read-notes"]["notes"]


def check_catalog(wire):
    rows = {row["session"]: row for row in wire.ok("list")["sessions"]}
    chat = rows["chat"]
    assert (chat["title"], chat["project"], chat["total_tokens"]) == ("Lexer", "/app", 32_000)
    assert chat["message_count"] == 66
    assert chat["started"] <= chat["updated"]
    assert rows["long"]["message_count"] == 1000
    in_project = {row["session"] for row in wire.ok("list", project="/app")["sessions"]}
    assert {"chat", "fork/é", "claude/-app/main"} <= in_project
    assert "long" not in in_project


def check_search(wire):
    assert {("chat", "rule"), ("fork/é", "rule")} <= set(found(wire, "vendor"))
    assert found(wire, "quinces", session="chat") == []
    assert found(wire, "quinces", session="chat", all_branches=True) == [("chat", "left")]
    assert [session for session, _ in found(wire, "medlars")] == ["claude/-app/main"]
    assert found(wire, "damsons")
    assert found(wire, "loquats") == []


def check_notes_go_on(wire):
    assert "quinces" in wire.ok("read-notes", session="chat", leaf="left")["notes"]
    more = [user("Always write tests first."), *work("emitter", 8)]
    wire.ok("append", session="chat", entries=more)
    summary = wire.ok("compact", session="chat", keep_tokens=500)["summary"]
    for notes in summary, take_notes(wire, "chat"):
        for words in RULE, "write tests first", "src/lexer.py", "src/emitter.py":
            assert words in notes
        assert "quinces" not in notes


def check_trash(wire, data_dir):
    assert wire.ok("prune", older_than=3600, dry_run=True)["trashed"] == ["gone"]
    (folder,) = data_dir.glob("trash/gone-*")
    folder.rename(Path(data_dir, "sessions", folder.name.partition(".")[0]))
    assert "loquats" in wire.ok("read-notes", session="gone")["notes"]
    assert len(found(wire, "loquats", session="gone")) == 1


def test_each_version_keeps_the_other_out_of_its_data_folder(released, current, new_daemon):
    old, new = released.daemon(new_daemon), current.daemon(new_daemon)
    new.data_dir = old.data_dir
    for first, second in (old, new), (new, old):
        first.start()
        refusal = second.run("serve", "--data-dir", first.data_dir).stderr
        assert f"(pid {first.process.pid}) already holds the data folder" in refusal
        first.stop()
