"""Backing off, the daily cap, and the bounds on the model's sections."""

import json
import os
import time
from email.utils import formatdate

import anyio
import pytest

from sessionmemd.formats import Message
from sessionmemd.model.api import ModelError, Question
from sessionmemd.model.backoff import Backoff
from sessionmemd.model.budget import DailyBudget
from sessionmemd.model.caller import Model
from sessionmemd.model.providers import open_api
from sessionmemd.notes.revision.answer import Addition, AnswerScope, apply_answer
from sessionmemd.notes.revision.prompt import DEFAULT_PROMPT, PromptBuilder
from sessionmemd.notes.revision.reviser import ModelReviser
from sessionmemd.notes.tokens import ESTIMATE
from sessionmemd.settings import ModelSettings
from sessionmemd.storage.posix import PosixDisk, skip_sync
from sessionmemd.storage.scratch import clear_scratch
from tests.support.entries import user
from tests.support.model_server import PROVIDERS, Http, ModelServer, Says, item, notes_down

DAY = 86_400
SPOKEN = [Message("one", "user", "Pick a queue")]


class Clock:
    now = 20_000.5 * DAY

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def server():
    server = ModelServer()
    yield server
    server.close()


@pytest.fixture
def disk(tmp_path):
    folder = os.open(tmp_path, os.O_RDONLY)
    disk = PosixDisk(tmp_path, folder, skip_sync)
    clear_scratch(disk)
    yield disk
    os.close(folder)


@pytest.fixture(params=PROVIDERS)
async def model(request, server, disk, clock):
    settings = ModelSettings(**server.settings(request.param))
    budget = DailyBudget(disk, settings.daily_cap, clock)
    model = Model(settings, open_api(settings, {}), budget, Backoff(10, clock))
    yield model
    await model.aclose()


def revise(model):
    reviser = ModelReviser(model, PromptBuilder(DEFAULT_PROMPT, ["decisions"], ESTIMATE))
    return reviser.revise("", {}, SPOKEN, anyio.to_thread.run_sync)


async def pause_after(answer, model, server, clock):
    """Fail once, see that no call is made until the pause is over, and return its length."""
    server.reset()
    server.script.append(answer)
    with pytest.raises(ModelError) as failure:
        await revise(model)
    pause = model.figures().backoff_seconds
    clock.now += pause - 1
    with pytest.raises(ModelError, match="backing off") as refusal:
        await revise(model)
    assert str(failure.value) in str(refusal.value)
    assert len(server.calls) == 1
    clock.now += 2
    return pause


async def test_pause_doubles_with_any_failure_until_an_answer_is_good(model, server, clock):
    twice = item("Chose Redis", "one")
    failures = [
        Says(""),
        Says("{", "length"),
        notes_down(twice, twice),
        Says("x" * 2**21),
        Says("prose"),
        Http(401),
        Http(429),
        Http(500),
        Http(200, length=50),
    ]
    pauses = [await pause_after(answer, model, server, clock) for answer in failures]
    assert pauses == [10, 20, 40, 80, 160, 320, 640, 900, 900]

    await revise(model)
    assert await pause_after(Http(500), model, server, clock) == 10


async def test_retry_after_lengthens_the_pause_up_to_a_day(model, server, clock):
    in_an_hour = formatdate(time.time() + 3600, usegmt=True)
    for header, pause in [("120", 120), (in_an_hour, 3600), ("inf", DAY), ("nan", 10), ("-5", 10)]:
        limited = Http(429, headers={"Retry-After": header})
        assert await pause_after(limited, model, server, clock) == pytest.approx(pause, 0.05)
        await revise(model)


async def test_cancelled_call_backs_off_and_stays_counted(model, server):
    server.script.append(notes_down(gate=server.gate()))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(revise, model)
        await anyio.to_thread.run_sync(server.wait_for_call)
        tasks.cancel_scope.cancel()

    assert model.figures().backoff_seconds == 10
    assert model.figures().tokens_today > 4000


async def test_call_with_no_reported_usage_counts_as_the_most_it_could_cost(model, server):
    server.script.append(notes_down(tokens=None))
    await revise(model)

    assert model.figures().tokens_today > 4000 + ESTIMATE.count(server.calls[0].prompt)


