"""Texts that once hung the daemon, or made it fail."""

import json

import pytest

from tests.support.entries import assistant, user
from tests.support.note_taking import take_notes
from tests.support.records import ClaudeLog


@pytest.mark.parametrize("word", ["x" * 500, "https://example.com/" + "a/" * 400, "日" * 3000])
def test_one_very_long_word_gets_its_notes(chat, word):
    notes = take_notes(chat, user(f"see {word}"), assistant(word), user("Always use pnpm."))

    assert "Always use pnpm." in notes["all"]


@pytest.mark.parametrize("nest", ["[%s]", '{"a":%s}'])
def test_json_nested_as_deep_as_an_import_allows_can_be_used(daemon, client, name, tmp_path, nest):
    deep = '"bottom"'
    for _ in range(780):
        deep = nest % deep
    log = ClaudeLog(name)
    log.user("Load the rows")
    log.call("c1", "load", rows="DEEP")
    log.result("c1", "Loaded")
    log.turn("Always use pnpm.")
    file = tmp_path / "deep.jsonl"
    file.write_bytes(log.data().replace(b'"DEEP"', deep.encode()))

    assert client.import_file(file, name).damage == []

    for mask in (True, False):
        request = json.dumps({"op": "read-messages", "session": name, "mask": mask})
        reply = client.call_raw(request.encode())
        assert reply.startswith(b'{"ok":true')
        assert b"Always use pnpm." in reply
    chat = client.session(name)
    assert "Always use pnpm." in take_notes(chat, user("Go on."))["all"]
    assert chat.search("pnpm")
    assert "Always use pnpm." in chat.compact(keep_tokens=0).summary
    for arguments in (["show"], ["export", "--format", "html"], ["export", "--format", "markdown"]):
        assert "Always use pnpm." in daemon.run(*arguments, name, check=True).stdout


@pytest.mark.parametrize(("form", "opening"), [("html", "<pre>"), ("markdown", "```\n> ")])
def test_thousands_of_open_brackets_are_exported_unparsed(daemon, chat, form, opening):
    chat.append_many([user("Show it"), assistant("[" * 99_000), assistant("A [[b]] **bold** one")])

    page = daemon.run("export", chat.name, "--format", form, check=True).stdout

    assert opening + "[" * 99_000 in page
    assert f"{opening}A [[b]]" not in page
