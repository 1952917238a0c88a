import asyncio
import json
import random
from pathlib import Path

import pytest

from sessionmem import BadRequest, Conflict, Locked
from sessionmemd.notes.tokens import ESTIMATE
from tests.support.daemon import Daemon
from tests.support.entries import assistant, compaction, result, user
from tests.support.notes import noted
from tests.support.outside import real_messages

KEEP, KEEP_MESSAGES, MAX_KEEP, MAX_NOTES = 1000, 3, 4000, 1500


@pytest.fixture(scope="module")
def daemon():
    compact = {"keep_tokens": KEEP, "keep_messages": KEEP_MESSAGES, "max_keep_tokens": MAX_KEEP}
    small = Daemon({"compact": compact, "notes": {"max_tokens": MAX_NOTES}}).start()
    yield small
    small.close()


def words(tokens):
    return "word " * round(tokens * 1000 / ESTIMATE.count("word " * 1000))


def chatter(turns, tokens=300):
    return [kind(words(tokens)) for _ in range(turns) for kind in (user, assistant)]


def call(call_id):
    return call_id, "bash", {"command": "make"}


def item(**message):
    return {"type": "message", "dialect": "openai", "message": message}


def kept_ids(chat):
    return chat.read_context().ids[1:]


def test_compaction_catches_the_notes_up_and_keeps_the_tail(chat):
    ids = chat.append_many([user("Never touch the vendor folder"), *chatter(10)])

    done = chat.compact()

    summary, *kept = chat.context()
    assert (summary["role"], summary["summary"]) == ("compactionSummary", done.summary)
    assert "Never touch the vendor folder" in done.summary
    assert kept_ids(chat) == ids[-4:], "four messages of 300 tokens are the fewest that reach 1000"
    assert (done.first_kept, done.id) == (ids[-4], chat.describe().leaf)
    assert done.tokens_before > 5_000 > done.tokens_after
    assert chat.notify_sample().context_tokens == pytest.approx(done.tokens_after, rel=0.02)
    assert len(kept) == 4


def test_it_keeps_enough_messages_even_if_fewer_have_enough_tokens(chat):
    ids = chat.append_many(chatter(5, tokens=1100))
    chat.compact()

    assert kept_ids(chat) == ids[-KEEP_MESSAGES:]


def test_it_keeps_no_more_than_the_most_whatever_is_asked(chat):
    ids = chat.append_many(chatter(5, tokens=1500))
    chat.compact(keep_tokens=100_000)

    assert kept_ids(chat) == ids[-2:]


def test_it_keeps_nothing_if_the_last_message_alone_is_too_big(chat):
    chat.append_many([*chatter(2), user(words(2 * MAX_KEEP))])
    assert chat.compact(dry_run=True).first_kept is None

    done = chat.compact()

    assert done.first_kept == done.id
    assert [message["role"] for message in chat.context()] == ["compactionSummary"]


def test_with_nothing_to_drop_it_writes_nothing(chat):
    chat.append_many(chatter(10))
    chat.compact()
    before = Path(chat.describe().file).read_bytes()

    again = chat.compact(keep_tokens=MAX_KEEP)

    assert (again.id, again.summary, again.tokens_after) == (None, None, again.tokens_before)
    assert Path(chat.describe().file).read_bytes() == before


def test_dry_run_tells_the_same_for_any_leaf_and_writes_nothing(chat):
    ids = chat.append_many(chatter(10))

    early, dry = chat.compact(dry_run=True, leaf=ids[9]), chat.compact(dry_run=True)

    assert (early.first_kept, early.id, dry.id) == (ids[6], None, None)
    assert chat.describe().entry_count == len(ids)
    with pytest.raises(BadRequest, match="dry_run"):
        chat.compact(leaf=ids[9])
    done = chat.compact()
    assert (done.summary, done.first_kept) == (dry.summary, dry.first_kept)