async def test_count_starts_again_each_day(disk, clock):
    budget = DailyBudget(disk, 1000, clock)
    yesterdays = await budget.reserve(900)
    with pytest.raises(ModelError, match="daily cap"):
        await budget.reserve(101)

    clock.now += DAY / 2
    await budget.reserve(800)
    await budget.settle(yesterdays, 50)
    assert budget.spent_today() == 850


@pytest.mark.parametrize("text", ["", '{"version":2,"day":"2024-10-04","tokens":0}'])
async def test_unreadable_count_allows_no_call_until_it_is_deleted(disk, clock, tmp_path, text):
    (tmp_path / "model-usage.json").write_text(text)
    budget = DailyBudget(disk, 1000, clock)
    with pytest.raises(ModelError, match=r"model-usage\.json .* delete it"):
        await budget.reserve(1)
    assert budget.spent_today() == 1000

    (tmp_path / "model-usage.json").unlink()
    await budget.reserve(1)
    assert budget.spent_today() == 1


def test_full_section_loses_only_its_oldest_item():
    lines = [f"Decision {number} [a]" for number in range(100)]
    scope = AnswerScope(("decisions",), frozenset("b"), {}, "")

    revised = apply_answer({"decisions": lines}, [Addition("decisions", "New", "b")], scope)
    assert revised == {"decisions": [*lines[1:], "New [b]"]}


def test_large_notes_and_sections_leave_half_of_the_request_to_messages():
    prompts = PromptBuilder(DEFAULT_PROMPT, ["decisions"], ESTIMATE)
    sections = {"decisions": [f"Decision {number}: " + "why " * 50 for number in range(100)]}
    spoken = [Message("big", "user", "<" * 50_000)]

    request = prompts.compose("A note\n" * 9000, sections, spoken, 2000)
    assert request.tokens <= prompts.fixed_tokens + 2000
    assert "decisions-100" in request.scope.replaceable
    assert ESTIMATE.count(request.text.partition("<new_messages>")[2]) > 900


def test_cap_counts_calls_under_way_and_outlives_a_crash(new_daemon, server):
    model = server.settings("openai", daily_tokens=15_000, answer_tokens=10_000)
    daemon = new_daemon({"model": model}).start()
    client = daemon.client()
    first, second = client.session("first"), client.session("second")
    server.script.append(notes_down(gate=server.gate()))
    first.append(user("Pick a queue"))
    first.extract()
    server.wait_for_call()

    second.append(user("Pick a codec"))
    second.extract()
    assert "raise model.daily_tokens" in second.wait_for_extraction(60).last_error
    figures = client.status().model
    assert 10_000 < figures.tokens_today < figures.daily_tokens == 15_000

    daemon.kill()
    daemon.start()
    assert client.status().model.tokens_today == figures.tokens_today
    first.extract()
    assert "daily cap" in first.wait_for_extraction(60).last_error
    assert len(server.calls) == 1


def test_hang_ends_at_stale_seconds_and_backs_off(new_daemon, server):
    model = server.settings("anthropic", backoff_seconds=600)
    client = new_daemon({"model": model, "notes": {"stale_seconds": 3}}).start().client()
    chat = client.session("demo")
    gate = server.gate()
    server.script.append(notes_down(item("Chose Redis", "one"), gate=gate))
    chat.append(user("Pick a queue", id="one"))
    chat.extract()

    stale = chat.wait_for_extraction(60)
    assert (stale.outcome, stale.through) == ("stale", "one")
    assert "stale_seconds" in stale.last_error
    gate.set()
    chat.extract()
    assert "backing off" in chat.wait_for_extraction(60).last_error
    assert client.status().model.backoff_seconds > 400
    assert "Chose Redis" not in chat.notes()
    assert len(server.calls) == 1


async def test_max_tokens_is_dropped_for_a_server_that_refuses_it(server):
    complaint = {"message": "'max_tokens' is not supported. Use 'max_completion_tokens' instead."}
    server.script += [Http(400, json.dumps({"error": complaint})), Says("one"), Says("two")]
    api = open_api(ModelSettings(**server.settings("openai")), {})
    replies = [(await api.ask(Question("rules", "prompt", {}, 10, 4000))).text for _ in range(2)]
    await api.aclose()
    assert replies == ["one", "two"]
    assert ["max_tokens" in call.body for call in server.calls] == [True, False, False]
