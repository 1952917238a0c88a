"""The shared damaged files give their expected results, imported and found in a live session."""

import json

import pytest

from tests.support.entries import HEADER, jsonl, stored, user
from tests.support.outside import shared_file

EXPECTED = json.loads(shared_file("damaged/expected.json").read_text())
CAUSES = {"other-format": "not a pi session file", "future-version": "version 9"}
# The line that a read names: the entry whose parent is lost, or the header's.
LINES = {
    "cut-character": 4,
    "missing-parent": 3,
    "parent-cycle": 2,
    "damaged-header": 1,
    "no-header": 1,
}


def of_class(*classes):
    stems = [stem for stem, case in EXPECTED.items() if case["class"] in classes]
    return pytest.mark.parametrize("stem", stems)


def source(stem):
    return shared_file(f"damaged/{stem}.jsonl")


def class_of(damage):
    return "guess" if any(fault["guess"] for fault in damage) else "safe" if damage else "none"


def backups(file):
    return [backup.read_bytes() for backup in file.parent.glob("backups/*")]


def require_clean(file):
    """As a reader with no tolerance would have it."""
    header, *entries = (json.loads(line.decode()) for line in file.read_bytes().split(b"\n")[:-1])
    assert (header["type"], header["version"]) == ("session", 3)
    assert [entry["parentId"] for entry in entries] == [None, *(e["id"] for e in entries[:-1])]


@of_class("none", "safe", "guess")
def test_import_recovers_the_path_and_reports_the_class(store, name, stem):
    before = source(stem).read_bytes()
    imported = store.ok("import", file=str(source(stem)), session=name)
    assert class_of(imported["damage"]) == EXPECTED[stem]["class"]
    assert store.path_ids(name) == EXPECTED[stem]["path"]
    assert store.ok("check", session=name)["damage"] == []
    require_clean(store.file(name))
    assert store.ok("import", file=str(source(stem)), session=name) == imported
    assert source(stem).read_bytes() == before


@of_class("none", "safe")
def test_live_file_is_served_untouched_and_the_first_write_mends_it(store, name, stem):
    before, path = source(stem).read_bytes(), EXPECTED[stem]["path"]
    file = store.plant(name, before)
    assert store.path_ids(name) == path
    assert class_of(store.ok("describe", session=name)["damage"]) == EXPECTED[stem]["class"]
    assert class_of(store.ok("check", session=name)["damage"]) == EXPECTED[stem]["class"]
    assert file.read_bytes() == before

    store.ok("append", session=name, entries=[user("more", id="z")])
    assert store.path_ids(name) == [*path, "z"]
    assert store.ok("check", session=name)["damage"] == []
    kept = file.read_bytes() + b"".join(backups(file))
    assert all(line.strip(b"\xef\xbb\xbf\r") in kept for line in before.split(b"\n"))


@of_class("guess")
def test_live_file_that_takes_a_guess_is_refused_by_line_until_repair(store, name, stem):
    before = source(stem).read_bytes()
    file = store.plant(name, before)
    for op in ("read-path", "read-context"):
        error = store.refusal(op, session=name)
        assert (error["code"], error["details"]["line"]) == ("invalid_session", LINES[stem])
        assert f"line {LINES[stem]}" in error["message"]
        assert f"sessionmemd repair {name}" in error["message"]
    assert store.refusal("fork", session=name, to=f"{name}-fork")["code"] == "invalid_session"
    assert class_of(store.ok("check", session=name)["damage"]) == "guess"
    assert file.read_bytes() == before

    assert class_of(store.ok("repair", session=name)["damage"]) == "guess"
    assert store.path_ids(name) == EXPECTED[stem]["path"]
    require_clean(file)
    repaired = file.stat()
    assert store.ok("repair", session=name)["damage"] == []
    assert file.stat().st_ino == repaired.st_ino
    assert backups(file) == [before]


@of_class("refuse")
def test_other_formats_are_refused_by_cause_and_left_alone(store, name, stem):
    errors = [store.refusal("import", file=str(source(stem)), session=name)]
    assert store.refusal("describe", session=name)["code"] == "not_found"
    file = store.plant(name, source(stem).read_bytes())
    errors += [store.refusal(op, session=name) for op in ("read-path", "check", "repair")]
    errors.append(store.refusal("append", session=name, entries=[user("more")]))
    for error in errors:
        assert error["code"] == "invalid_session"
        assert CAUSES[stem] in error["message"]
    assert file.read_bytes() == source(stem).read_bytes()


def test_a_write_mends_what_is_safe_and_leaves_the_guess_to_repair(store, name):
    nameless = {key: value for key, value in stored("c", "lost").items() if key != "id"}
    store.plant(name, jsonl(HEADER, stored("a", None)) + b"junk\n" + jsonl(nameless))
    store.ok("append", session=name, entries=[user("more", id="z", parentId="a")])
    assert store.path_ids(name) == ["a", "z"]
    assert [fault["kind"] for fault in store.ok("check", session=name)["damage"]] == [
        "missing_parent"
    ]


@pytest.mark.parametrize("edge", [32 * 1024, 1024 * 1024])
@pytest.mark.parametrize("shift", [-101, -2, -1, 0, 1])
def test_damage_across_the_edge_of_a_read_is_recovered(store, name, edge, shift):
    padding = edge + shift - len(jsonl(HEADER, stored("a", None, "x")))
    data = jsonl(HEADER, stored("a", None, "x" * (padding + 1)))
    data += (
        "你".encode()[:2] + b"\0" * 9 + jsonl(stored("b", "a")).strip() + jsonl(stored("c", "b"))
    )
    file = store.plant(name, data)
    store.ok("import", file=str(file), session=f"{name}-copy")
    assert store.path_ids(name) == store.path_ids(f"{name}-copy") == ["a", "b", "c"]