def test_retried_compaction_is_stored_once(chat, wire, name):
    ids = chat.append_many(chatter(10))
    request = {"session": name, "id": "c" * 16, "expect_leaf": ids[-1]}
    first = wire.ok("compact", **request)
    chat.append_many(chatter(10))

    assert wire.ok("compact", **request) == first
    assert len(chat.list_entries(type="compaction").entries) == 1
    assert wire.refusal("compact", session=name, id=ids[0])["code"] == "conflict"


def test_it_respects_expect_leaf_and_leases(chat, wire, name):
    ids = chat.append_many(chatter(10))
    with pytest.raises(Conflict):
        chat.compact(expect_leaf=ids[0])
    wire.ok("lock", session=name)

    with pytest.raises(Locked):
        chat.compact()
    assert chat.compact(dry_run=True).summary
    assert wire.ok("compact", session=name)["id"]


def test_call_that_still_awaits_its_result_is_kept_however_big(chat):
    waiting = assistant(words(2 * MAX_KEEP), calls=[call("a"), call("b")])
    ids = chat.append_many([*chatter(3), waiting, result("a")])
    chat.compact()

    assert kept_ids(chat) == ids[-2:]


def test_result_with_no_call_does_not_shorten_what_is_kept(chat):
    ids = chat.append_many([*chatter(10), result("nobody's"), user("go on")])
    chat.compact()

    assert kept_ids(chat) == ids[-6:]


def pi_response(random, calls):
    answered = [c for c in calls if random.random() < 0.8]
    results = [result(c, words(random.randint(1, 500))) for c in answered]
    random.shuffle(results)
    if len(results) > 1 and random.random() < 0.3:
        results.insert(1, user("a word in between"))
    return [assistant("looking", calls=map(call, calls)), *results]


def openai_response(random, calls):
    return [
        item(type="reasoning", summary=[]),
        item(type="message", role="assistant", content=words(random.randint(1, 300))),
        *(item(type="function_call", call_id=c, name="run", arguments="{}") for c in calls),
        *(item(type="function_call_output", call_id=c, output=words(200)) for c in calls),
    ]


def anthropic_response(random, calls):
    uses = [{"type": "tool_use", "id": c, "name": "Bash", "input": {}} for c in calls]
    outputs = [{"type": "tool_result", "tool_use_id": c, "content": words(200)} for c in calls]
    return [item(role="assistant", content=uses), item(role="user", content=outputs)]


@pytest.mark.parametrize("respond", [pi_response, openai_response, anthropic_response])
def test_no_cut_parts_a_response_from_its_calls_and_results(chat, respond):
    seeded = random.Random(7)
    starts = []
    for turn in range(12):
        calls = [f"call-{turn}-{number}" for number in range(seeded.randint(1, 3))]
        starts += chat.append_many([user(words(50)), *respond(seeded, calls)])[:2]

    cuts = {chat.compact(keep, dry_run=True).first_kept for keep in range(0, 3000, 100)}

    assert len(cuts) > 3
    assert cuts <= set(starts)


def test_system_prompt_and_tools_are_carried_over_each_cut(chat):
    def system(**fields):
        return {"type": "message", "message": {"role": "system", "timestamp": 1, **fields}}

    read, edit = {"name": "read"}, {"name": "edit"}
    chat.append(system(content="Be brief.", sections={"a": "1", "b": "2"}, toolsAdded=[read, edit]))
    chat.append_many(chatter(10))
    chat.compact()
    chat.append_many([*chatter(10), system(content="", sections={"a": None}, toolsRemoved=[edit])])
    chat.compact()

    checkpoint, *rest = chat.context()
    assert checkpoint | {"timestamp": 0} == {
        "role": "system",
        "content": "Be brief.",
        "sections": {"b": "2"},
        "toolsAdded": [read],
        "timestamp": 0,
    }
    assert "system" not in [message["role"] for message in rest]


