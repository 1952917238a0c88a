import json

import pytest

from tests.support.entries import user


def test_values_are_text_or_json_as_the_operation_takes_them(cli, chat, name):
    chat.append_many([user("a", id="12345678"), user("b", id="1e234567")])
    for entry_id in ("12345678", "1e234567"):
        reply = cli.json("call", "get-entry", f"session={name}", f"id={entry_id}")
        assert reply["entry"]["id"] == entry_id
    assert cli.json("call", "list-entries", f"session={name}", "limit=1")["next"] == 1
    assert cli.json("call", "read-path", f"session={name}", "leaf=null")["entries"] == []


def test_json_passes_both_ways_unchanged(cli, name):
    data = '[1.10,123456789012345678901234567890,"\\ud83d"]'
    entry = f'{{"type":"custom","id":"a","data":{data}}}'
    cli("call", "append", f"session={name}", f"entries=[{entry}]")
    assert data in cli("call", "get-entry", json.dumps({"session": name, "id": "a"})).stdout


@pytest.mark.parametrize("arguments", [[], ["-"], ["describe", "-"]])
def test_a_request_is_read_from_stdin_as_an_editor_saves_it(cli, chat, arguments):
    chat.create()
    request = json.dumps({"op": "describe", "session": chat.name}, indent=2)
    saved = ("\ufeff" + request + "\n\n").replace("\n", "\r\n")
    assert cli.json("call", *arguments, input=saved.encode())["entry_count"] == 0


@pytest.mark.parametrize("arguments", [["nonsense"], ["status", "extra=1"], ["list", "limit=NaN"]])
def test_a_refusal_is_printed_and_fails(cli, arguments):
    refusal = cli("call", *arguments, code=1)
    assert json.loads(refusal.stdout)["error"]["code"] == "bad_request"
    assert refusal.stderr.startswith("Error: ")


@pytest.mark.parametrize("arguments", [["status", "word"], ["status", "{broken"], []])
def test_what_is_no_request_is_wrong_usage(cli, arguments):
    assert "JSON object" in cli("call", *arguments, input="", code=2).stderr
