"""A search shows the answer, and takes a query as people type it."""

import pytest

from tests.support.entries import assistant, result, user
from tests.support.searching import found, token

LONG_HASH = "4f2a9c1e" * 5


def test_an_error_a_question_and_narration_carry_the_reply_that_settled_them(chat):
    chat.append_many(
        [
            user("Why does the nightly job die?"),
            assistant("Let me rerun it.", [("c", "bash", {"command": "make"})]),
            result("c", "No module named 'yaml'", is_error=True),
            assistant("PyYAML was missing from the lock file. I added it.", id="fix"),
            user("Now the docs."),
            assistant("The docs are built."),
        ]
    )

    for query in ("No module named", "nightly job", "rerun"):
        answer = chat.search(query)[0].answer
        assert (answer.id, answer.snippet[:18]) == ("fix", "PyYAML was missing")
    assert chat.search("lock file")[0].answer is None


@pytest.mark.parametrize(
    ("closing", "expected"),
    [("The pull request is open.", "reaction"), ("I added the yaml module.", "closing")],
)
def test_an_error_in_a_long_run_carries_the_next_words_unless_the_last_are_on_it(
    chat, closing, expected
):
    chat.append_many(
        [
            user("Ship the export."),
            result("c", "No module named 'yaml'", is_error=True),
            assistant("The lock file lacks a package, so I add it.", id="reaction"),
            *(assistant(f"Now part {number}.") for number in range(4)),
            assistant(closing, id="closing"),
        ]
    )

    assert chat.search("No module named yaml")[0].answer.id == expected
    assert chat.search("ship")[0].answer.id == "closing"


def aside(sentences):
    return " ".join(f"Step {number} of the work went as planned." for number in range(sentences))


@pytest.mark.parametrize("before", range(0, 120, 7))
def test_a_snippet_shows_what_follows_the_words_wherever_they_stand(chat, before):
    point = f"The kiln cracked. {aside(5)} Its clay was wet."
    chat.append(user(f"{aside(before)} {point} {aside(30)}"))

    (hit,) = chat.search("Why did the kiln crack?")

    assert hit.snippet.startswith(point)


def test_a_quoted_phrase_is_in_the_snippet_although_its_words_come_earlier(chat):
    chat.append(user(f"Index the cache. {aside(30)} Then cache the index. {aside(30)}"))

    assert chat.search('"cache the index"')[0].snippet.startswith("Then cache the index")


def test_each_hit_that_leads_to_one_long_reply_shows_another_part_of_it(daemon, chat):
    points = "The kiln ran hot.", "A kiln needs a day to cool.", "The kiln is mended."
    reply = " ".join(f"{point} {aside(12)}" for point in points)
    chat.append_many([user("What broke the kiln?"), assistant(reply, id="reply")])

    hits = chat.search("kiln")

    assert [hit.answer.id for hit in hits] == ["reply", "reply"]
    shown = " ".join(f"{hit.snippet} {hit.answer.snippet}" for hit in hits)
    printed = daemon.run("search", "kiln", "-s", chat.name).stdout
    assert all(point in shown and point in printed for point in points)


@pytest.mark.parametrize("before", [0, 17, 18, 19, 130, 131, 132, 133])
def test_no_part_of_a_long_reply_shows_a_secret(chat, before):
    lines = "\n".join(f"MIIEvQIBADANBgkqhkiG9w0BAQEFAASC{number:032}" for number in range(25))
    key = f"-----BEGIN PRIVATE KEY-----\n{lines}\n-----END PRIVATE KEY-----"
    reply = f"{aside(before)} The kiln's key:\n{key}\nThe kiln is locked. {aside(9)}"
    chat.append_many([user("The kiln?"), user("The kiln!"), assistant(reply)])

    assert "MIIE" in repr(chat.search("kiln"))
    assert "MIIE" not in repr(chat.search("kiln", mask=True))


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (
            "The matcher threshold is 0.52, a threshold with few misses.",
            "Make the matcher's threshold 0.54.",
        ),
        ("A matcher threshold of 30 words: a fair threshold.", "Matcher: threshold at 45 words."),
        ("The matcher threshold is a fixed threshold.", "Learn the matcher's threshold instead."),
    ],
)
def test_the_later_of_two_conclusions_comes_first(chat, earlier, later):
    aside = "I read up on the threshold of that matcher in 3 files."
    chat.append_many([assistant(earlier), user(later), assistant(aside)])

    assert [hit.snippet for hit in chat.search("threshold")] == [later, earlier, aside]
    for query in ("matcher threshold", "What threshold did we pick for the matcher?"):
        snippets = [hit.snippet for hit in chat.search(query)]
        assert snippets.index(later) < snippets.index(earlier)


