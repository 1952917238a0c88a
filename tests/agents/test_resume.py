"""`resume` with the real programs, wired by the installed wheel."""

import json
from pathlib import Path

import pytest

from tests.support.agents.model import calls, runs, says

pytestmark = pytest.mark.slow

DECISION = "We decided to use SQLite instead of Postgres, because the shop runs on one host."


def resume(user, session, *options):
    return json.loads(user.run("resume", session, *options, "--json").stdout)


def go_on(user, resumption, prompt, answer="Done."):
    """Run the printed command for one turn. Return the request, and the session's id."""
    program, *words = resumption["command"]
    agent = user.agents[program]
    assert Path(resumption["cwd"]) == agent.project
    agent.model.script(prompt, says(answer))
    session = agent.run(prompt, *words)
    return agent.model.request_for(prompt), session


def said(user, session):
    with user.client() as client:
        messages = client.session(session).messages()
        return [m.text for m in messages if m.text and m.role in ("user", "assistant")]


def sessions_that_say(user, words):
    with user.client() as client:
        return [hit.session for hit in client.search(words, all_branches=True)]


def total_tokens(user):
    """Of every session, once a bare import has looked at all the agents' files again."""
    user.run("import")
    with user.client() as client:
        return {row.session: row.total_tokens for row in client.list_sessions().sessions}


def test_a_deleted_claude_code_transcript_resumes_also_after_a_compaction(workstation):
    user, claude = workstation, workstation.claude
    claude.env["CLAUDE_CONFIG_DIR"] = user.env["CLAUDE_CONFIG_DIR"] = str(user.home / "settings")
    claude.work_in(user.home / ("caf\u00e9 \U0001f6d2 " + "long" * 50))
    user.run("setup", "claude-code", "--yes")
    claude.model.script("Which database", calls("Bash", command="expr 6 \\* 707"), says(DECISION))
    session = claude.run("Which database?")
    (file,) = user.home.glob(f"settings/projects/*/{session}.jsonl")
    assert resume(user, session[:8])["outcome"] == "found"

    file.unlink()
    resumption = resume(user, session[:8])
    assert (resumption["outcome"], resumption["file"]) == ("restored", str(file))
    sent, _ = go_on(user, resumption, "Add a cart.", "The cart is in.")
    assert [sent.count(words) for words in ("Which database?", "4242", DECISION)] == [1, 1, 1]
    name = f"claude-code/{session}"
    turns = ["Which database?", DECISION, "Add a cart.", "The cart is in."]
    assert said(user, name) == turns
    assert total_tokens(user) == {name: 3 * 1020}

    claude.resume(session, "/compact")
    file.unlink()
    sent, _ = go_on(user, resume(user, name), "Add coupons.")
    messages = json.loads(sent)["messages"]
    answers = [each["content"][0]["text"] for each in messages if each["role"] == "assistant"]
    assert answers[0] == "The cart is in."  # Claude Code keeps the last one beside its summary.
    assert "4242" not in sent
    assert said(user, name) == [*turns, "Add coupons.", "Done."]


def test_deleted_codex_rollouts_resume_also_that_of_a_fork(workstation):
    user, codex = workstation, workstation.codex
    user.set_up()
    codex.model.script("Which database", runs("text(6 * 707)"), says(DECISION))
    thread = codex.run("Which database?")
    fork = codex.run("Try coupons.", "fork", thread)
    for each in thread, fork:
        codex.transcript(each).unlink()
    user.env = user.env | {"TZ": "XXX-9"}  # Codex names a file by the local time of its start.

    sent, _ = go_on(user, resume(user, thread), "Add a cart.")
    assert (sent.count("4242"), sent.count(DECISION)) == (1, 1)
    sent, _ = go_on(user, resume(user, fork), "Add vouchers.")
    assert all(words in sent for words in ("4242", DECISION, "Try coupons."))
    assert total_tokens(user) == {f"codex/{thread}": 3 * 1020, f"codex/{fork}": 2 * 1020}
    assert said(user, f"codex/{thread}") == ["Which database?", DECISION, "Add a cart.", "Done."]
    assert said(user, f"codex/{fork}") == ["Try coupons.", "Done.", "Add vouchers.", "Done."]


def test_a_session_crosses_all_three_agents_and_nothing_is_stored_twice(workstation):
    user = workstation
    user.set_up()
    user.claude.model.script("Which database", says(DECISION))
    names, told = ["claude-code/" + user.claude.run("Which database?")], [DECISION]
    for agent, fruit in ("codex", "quinces"), ("pi", "medlars"), ("claude-code", "damsons"):
        resumption = resume(user, names[-1], "--in", agent)
        sent, session = go_on(user, resumption, "What else?", f"It sells {fruit}.")
        _, handover, _ = sent.split("sessionmemd-handover>")
        assert all(words in handover for words in told)
        names.append(session if agent == "pi" else f"{agent}/{session}")
        told.append(f"It sells {fruit}.")
        assert said(user, names[-1]) == ["What else?", told[-1]]

    file = Path(resume(user, names[2])["file"])
    file.unlink()
    sent, _ = go_on(user, resume(user, names[2]), "And then?")
    assert all(words in sent for words in told[:3])

    assert total_tokens(user) == dict.fromkeys(names, 1020) | {names[2]: 2 * 1020}
    for name, word in zip(names, ("Postgres", "quinces", "medlars", "damsons"), strict=True):
        assert sessions_that_say(user, word) == [name]