@pytest.mark.slow
def test_after_100_compactions_the_summary_fits_and_keeps_what_came_first(chat):
    first = chat.append(user("Always run the linter before you commit"))
    chat.append(compaction(first, "## Goal\nShip the zeppelin scheduler\n" + "detail\n" * 2000))
    for number in range(100):
        edit = (f"e{number}", "edit", {"path": f"src/module_{number}.py", "newText": "x = 1"})
        ask = user(f"Now rework module {number}. {words(50)}")
        chat.append_many([ask, assistant(calls=[edit]), result(edit[0]), *chatter(2)])
        done = chat.compact()
        assert done.id
        assert ESTIMATE.count(done.summary) <= MAX_NOTES

    assert "Always run the linter before you commit" in done.summary
    assert done.summary.count("Ship the zeppelin scheduler") == 1
    assert "\n## Goal" not in done.summary
    assert "module_99.py" in done.summary


def test_our_summary_written_by_an_agent_itself_is_not_carried_as_a_strangers(chat):
    chat.append_many([user("Build the importer"), *chatter(10)])
    dry = chat.compact(dry_run=True)
    chat.append_many([compaction(dry.first_kept, dry.summary), *chatter(10)])

    assert "earlier compaction" not in chat.compact().summary


async def test_entries_appended_during_a_compaction_are_all_kept(daemon, name):
    async with daemon.async_client() as client:
        chat = client.session(name)
        await chat.append_many(chatter(20))
        compacting = asyncio.create_task(chat.compact())
        appended = []
        while not compacting.done() and len(appended) < 100:
            appended.append(await chat.append(user("hi")))

        assert (await compacting).id
        assert (await chat.read_context()).ids[-len(appended) :] == appended
        assert (await chat.describe()).entry_count == 41 + len(appended)


def test_real_session_compacts_within_the_default_limits(own_daemon):
    chat = own_daemon.client().session("real")
    messages = real_messages("large-session.jsonl")
    chat.append_many({"type": "message", "message": message} for message in messages)

    done = chat.compact()

    _, *kept = chat.context()
    assert kept == messages[-len(kept) :]
    assert kept[0]["role"] != "toolResult"
    assert ESTIMATE.count(done.summary) <= 12_000
    assert 10_000 <= done.tokens_after - ESTIMATE.count(done.summary) <= 40_000


def test_retained_tail_is_noted_searchable_and_can_be_dropped(chat):
    tail = [user("Always indent with zebrafish tabs"), *chatter(10)]
    carrier = chat.append(compaction(None, retainedTail=[entry["message"] for entry in tail]))
    last = chat.append(user("go on"))

    done = chat.compact()

    assert "Always indent with zebrafish tabs" in done.summary
    assert kept_ids(chat) == [last]
    assert [hit.id for hit in chat.search("zebrafish")] == [carrier]


def test_tail_that_repeats_earlier_entries_is_not_found_twice(chat):
    said = user("Always indent with zebrafish tabs")
    original, _ = chat.append_many([said, compaction(None, retainedTail=[said["message"]])])

    assert [hit.id for hit in chat.search("zebrafish")] == [original]


def test_summary_follows_limits_and_rules_that_changed_since_the_notes_were_made(own_daemon):
    chat = own_daemon.client().session("s")
    first = chat.append(user("Build the importer"))
    asks = [user(f"Always check case {number}. {words(300)}") for number in range(60)]
    chat.append_many([compaction(first, "by someone else"), *asks])
    assert ESTIMATE.count(noted(chat)) > 300
    for file in Path(chat.describe().file).parent.glob("notes/0*.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"memory": {"version": 0}}))
    own_daemon.configure({"notes": {"max_tokens": 300}, "compact": {"max_keep_tokens": 2000}})
    own_daemon.restart()

    summary = chat.compact().summary

    assert ESTIMATE.count(summary) <= 300
    assert "by someone else" in summary
    assert len(kept_ids(chat)) == 6
