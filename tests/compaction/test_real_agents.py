"""The real pi and the real Runner, against a model that refuses what is invalid or too large."""

import pytest
from agents import Agent, RunConfig, Runner, function_tool

from sessionmem.openai_agents import DaemonSession
from tests.support.pi_cli import PiHome
from tests.support.reasoning_model import Reasoner, ReasoningServer, RunnerModel

pytestmark = pytest.mark.slow

TURNS = 500
FIRST_REQUEST = "Rename the parser, and never touch the vendor folder."
PAGE = "The lexer hands each token to the parser.\n" * 30
THRESHOLD = 16_000


@function_tool
async def read(path: str) -> str:
    """Return a file's text."""
    return PAGE


def agent_on(reasoner):
    instructions = "Work with care. " * 400
    return Agent(name="coder", instructions=instructions, model=RunnerModel(reasoner), tools=[read])


def compactions(chat):
    return chat.list_entries(type="compaction").entries


async def test_500_turns_through_the_runner(daemon, chat):
    """Nothing can shrink a run that is under way, so the window has room for one."""
    reasoner = Reasoner(window=2 * THRESHOLD, call_chance=0.4)
    agent, config, openings = agent_on(reasoner), RunConfig(tracing_disabled=True), []
    while len(reasoner.sizes) < TURNS:
        # As a server does, which has a new session object for each request.
        session = DaemonSession(chat.name, daemon.socket, compact_at_tokens=THRESHOLD)
        rule = {"role": "developer", "content": "Never promise a refund above 50 euros."}
        items = [{"role": "user", "content": "Go on." if openings else FIRST_REQUEST}]
        openings.append(len(reasoner.sizes))
        items = items if len(openings) > 1 else [rule, *items]
        await Runner.run(agent, items, session=session, run_config=config, max_turns=30)

    assert max(reasoner.sizes[first] for first in openings) < THRESHOLD + 100
    assert len(compactions(chat)) > 30
    carried, summary, *_ = await session.get_items()
    assert carried == rule
    assert "never touch the vendor folder" in summary["content"]


async def test_one_long_run_stays_under_the_threshold_with_the_input_filter(daemon, chat):
    reasoner = Reasoner(window=THRESHOLD + 300, call_chance=1)
    session = DaemonSession(chat.name, daemon.socket, compact_at_tokens=THRESHOLD)

    async def compact_input(call):
        reasoner.call_chance = len(reasoner.sizes) < 99
        sent = await session.compact_input(call)
        assert sent.input[-1] == call.model_data.input[-1], "the newest output is never dropped"
        return sent

    config = RunConfig(tracing_disabled=True, call_model_input_filter=compact_input)
    agent = agent_on(reasoner)
    await Runner.run(agent, FIRST_REQUEST, session=session, run_config=config, max_turns=100)

    assert len(reasoner.sizes) == 100
    assert 10 < len(compactions(chat)) < 30


@pytest.fixture
def start_pi(tmp_path, tmp_path_factory, daemon):
    started = []

    def start(reasoner, **sizes):
        shared = tmp_path_factory.getbasetemp() / "pi"
        shared.mkdir(exist_ok=True)
        server = ReasoningServer(reasoner)
        home = PiHome(tmp_path, shared, server, daemon.env, **sizes)
        started.extend([home, server])
        for number in range(5):
            (home.work / f"part{number}.txt").write_text(PAGE)
        return home.rpc_mode()

    yield start
    for each in started:
        each.close()


def test_500_turns_through_pi(start_pi):
    """pi asks for no compaction of less than `keep` by its own count, which is of readable text."""
    reasoner = Reasoner(window=30_000, call_chance=0.4, shown=0.2)
    pi = start_pi(reasoner, window=30_000, reserve=4000, keep=5000)

    pi.prompt(FIRST_REQUEST)
    while len(reasoner.sizes) < TURNS:
        sent = len(reasoner.sizes)
        pi.prompt("Go on.")
        assert len(reasoner.sizes) > sent

    made = [entry for entry in pi.entries() if entry["type"] == "compaction"]
    assert 15 < len(made) < 80
    assert all(entry["fromHook"] for entry in made)
    assert "never touch the vendor folder" in made[-1]["summary"]
    assert pi.notices("warning", "error") == []


def test_pi_keeps_no_more_reasoning_than_it_was_asked_to(start_pi):
    reasoner = Reasoner(window=200_000, reasoning_tokens=[6000], call_chance=0, shown=0.5)
    pi = start_pi(reasoner, window=200_000, keep=20_000)
    for turn in range(26):
        pi.prompt(f"Think about step {turn}.")

    pi.call("compact")
    pi.prompt("Go on.")

    overhead, *_, before, after = reasoner.sizes
    assert before > 150_000
    assert 20_000 < after - overhead < 28_000
