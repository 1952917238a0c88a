"""The trigger rule at its default settings: start at 10,000, grow by 5,000, and 3 tool calls."""

import pytest

from tests.support.entries import assistant, compaction, result, user
from tests.support.in_process import running, transcript_of
from tests.support.simulated_disk import SimulatedDisk


def decide(chat, tokens=None):
    decision = chat.notify_sample(tokens).decision
    chat.wait_for_extraction()
    return decision != "skipped"


def work(chat, number):
    call = (f"call-{number}", "bash", {"command": "make"})
    chat.append_many([assistant(calls=[call]), result(call[0])])


def test_nothing_runs_until_the_context_has_reached_the_start(chat):
    chat.append(assistant("hello"))

    assert [decide(chat, size) for size in (9_999, 10_000)] == [False, True]


def test_next_extraction_takes_growth(chat):
    chat.append(assistant("hello"))

    assert [decide(chat, size) for size in (10_000, 14_999, 15_000)] == [True, False, True]


def test_agent_at_work_is_left_alone_until_it_has_made_enough_calls(chat):
    chat.append(assistant("hello"))
    decide(chat, 10_000)
    decisions = []
    for number in range(4):
        work(chat, number)
        decisions.append(decide(chat, 20_000 + 10_000 * number))

    assert decisions == [False, False, True, False]
    chat.append(assistant("done"))
    assert decide(chat, 60_000)


def test_notes_go_on_after_the_context_shrinks_even_below_the_start(chat):
    chat.append(assistant("hello"))

    assert [decide(chat, size) for size in (90_000, 1_000, 6_000)] == [True, False, True]


def test_state_outlives_a_restart(own_daemon):
    chat = own_daemon.client().session("s")
    chat.append(assistant("hello"))
    decide(chat, 90_000)
    own_daemon.restart()
    assert not decide(chat, 91_000)
    decide(chat, 1_000)
    own_daemon.kill()
    own_daemon.start()

    assert [decide(chat, size) for size in (5_999, 6_000)] == [False, True]


def test_size_is_the_last_good_usage_plus_a_count_of_what_follows(chat):
    chat.append(assistant("hello", tokens=7_000))
    assert chat.notify_sample().context_tokens == 7_000

    aborted = assistant("", tokens=50)
    aborted["message"]["stopReason"] = "aborted"
    chat.append_many([user("word " * 1000), aborted, assistant("", tokens=0)])
    assert 7_800 < chat.notify_sample().context_tokens < 8_600


def test_usage_from_before_a_compaction_does_not_count(chat):
    kept = chat.append(assistant("hello", tokens=90_000))
    chat.append(compaction(kept, "word " * 1000))

    assert 800 < chat.notify_sample().context_tokens < 1_600


def test_count_kept_turn_by_turn_equals_a_count_at_once(client, chat, name):
    entries = [user(f"turn {number} " * 200) for number in range(10)]
    for entry in entries:
        chat.append(entry)
        piecemeal = chat.notify_sample().context_tokens
    whole = client.session(f"{name}-whole")
    whole.append_many(entries)

    assert piecemeal == whole.notify_sample().context_tokens > 2_000


def test_size_of_a_huge_context_is_extrapolated_closely(client, chat, name):
    message = user("some ordinary words " * 500)
    chat.append_many([message] * 300)
    one = client.session(f"{name}-one")
    one.append(message)

    ratio = chat.notify_sample().context_tokens / one.notify_sample().context_tokens
    assert 295 < ratio < 305


def test_size_is_not_misled_by_images_or_a_retained_tail(client, name):
    def size(label, entries):
        chat = client.session(f"{name}-{label}")
        chat.append_many(entries)
        return chat.notify_sample().context_tokens

    texts = [user("some ordinary words " * 500)] * 150
    image = user([{"type": "image", "mimeType": "image/png", "data": "A" * 1_200_000}])
    tail = compaction(None, "", retainedTail=[entry["message"] for entry in texts])

    plain = size("plain", texts)
    assert size("images", [image, *texts, image]) == pytest.approx(plain + 2_400, rel=0.01)
    assert size("tail", [tail]) == pytest.approx(plain, rel=0.01)


def test_deciding_reads_no_message_that_cannot_be_an_answer(tmp_path):
    disk = SimulatedDisk(tmp_path)
    with running(disk) as store:
        call = assistant(calls=[("a", "bash", {"command": "make"})])
        store.ok("append", session="s", entries=[call, *(user("more") for _ in range(100))])
        disk.calls.clear()
        sampled = store.ok("notify-sample", session="s", context_tokens=20_000)

    assert "at work" in sampled["reason"]
    assert 0 < disk.calls.count(("read_at", transcript_of("s"))) < 10  # The indexer reads too.


def test_result_alone_is_no_pause(chat):
    chat.append(assistant(calls=[("a", "bash", {"command": "make"})]))
    chat.extract()
    chat.wait_for_extraction()
    chat.append(result("a"))

    assert not decide(chat, 20_000)
