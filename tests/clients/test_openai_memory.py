"""`DaemonSession`'s brief and recall tool, through the SDK's own runner."""

import json
import re

import pytest
from agents import Agent, RunConfig, Runner, Usage
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from sessionmem.openai_agents import DaemonSession

SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture
def open_session(daemon, name):
    def make(label, **options):
        return DaemonSession(f"{name}/{label}", daemon.socket, **{"project": name} | options)

    return make


async def run(session, prompt, *calls, **config):
    """Return what the model was sent each time. It makes each call of `recall`, then answers."""
    outputs = [function_call("recall", call, call_id=f"c{n}") for n, call in enumerate(calls)]
    steps = [ModelStep([out], Usage(requests=1)) for out in [*outputs, assistant_message("Done.")]]
    model = ScriptedModel(steps)
    agent = Agent(name="helper", model=model, tools=[session.recall_tool()])
    config = RunConfig(tracing_disabled=True, **config)
    await Runner.run(agent, prompt, session=session, run_config=config)
    return [call.input for call in model.calls]


async def recall(session, /, **arguments):
    return await session.recall_tool().on_invoke_tool(None, json.dumps(arguments))


async def test_only_a_session_that_asks_starts_from_the_brief(open_session, client):
    await run(open_session("first"), "I'm allergic to peanuts.")
    assert await run(open_session("plain"), "Hi.") == [[{"role": "user", "content": "Hi."}]]
    assert "peanuts" not in str(await run(open_session("x", project="none", brief=True), "Hi."))

    session = open_session("second", brief=True)
    for prompt in ("Plan a dinner.", "And a dessert."):
        ((brief, *rest),) = await run(session, prompt)
        assert brief["content"].startswith("<sessionmemd-brief>")
        assert "allergic to peanuts" in brief["content"]
        assert "peanuts" not in str(rest)
    assert "peanuts" not in str(client.session(session.name).path())
    with pytest.raises(ValueError, match="needs a project"):
        open_session("third", project=None, brief=True)


async def test_the_brief_outlasts_a_compaction_within_a_run(open_session, client):
    await run(open_session("first"), "Always use metric units.")
    session = open_session("second", brief=True, compact_at_tokens=1500)
    calls = [{"query": "filler " * 300 + str(n)} for n in range(8)]
    *_, last = await run(session, "Go.", *calls, call_model_input_filter=session.compact_input)
    assert client.session(session.name).list_entries(type="compaction").entries
    assert last[0]["content"].startswith("<sessionmemd-brief>")
    assert str(last).count("<sessionmemd-brief>") == 1


async def test_recall_finds_and_reads_within_its_project_only(open_session, name):
    await run(open_session("first"), f"The landlord is Mr Okafor. The token is {SECRET}")
    stranger = open_session("stranger", project=f"{name}-other")
    await run(stranger, "The landlord is Ms Quince.")
    session = open_session("second")

    *_, sent = await run(session, "Who was it?", {"query": "landlord"})
    found = sent[-1]["output"]
    assert found.startswith("<sessionmemd-recall>")
    assert "Okafor" in found
    assert "Quince" not in found
    entry_id, source = re.search(r'\[(\w+)\] in session "(.*?)"', found).groups()
    read = await recall(session, id=f"[{entry_id}]", session=source)
    assert "The landlord is Mr Okafor." in read
    assert SECRET not in found + read
    again = await recall(session, query="landlord")
    assert re.findall(r"\[\w+\] in session.*", again) == re.findall(r"\[\w+\] in session.*", found)

    assert "no session" in await recall(stranger, id=entry_id, session=source)
    assert "give `query`" in await recall(session)
    assert "That failed" in await recall(session, id="unknown")


async def test_without_a_project_recall_sees_its_own_conversation_alone(open_session):
    first, second = open_session("first", project=None), open_session("second", project=None)
    await run(first, "The walrus is Mr Okafor. " + "x " * 6000 + "The end.")
    await run(second, "Hello.")
    entry_id = re.search(r"\[(\w+)\]", await recall(first, query="walrus"))[1]
    assert "more characters at offset 10000" in await recall(first, id=entry_id)
    assert "The end." in await recall(first, id=entry_id, offset=10_000)
    assert "Nothing matches" in await recall(second, query="walrus")
    assert "no session" in await recall(second, id=entry_id, session=first.name)
