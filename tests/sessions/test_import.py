import json
import os

import pytest

from tests.support.entries import HEADER, TIME, compaction, ids, jsonl, stored, user

OLD_HEADER = {key: value for key, value in HEADER.items() if key != "version"}
HOOK = {"type": "message", "message": {"role": "hookMessage", "content": "hook"}, "timestamp": TIME}
VERSION_1 = jsonl(
    OLD_HEADER,
    user("one", timestamp=TIME),
    user("same", timestamp=TIME),
    user("same", timestamp=TIME),
    {"type": "from_a_plugin", "timestamp": TIME},
    {"type": "compaction", "summary": "s", "firstKeptEntryIndex": 3, "timestamp": TIME},
    HOOK,
)


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source.jsonl"


@pytest.fixture
def bring(store, source):
    def bring(data, **fields):
        source.write_bytes(data)
        return store.ask("import", file=str(source), **fields)

    return bring


def entries_of(store, name):
    return store.ok("list-entries", session=name)["entries"]


def test_version_1_gets_ids_and_links_and_keeps_unknown_types(store, bring):
    expected = {"session": "case", "entry_count": 6, "damage": [], "agent": "pi"}
    assert expected.items() <= bring(VERSION_1).items()
    entries = entries_of(store, "case")
    assert [entry["parentId"] for entry in entries] == [None, *ids(entries[:-1])]
    assert entries[3]["type"] == "from_a_plugin"
    assert entries[4]["firstKeptEntryId"] == entries[2]["id"]
    assert "firstKeptEntryIndex" not in entries[4]
    assert entries[5]["message"]["role"] == "custom"
    assert store.ok("describe", session="case")["header"] == HEADER


def test_version_1_ids_are_the_same_imported_live_and_after_a_write(store, bring):
    bring(VERSION_1, session="one")
    bring(VERSION_1.replace(b"\n", b"\r\n\r\n"), session="two")
    assert store.file("one").read_bytes() == store.file("two").read_bytes()
    store.plant("live", VERSION_1)
    assert entries_of(store, "live") == entries_of(store, "one")
    store.ok("append", session="live", entries=[user("more")])
    assert store.file("live").read_bytes().startswith(store.file("one").read_bytes())


def test_version_1_counts_only_the_lines_that_parse(store, bring):
    header, rest = VERSION_1.split(b"\n", 1)
    bring(header + b'\n{"type":"mess\n' + rest)
    entries = entries_of(store, "case")
    assert entries[4]["firstKeptEntryId"] == entries[2]["id"]


def test_version_1_that_repeats_its_start_is_stored_once(store, bring):
    start = b"".join(VERSION_1.splitlines(keepends=True)[:3])
    assert bring(start + VERSION_1)["entry_count"] == 6


def test_version_2_keeps_its_ids_and_renames_the_hook_role(store, bring):
    hook = HOOK | {"id": "b", "parentId": "a"}
    bring(jsonl(HEADER | {"version": 2}, stored("a", None), hook))
    renamed = hook | {"message": {"role": "custom", "content": "hook"}}
    assert store.file("case").read_bytes() == jsonl(HEADER, stored("a", None), renamed)


def test_a_clean_file_is_stored_byte_for_byte_and_its_source_is_untouched(store, bring, source):
    odd = b'{"type": "x", "id": "b", "parentId": "a", "n": 1.0e2, "big": 1%s}\n' % (b"0" * 40)
    data = jsonl(HEADER, stored("a", None, "\ud83d")) + odd
    bring(data)
    written = source.stat().st_ctime_ns
    store.ok("import", file=str(source), session="again")
    assert store.file("case").read_bytes() == source.read_bytes() == data
    assert source.stat().st_ctime_ns == written


def test_a_header_gets_what_pi_needs_of_it(store, bring):
    bring(
        jsonl({"type": "session", "version": 3, "cwd": "", "x": 1}, stored("a", None)), session="s"
    )
    header = store.ok("describe", session="s")["header"]
    assert all(header[field] for field in ("id", "timestamp", "cwd", "x"))


def test_a_repeat_changes_nothing_or_adds_what_the_source_has_gained(store, bring):
    data = jsonl(HEADER, stored("a", None))
    bring(data)
    inode = store.file("case").stat().st_ino
    assert bring(data)["entry_count"] == 1
    assert store.file("case").stat().st_ino == inode
    assert bring(data + jsonl(stored("b", "a")))["entry_count"] == 2
    store.ok("append", session="case", entries=[user("ours", id="c")])
    assert bring(data)["entry_count"] == 3
    assert store.path_ids("case") == ["a", "b", "c"]


def test_a_copy_that_has_moved_its_leaf_still_takes_what_the_source_has_gained(store, bring):
    data = jsonl(HEADER, stored("a", None), stored("b", "a"))
    bring(data)
    store.ok("set-leaf", session="case", leaf="a")

    assert bring(data + jsonl(stored("c", "a")))["entry_count"] == 4
    assert store.path_ids("case") == ["a", "c"]