@pytest.mark.parametrize(
    ("before", "reply", "is_first"),
    [
        ([], "go with 3.9", True),
        ([], "no, 4.0", True),
        ([], "yes, 3.7", False),
        ([], "what is new in 3.9?", False),
        ([], "now tag 1.2.0", False),
        ([user("Now the docs."), assistant("They are built.")], "publish them as 3.9", False),
    ],
)
def test_a_value_that_the_person_then_picks_comes_first(chat, before, reply, is_first):
    offer = assistant("I pinned the glaze library to 3.7, though 3.9 would work.", id="offer")
    chat.append_many([offer, *before, user(reply, id="reply"), assistant("Done.")])
    question = "Which version of the glaze library did we pin?"

    assert found(chat, question)[0] == ("reply" if is_first else "offer")
    assert "reply" not in found(chat, question, role="assistant")
    chat.set_leaf("offer")
    assert found(chat, question) == ["offer"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("2.10.3", ["tagged"]),
        ("v4.1.0", ["bare"]),
        (LONG_HASH[:7], ["long"]),
        ("77ab01c" + "d" * 33, ["short"]),
        ("C++", ["language"]),
        ("plan C", ["plan"]),
        ('"cache the index"', ["phrase"]),
        ("bindings /home/x/never/was.txt", ["language"]),
        ("bindings https://example.org/never/was", ["language"]),
    ],
)
def test_a_query_form_finds_just_its_entry(chat, query, expected):
    said = {
        "tagged": "Released v2.10.3 today",
        "bare": "It needs 4.1.0",
        "long": f"Reverted {LONG_HASH}",
        "short": "Picked 77ab01c",
        "language": "The bindings are C++",
        "plan": "We go with plan C",
        "phrase": "Always cache the index",
        "words": "Always index the cache",
    }
    chat.append_many([user(text, id=key) for key, text in said.items()])

    assert found(chat, query) == expected


def test_a_sessions_id_finds_that_session(client):
    name = "codex/019d2a7c-55aa-7bb1-8e0f-0123456789ab"
    client.session(name).append(user("Hello"))

    for query in (name, name[6:], name[6:14]):
        assert client.search(query)[0].session == name


def test_a_word_that_occurs_nowhere_is_respelt_and_the_output_says_so(daemon, chat):
    chat.append(user("The kubernetes upgrade is done", id="a"))

    hits = chat.search("kuberentes")

    assert ([hit.id for hit in hits], hits.corrections) == (["a"], {"kuberentes": "kubernetes"})
    assert chat.search("kubernetes").corrections == {}
    assert '"kubernetes" was' in daemon.run("search", "kuberentes", "-s", chat.name).stderr


def test_a_nearest_spelling_gives_no_secret_away(chat):
    chat.append(user("DB_PASSWORD=marzipanhorse"))

    assert chat.search("marzipanhorsy").corrections == {"marzipanhorsy": "marzipanhorse"}
    assert "marzipanhorse" not in repr(vars(masked := chat.search("marzipanhorsy", mask=True)))
    assert [hit.snippet for hit in masked] == ["DB_PASSWORD=[masked]"]


def test_a_memory_is_found_in_its_project_for_as_long_as_it_holds(daemon, client, name):
    word = token()
    pin = client.remember(name, f"Releases of {word} are signed on Tuesdays.")

    def ids(query, **scope):
        return [memory.id for memory in client.search(query, **scope).memories]

    assert ids(f"When do we sign a {word} release?", project=name) == ids(word) == [pin]
    assert (
        ids(word, project="another") == ids(f"{word} flaky tests") == ids(word, role="user") == []
    )
    assert "signed on Tuesdays" in daemon.run("search", word).stdout
    client.forget(name, pin)
    assert ids(word) == []
