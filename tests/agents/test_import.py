"""What the real Claude Code and Codex write comes in whole."""

import json

import pytest

from tests.support.agents.model import Call, Reply, calls, runs, says
from tests.support.agents.programs import ClaudeCode, Codex
from tests.support.records import read_all, said

PATCH = "*** Begin Patch\n*** Add File: cart.py\n+total = 1\n*** End Patch\n"
BUILD, READ, LAST = "Build the cart.", "Read the big log.", "Add a discount."


def import_all(daemon):
    report = json.loads(daemon.run("import", "--json").stdout)
    assert report["failed"] == []
    assert {(file["outcome"], file["unknown"]) for file in report["imported"]} == {("new", 0)}
    wire = daemon.wire()
    return wire, {row["session"]: row for row in wire.ok("list")["sessions"]}


def results(messages):
    return [result for message in messages for result in message["results"]]


def check_compaction(wire, name, messages):
    assert sum("SUMMARY of the work" in text for text in said(messages, "summary")) == 1
    context = json.dumps(wire.ok("read-context", session=name)["messages"])
    assert ("The cart is built." in context, LAST in context) == (False, True)


def check_subagent(wire, rows, parent):
    (child,) = [name for name, row in rows.items() if row["parent"] == parent]
    messages = read_all(wire, child)
    assert (said(messages, "user"), said(messages, "assistant")[-1]) == ([], "It has one line.")
    assert BUILD not in json.dumps(messages)


def tokens_reported(agent):
    replies = [exchange.reply for exchange in agent.model.exchanges]
    return sum(reply.input_tokens + reply.output_tokens for reply in replies)


def test_claude_code(own_daemon):
    claude = ClaudeCode(own_daemon.home, own_daemon.home / "shop")
    both = [Call("Bash", {"command": f"cat {name}.py"}) for name in ("cart", "missing")]
    claude.model.script(
        BUILD,
        calls("Write", file_path=str(claude.project / "cart.py"), content="total = 1\n"),
        Reply("Two at once.", tuple(both)),
        calls("Agent", description="Count", prompt="Count the lines.", run_in_background=False),
        says("The cart is built."),
    )
    claude.model.script("Count the lines", calls("Bash", command="true"), says("It has one line."))
    session = claude.run(BUILD)
    records = map(json.loads, claude.transcript(session).read_text().splitlines())
    answer = [record["uuid"] for record in records if record["type"] == "assistant"][-1]
    claude.resume(session, "Always use Kafka.")
    rewound = ["--resume", session, "--resume-session-at", answer]
    claude.run_with_queued_prompt("Run the check.", "Never push to main.", *rewound)
    full = calls("Bash", command="true").filling_the_context()
    claude.model.script(READ, full, says("<summary>SUMMARY of the work</summary>"))
    claude.resume(session, READ)
    claude.resume(session, LAST)

    wire, rows = import_all(own_daemon)
    name = f"claude-code/{session}"
    messages = read_all(wire, name)
    assert said(messages, "user") == [BUILD, "Run the check.", "Never push to main.", READ, LAST]
    assert sorted(result["is_error"] for result in results(messages)) == [False] * 5 + [True]
    assert wire.ok("search", query="Kafka", session=name, all_branches=True)["hits"]
    assert (rows[name]["agent"], rows[name]["project"]) == ("claude-code", str(claude.project))
    check_compaction(wire, name, messages)
    check_subagent(wire, rows, name)


def test_codex(own_daemon):
    codex = Codex(own_daemon.home, own_daemon.home / "shop")
    task = {"task_name": "counter", "message": "Count the lines."}
    codex.model.script(
        BUILD,
        runs(f"text(await tools.apply_patch({json.dumps(PATCH)}))"),
        runs('text(await tools.exec_command({cmd: "cat cart.py missing.py"}))'),
        Reply(calls=(Call("spawn_agent", task, "collaboration"),)),
        Reply(calls=(Call("wait_agent", {}, "collaboration"),)),
        says("The cart is built."),
    )
    codex.model.script("Count the lines", runs("text(1)"), says("It has one line."))
    session = codex.run(BUILD)
    codex.model_name = "gpt-5.5"
    full = calls("exec_command", cmd="echo direct call").filling_the_context()
    codex.model.script(READ, full, says("SUMMARY of the work"))
    codex.resume(session, READ)
    codex.resume(session, LAST)

    wire, rows = import_all(own_daemon)
    name = f"codex/{session}"
    messages = read_all(wire, name)
    assert said(messages, "user") == [BUILD, READ, LAST]
    outputs = "\n".join(result["text"] for result in results(messages))
    for words in "total = 1", "missing.py: No such file", "/root/counter", "direct call":
        assert words in outputs
    assert any(result["is_error"] for result in results(messages))
    assert sum(row["total_tokens"] for row in rows.values()) == tokens_reported(codex)
    assert (rows[name]["agent"], rows[name]["project"]) == ("codex", str(codex.project))
    check_compaction(wire, name, messages)
    check_subagent(wire, rows, name)


@pytest.mark.slow
def test_claude_codes_large_output_compaction_and_fork(own_daemon):
    claude = ClaudeCode(own_daemon.home, own_daemon.home / "shop")
    long = calls("Bash", command="seq 20000; echo the last error is quin''ce")
    full = calls("Bash", command="true").filling_the_context()
    claude.model.script(BUILD, long, full, says("<summary>SUMMARY of the work</summary>"))
    session = claude.run(BUILD)
    fork = claude.resume(session, READ, "--fork-session")
    claude.resume(session, LAST)

    wire, rows = import_all(own_daemon)
    name, forked = f"claude-code/{session}", f"claude-code/{fork}"
    hits = wire.ok("search", query="quince", session=name)["hits"]
    assert [hit["role"] for hit in hits] == ["tool"]
    (spent,) = wire.ok("usage", by="agent")["rows"]
    assert spent["total_tokens"] == tokens_reported(claude)
    assert 0 < rows[forked]["cost_total"] < rows[name]["cost_total"] / 100
    assert spent["cost_total"] == pytest.approx(sum(row["cost_total"] for row in rows.values()))
    assert wire.ok("describe", session=name)["stats"]["total_tokens"] == rows[name]["total_tokens"]


@pytest.mark.slow
def test_conversation_that_codex_has_imported_counts_once(own_daemon):
    home = own_daemon.home
    claude, codex = ClaudeCode(home, home / "shop"), Codex(home, home / "shop")
    session = claude.type("Always use Kafka.")
    (thread,) = codex.import_from_other_agents()
    assert len(json.loads(own_daemon.run("import", "--json").stdout)["skipped"]) == 1
    codex.resume(thread, LAST)
    own_daemon.run("import")
    wire = own_daemon.wire()
    hits = wire.ok("search", query="Kafka")["hits"]
    assert [hit["session"] for hit in hits] == [f"claude-code/{session}"]
    assert said(read_all(wire, f"codex/{thread}"), "user") == [LAST]