def test_a_number_out_of_range_costs_neither_the_header_nor_a_message(store, bring):
    odd = b'"odd":[1e999,%s],"cwd"' % (b"7" * 5000)
    said = stored("a", None, "Rename the quokka")
    said["message"]["cwd"] = "/"
    bring(jsonl(HEADER, said).replace(b'"cwd"', odd))

    assert store.ok("list", cwd="/app")["sessions"][0]["session"] == "case"
    assert store.ok("search", query="quokka", session="case")["hits"][0]["id"] == "a"


@pytest.mark.parametrize(
    "other",
    [
        jsonl(HEADER | {"id": "another"}, stored("a", None)),
        jsonl(HEADER, stored("a", None, "edited"), stored("b", "a")),
        jsonl(HEADER, compaction("k", id="k", parentId=None)),
    ],
    ids=["header", "content", "entries"],
)
def test_import_never_overwrites_another_session(store, bring, other):
    data = jsonl(HEADER, stored("a", None))
    bring(data)
    assert bring(other, session="case")["error"]["code"] == "exists"
    assert store.file("case").read_bytes() == data


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (jsonl({"type": "event", "timestamp": TIME}), "type 'event'"),
        (jsonl({"type": "session_meta", "timestamp": TIME, "payload": {}}), "no message"),
        (jsonl({"role": "user", "content": "hi"}), "not a pi session file"),
        (json.dumps([HEADER, stored("a", None)], indent=1).encode(), "not a pi session file"),
        (jsonl(HEADER, stored("a", None)).decode().encode("utf-16"), "UTF-8"),
        (jsonl(HEADER | {"version": "3"}), "must be a number"),
        (b"a,b\n" * 5000, "not a pi session file"),
    ],
    ids=["empty", "unknown", "lone header", "chat", "array", "utf-16", "quoted version", "csv"],
)
def test_another_format_is_refused_with_its_name_and_the_cause(store, bring, source, data, cause):
    error = bring(data, session="s")["error"]
    assert error["code"] == "invalid_session"
    assert str(source) in error["message"]
    assert cause in error["message"]
    assert store.ok("list")["sessions"] == []


def test_what_is_no_regular_file_is_refused_without_waiting(store, source, tmp_path):
    assert store.refusal("import", file=str(source))["code"] == "not_found"
    os.mkfifo(source)
    loop = tmp_path / "loop"
    loop.symlink_to(loop)
    for file in (source, tmp_path, os.devnull, "relative.jsonl", "/nul\0", loop, "/" + "x" * 300):
        assert store.refusal("import", file=str(file))["code"] == "bad_request"


def test_a_lone_header_without_an_id_is_imported_once(store, source):
    source.write_bytes(jsonl({"type": "session", "version": 3}))

    first, second = (store.ok("import", file=str(source)) for _ in range(2))

    assert first["session"] == second["session"]


def test_a_timestamp_out_of_range_reads_as_none(store, bring):
    entry = {"type": "custom_message", "id": "a", "parentId": None, "timestamp": 7, "content": "x"}
    bring(jsonl(HEADER, entry).replace(b'"timestamp":7', b'"timestamp":1e999'))

    assert store.ok("read-context", session="case")["messages"][0]["timestamp"] is None


def test_new_lines_are_appended_without_reading_or_writing_the_rest(store, bring):
    chain = [stored(f"e{n}", f"e{n - 1}" if n else None) for n in range(300)]
    bring(jsonl(HEADER, *chain[:-1]))
    inode = store.file("case").stat().st_ino

    # Were the middle read again, its spoiled line would be reported.
    reply = bring(jsonl(HEADER, *chain).replace(b'"content":"e150"', b'"content":"e150\\'))

    assert (reply["entry_count"], reply["damage"]) == (300, [])
    assert entries_of(store, "case") == chain
    assert store.file("case").stat().st_ino == inode


def test_a_copy_with_turns_of_its_own_is_not_grown(store, bring):
    data = jsonl(HEADER, stored("a", None))
    bring(data)
    store.ok("append", session="case", entries=[user("ours", id="c")])

    assert bring(data + jsonl(stored("b", "a")))["error"]["code"] == "exists"
    assert store.path_ids("case") == ["a", "c"]


def test_one_id_in_two_folders_gives_two_sessions(store, bring):
    here = jsonl(HEADER | {"id": "main", "cwd": "/other"}, stored("a", None))
    there = jsonl(HEADER | {"id": "main"}, stored("x", None))

    names = [
        bring(data)["session"] for data in (here, there, here, there + jsonl(stored("y", "x")))
    ]

    assert names == ["main", "main@15ed60c2feb6"] * 2
    assert store.path_ids(names[1]) == ["x", "y"]
    assert len(store.ok("list", agent="pi")["sessions"]) == 2


@pytest.mark.parametrize("data", [VERSION_1, VERSION_1[:-20], VERSION_1 * 2, b"", b"text\n"])
def test_a_file_too_large_for_a_worker_comes_in_the_same(store, bring, monkeypatch, data):
    def outcome(name):
        reply = bring(data, session=name)
        return reply | {"session": ""}, reply["ok"] and store.file(name).read_bytes()

    sent = outcome("sent")
    monkeypatch.setattr("sessionmemd.sessions.importing.native_files._MOST_SENT_BYTES", -1)
    assert outcome("streamed") == sent
