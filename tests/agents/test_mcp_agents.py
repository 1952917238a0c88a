"""The real Claude Code and Codex call the MCP tools, wired by the installed wheel."""

import json
import re

import pytest

from tests.support.agents.model import Call, Reply, calls, runs, says
from tests.support.records import CodexLog

pytestmark = pytest.mark.slow

ANSWER = "Two workers shared port 8125; each now takes a free one."
PREFIX = "mcp__sessionmemd"


def by_claude(tool, **arguments):
    return calls(f"{PREFIX}__{tool}", **arguments)


def by_codex(tool, **arguments):
    return Reply(calls=(Call(tool, arguments, PREFIX),))


def by_codex_script(tool, **arguments):
    return runs(f"text(await tools.{PREFIX}__{tool}({json.dumps(arguments)}))")


def look_it_up(agent, call):
    """Call each tool, reading on from the search. Return the first request and the last."""

    def read_the_hit(request):
        session, hit = re.search(r"session=\W+([\w/-]+)\W+ id=\W+(\w+)", str(request)).groups()
        return call("read_history", session=session, around=hit)

    search = call("search_history", query="kiln flaky")
    pin = call("remember", text=f"This was pinned {call.__name__}.")
    replies = [pin, call("project_brief"), search, read_the_hit, says("Found it.")]
    agent.model.script("Look it up", *replies)
    agent.run("Look it up.")
    first, *_, last = (json.dumps(each.request) for each in agent.model.exchanges[-len(replies) :])
    return first, last


def test_both_get_an_earlier_answer_and_no_result_of_ours_is_indexed(workstation):
    user = workstation
    earlier = CodexLog(cwd=str(user.shop))
    earlier.turn("Why is the kiln test flaky?", ANSWER)
    user.set_up()
    user.claude.allowed_tools = [f"{PREFIX}__remember"]  # Where a person would be asked.
    with user.client() as client:
        name = client.import_file(earlier.write(user.home / "earlier.jsonl")).session

        for call in by_claude, by_codex_script, by_codex:
            agent = user.claude if call is by_claude else user.codex
            user.codex.model_name = "gpt-5.5" if call is by_codex else user.codex.model_name
            first, last = look_it_up(agent, call)
            assert "Read a page of a past conversation" in first  # It is behind no tool search.
            assert f"pinned {call.__name__}." in last.rpartition("<sessionmemd-brief>")[2]
            assert ANSWER in last.rpartition("<sessionmemd-history>")[2]

        assert len(client.list_sessions().sessions) == 4
        for word in "kiln", "8125":
            assert [hit.session for hit in client.search(word, all_branches=True)] == [name]
