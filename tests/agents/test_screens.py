"""The interactive screens of the real programs, driven as a person would."""

import json
import re
import shlex
from typing import NamedTuple

import pytest

from tests.support.agents.screen import ENTER, ESCAPE

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

RULE = "Always write prices in whole cents"
DECISION = "We decided to use SQLite instead of Postgres, because the shop runs on one host."
BRIEF = "<sessionmemd-brief>"
AGE = re.compile(r" (?:ago|now)(?= ·|  |$)", re.MULTILINE)  # In a row of a list of sessions.


class Ways(NamedTuple):
    """What an agent calls /clear, what its screen shows, and what precedes our notes."""

    clear: str
    compacted: str
    picker: str
    notes: str = "<sessionmemd-notes>"


WAYS = {
    "claude": Ways("/clear", r"Compacted \(ctrl", r"Resume session[\s\S]* · master"),
    "codex": Ways("/clear", r"Context compacted[\s\S]*Worked for", r"Type to search[\s\S]* ago"),
    "pi": Ways("/new", r"Compacted from", r"Resume Session[\s\S]* now$", "was compacted into"),
}


def prompts(user):
    """Of each stored session."""
    with user.client() as client:
        chats = [client.session(row.session) for row in client.list_sessions().sessions]
        return {
            chat.name: [each.text for each in chat.messages() if each.role == "user"]
            for chat in chats
        }


def name_once_stored(user, screen, *expected):
    """Wait for a session with just these prompts."""

    def find():
        return next((name for name, its in prompts(user).items() if its == [*expected]), None)

    return screen.wait_until(find, f"a stored session with {expected}")


def resume(user, session, *options):
    """Return the agent and the arguments of the printed command."""
    program, *words = shlex.split(user.run("resume", session, *options, cwd=user.shop).stdout)
    return user.agents[program], words


def rewind(screen):
    """Take Codex's last turn back. Its prompt is then in the editor again."""
    screen.press(ESCAPE)
    screen.wait_for("esc again")
    screen.press(ESCAPE)
    screen.wait_for("rewind")
    screen.press(ENTER)
    screen.wait_for("Conversation reverted")


@pytest.mark.parametrize("name", WAYS)
def test_new_session_compact_clear_and_resume(workstation, name):
    user, agent, ways = workstation, workstation.agents[name], WAYS[name]
    user.set_up()
    first = [f"{RULE}.", "Which database?", "Go on with the database."]
    with agent.screen() as screen:
        assert BRIEF not in agent.ask(screen, first[0], "Agreed.")
        agent.ask(screen, first[1], DECISION)
        agent.ask(screen, first[2], "The tables are in.")

        screen.enter("/compact")
        screen.wait_for(ways.compacted)
        first.append("Back up the database.")
        sent = agent.ask(screen, first[3], "It is backed up.")
        assert "SQLite instead of Postgres" in sent.partition(ways.notes)[2]
        session = name_once_stored(user, screen, *first)

        screen.enter(ways.clear)
        screen.wait_until(lambda: not screen.shows("backed up"), "an empty screen")
        screen.wait_for(agent.READY)
        sent = agent.ask(screen, "Add a cart.", "The cart is in.")
        assert (sent.count(BRIEF), RULE in sent.partition(BRIEF)[2]) == (1, True)
        name_once_stored(user, screen, "Add a cart.")

        screen.enter("/resume")
        screen.wait_for(ways.picker)
        if name != "claude":  # The others also list the session that is open.
            screen.paste("whole cents")
        screen.wait_until(lambda: len(AGE.findall(screen.text)) == 1, "one choice")
        screen.press(ENTER)
        screen.wait_for(r"It is backed up[\s\S]*" + agent.FOOTER)
        sent = agent.ask(screen, "Add coupons.", "The coupons are in.")
        assert ("It is backed up." in sent, sent.count(ways.notes)) == (True, 1)
        assert name_once_stored(user, screen, *first, "Add coupons.") == session
    assert len(prompts(user)) == 2


def test_handover_in_each_direction(workstation):
    user = workstation
    user.set_up()
    with user.claude.screen() as screen:
        user.claude.ask(screen, "Which database?", "It sells fruit.")
        session, last = name_once_stored(user, screen, "Which database?"), "It sells fruit."
    for number, name in enumerate(["codex", "pi", "claude", "pi", "codex", "claude"]):
        agent, words = resume(user, session, "--in", name)
        prompt, answer = f"What is on shelf {number}?", f"Shelf {number} has quinces."
        with agent.screen(*words) as screen:
            _, handover, _ = agent.ask(screen, prompt, answer).split("sessionmemd-handover>")
            assert last in handover
            session, last = name_once_stored(user, screen, prompt), answer
    assert len(prompts(user)) == 7


def test_codex_lists_and_rewinds_a_handover(workstation):
    user, codex = workstation, workstation.codex
    user.set_up()
    resume(user, user.claude.type("Which database?"), "--in", "codex")
    with codex.screen() as screen:
        screen.enter("/resume")
        screen.wait_for("ago +Handed over: Which database")
        screen.press(ENTER)
        screen.wait_for("sessionmemd has given the model")
        codex.ask(screen, "Use Kafka", "Kafka it is.")
        rewind(screen)
        sent = codex.ask(screen, " no more.", "It is out.")
        assert ("<sessionmemd-handover>" in sent, "Kafka it is." in sent) == (True, False)
        name_once_stored(user, screen, "Use Kafka no more.")


def test_codex_shows_and_rewinds_a_restored_thread_and_restores_a_fork_of_that(workstation):
    user, codex = workstation, workstation.codex
    codex.env["CODEX_SQLITE_HOME"] = user.env["CODEX_SQLITE_HOME"] = str(user.home / "databases")
    user.set_up()

    def lose_rollouts():
        for file in user.home.glob(".codex/sessions/**/*.jsonl"):
            file.unlink()

    with codex.screen() as screen:
        codex.ask(screen, "Which database?", DECISION)
        codex.ask(screen, "Use Kafka", "Kafka it is.")
        session = name_once_stored(user, screen, "Which database?", "Use Kafka")
    lose_rollouts()
    with codex.screen(*resume(user, session)[1]) as screen:
        screen.wait_for(r"Which database[\s\S]*SQLite[\s\S]*Use Kafka[\s\S]*Kafka it is")
        rewind(screen)
        sent = codex.ask(screen, " no more.", "It is out.")
        assert (sent.count(DECISION), "Kafka it is." in sent) == (1, False)
        assert name_once_stored(user, screen, "Which database?", "Use Kafka no more.") == session

    fork = codex.run("Try coupons.", "fork", session.removeprefix("codex/"))
    with codex.screen(*resume(user, session)[1]) as screen:
        screen.wait_for("It is out")
        rewind(screen)
        codex.ask(screen, " Or later.", "Later, then.")
        name_once_stored(user, screen, "Which database?", "Use Kafka no more. Or later.")
    lose_rollouts()
    with codex.screen(*resume(user, fork)[1]) as screen:
        sent = json.dumps(json.loads(codex.ask(screen, "Add vouchers.", "They are in."))["input"])
        answers = DECISION, "It is out.", "Kafka it is.", "Later, then."
        assert [sent.count(each) for each in answers] == [1, 1, 0, 0]
        name_once_stored(user, screen, "Try coupons.", "Add vouchers.")
