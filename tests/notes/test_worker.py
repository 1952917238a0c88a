import json
from pathlib import Path

import pytest

from sessionmem import NotFound
from tests.support.daemon import Daemon
from tests.support.entries import user
from tests.support.faulty_extractor import COMMAND, Gate
from tests.support.note_taking import run
from tests.support.notes import noted


@pytest.fixture(scope="module")
def daemon():
    faulty = Daemon(command=COMMAND).start()
    yield faulty
    faulty.close()


def test_waiting_on_nothing_is_idle_and_on_no_session_not_found(chat):
    with pytest.raises(NotFound):
        chat.wait_for_extraction()
    chat.append(user("Rename the parser"))

    assert chat.wait_for_extraction().outcome == "idle"
    assert (chat.read_notes().notes, chat.read_notes().through) == ("", None)


def test_outcome_is_told_once_even_if_the_extraction_ended_first(chat):
    leaf = chat.append(user("Rename the parser"))
    chat.extract()

    first, second = chat.wait_for_extraction(), chat.wait_for_extraction()

    assert (first.outcome, first.through) == ("done", leaf)
    assert (second.outcome, second.through) == ("idle", leaf)


def test_requests_during_an_extraction_become_one_follow_up(daemon, client, chat):
    gate = Gate(daemon.home)
    done_before = client.status().extraction.done
    chat.append(user(gate.cue))
    assert chat.extract().decision == "started"
    with gate.holding():
        for number in range(5):
            leaf = chat.append(user(f"Then do step {number}"))
            assert chat.extract().decision == "queued"
        assert chat.wait_for_extraction(0.01).outcome == "timeout"

    waited = chat.wait_for_extraction()

    assert (waited.outcome, waited.through) == ("done", leaf)
    assert client.status().extraction.done == done_before + 2


def test_only_so_many_extractions_run_at_once(daemon, client, name):
    gates = [Gate(daemon.home) for _ in range(2)]
    chats = [client.session(f"{name}-{number}") for number in range(3)]
    for chat, text in zip(chats, [gates[0].cue, gates[1].cue, "Wait your turn"], strict=True):
        chat.append(user(text))
    decisions = [chat.extract().decision for chat in chats]
    with gates[0].holding(), gates[1].holding():
        figures = client.status().extraction

    assert decisions == ["started", "started", "queued"]
    assert (figures.running, figures.queued) == (2, 1)
    assert [chat.wait_for_extraction().outcome for chat in chats] == ["done"] * 3


def test_extractor_that_raises_gives_failed_and_loses_nothing(daemon, client, chat, name):
    through = chat.append(user("Rename the parser"))
    notes = noted(chat)
    (daemon.home / "failing").touch()
    chat.append(user("RAISE"))
    chat.notify_sample(20_000)

    waited = chat.wait_for_extraction()

    assert (waited.outcome, waited.through) == ("failed", through)
    assert "RuntimeError" in waited.last_error
    assert chat.notes() == notes
    other = client.session(f"{name}-other")
    other.append(user("Tidy the lexer"))
    assert "Tidy the lexer" in noted(other)

    (daemon.home / "failing").unlink()
    assert chat.notify_sample(20_000).decision == "started"
    assert chat.wait_for_extraction().last_error is None


def test_extractor_that_hangs_gives_stale_and_its_late_result_is_discarded(new_daemon):
    daemon = new_daemon({"notes": {"stale_seconds": 2, "workers": 1}}, command=COMMAND).start()
    chat, other = daemon.client().session("hung"), daemon.client().session("other")
    gate = Gate(daemon.home)
    through = chat.append(user("Rename the parser"))
    notes = noted(chat)
    chat.append(user(gate.cue))
    chat.extract()
    with gate.holding():
        chat.append(user("An append goes through meanwhile"))
        waited = chat.wait_for_extraction()
        other.append(user("Tidy the lexer"))
        assert "Tidy the lexer" in noted(other)

    assert (waited.outcome, waited.through) == ("stale", through)
    assert "stale_seconds" in waited.last_error
    daemon.restart()
    assert chat.notes() == notes
    assert chat.wait_for_extraction().last_error == waited.last_error


def test_daemon_stops_cleanly_while_an_extractor_hangs(new_daemon):
    daemon = new_daemon(command=COMMAND).start()
    chat, gate = daemon.client().session("hung"), Gate(daemon.home)
    chat.append(user(gate.cue))
    chat.extract()

    with gate.holding():
        assert daemon.stop() == 0


def test_long_backlog_is_committed_piece_by_piece(daemon, chat):
    gate = Gate(daemon.home)
    backlog = chat.append_many([user(f"{number} " + "x " * 250_000) for number in range(10)])
    leaf = chat.append(user(gate.cue))
    chat.extract()

    with gate.holding():
        assert chat.read_notes().through in backlog
    assert chat.wait_for_extraction().through == leaf


def test_session_purged_during_an_extraction_leaves_no_notes_to_its_successor(daemon, chat):
    gate = Gate(daemon.home)
    chat.append_many([user("The codeword is aubergine"), user(gate.cue)])
    chat.notify_sample(90_000)
    with gate.holding():
        chat.delete(purge=True)
        chat.append(user("A fresh start"))

    assert chat.wait_for_extraction().last_error is None
    assert chat.notify_sample(6_000).decision == "skipped"
    assert "aubergine" not in noted(chat)
    folder = Path(chat.describe().file).parent
    assert not any(b"aubergine" in f.read_bytes() for f in folder.rglob("*") if f.is_file())


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:50],
        lambda text: json.dumps(json.loads(text) | {"memory": {"version": 0}}),
    ],
    ids=["cut short", "memory of another version"],
)
def test_unreadable_checkpoint_is_made_again_from_the_transcript(chat, spoil):
    chat.append(user("Rename the parser"))
    noted(chat)
    (checkpoint,) = Path(chat.describe().file).parent.glob("notes/0*.json")
    checkpoint.write_text(spoil(checkpoint.read_text()))
    chat.append(user("Tidy the lexer"))

    notes = noted(chat)

    assert "Rename the parser" in notes
    assert "Tidy the lexer" in notes


def test_state_of_another_version_is_rebuilt_in_committed_pieces_under_the_old_notes(daemon, chat):
    gate = Gate(daemon.home)
    backlog = chat.append_many([user(f"{number} " + "x " * 250_000) for number in range(10)])
    leaf = chat.append(user(gate.cue))
    gate.disarm()
    noted(chat)
    folder = Path(chat.describe().file).parent / "notes"
    for file in folder.glob("0*.json"):
        old = {"notes": "# Old notes\n", "memory": {"version": 2}}
        file.write_text(json.dumps(json.loads(file.read_text()) | old))
    gate.arm()
    chat.extract()

    with gate.holding():
        shown = chat.read_notes()
        assert (shown.notes, shown.through) == ("# Old notes\n", leaf)
        assert json.loads(max(folder.glob("0*.json")).read_text())["rebuilt_through"] in backlog
        assert chat.read_notes(max_bytes=5).notes == ""
    assert chat.wait_for_extraction().last_error is None
    assert "Latest request: HOLD" in chat.notes()


def test_edit_of_an_old_tool_result_withdraws_it_and_rereads_nothing(daemon, chat):
    gate = Gate(daemon.home)
    gate.disarm()
    chat.append_many([user("Mend the build"), user(gate.cue)])
    target = chat.append_many(run("make", "error: the aubergine is missing", fails=True))[-1]
    assert "aubergine" in noted(chat)
    gate.arm()
    chat.append({"type": "context_edit", "targetId": target, "replacement": None})

    at_once = chat.read_notes()
    for notes in (at_once.notes, Path(at_once.file).read_text(), noted(chat)):
        assert "Mend the build" in notes
        assert "aubergine" not in notes
