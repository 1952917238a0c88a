"""What a query finds, in which order, and how a hit is shown."""

import base64
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.entries import assistant, result, user
from tests.support.searching import found, neighbour_of, token

TEXTS = {
    "camel": "Call parseHttpHeader from the XMLReader, then Base64Encoder.",
    "snake": "Set max_retry_count to three.",
    "path": "I changed src/core/agent-session.ts and .github/ci.yml today.",
    "brand": "We write JavaScript here.",
    "accents": "Le café de Zoë est fermé, in der Straße.",
    "decomposed": "Une cre\u0300me bru\u0302le\u0301e",
    "greek": "Καλημέρα κόσμε",
    "russian": "Ошибка соединения",
    "hindi": "यह परीक्षण विफल रहा",
    "chinese": "我们决定使用数据库来保存配置，不用Redis缓存",
    "japanese": "東京都のサーバーが落ちた",
    "korean": "데이터베이스를 바꿨습니다",
    "thai": "ฐานข้อมูลล่ม",
    "emoji": "🥳shipped",
    "coloured": "\x1b[31mpanicked\x1b[0m at line 7",
    "syntax": "Salt AND pepper, NEAR the stove.",
    "reason": "We picked Postgres because SQLite locks under concurrent writers.",
}


@pytest.fixture(scope="module")
def library(daemon):
    with daemon.client() as client:
        chat = client.session(token())
        chat.append_many([user(text, id=key) for key, text in TEXTS.items()])
        yield chat


@pytest.mark.parametrize(
    ("key", "queries"),
    [
        ("camel", ["parseHttpHeader", "parsehttpheader", "HttpHeader", "header", "http_header"]),
        ("camel", ["XMLReader", "xml", "reader", "encoder", "`parseHttpHeader()`"]),
        ("snake", ["max_retry_count", "retry", "retry_count", "maxRetryCount", "MAX_RETRY_COUNT"]),
        ("path", ["src/core/agent-session.ts", "agent-session.ts", "core/", ".github/ci.yml"]),
        ("brand", ["javascript", "JAVASCRIPT", "ＪａｖａＳｃｒｉｐｔ"]),
        ("accents", ["cafe", "CAFÉ", "cafe\u0301", "zoe", "Zoë's", "strasse", "Straße"]),
        ("decomposed", ["crème brûlée", "creme"]),
        ("greek", ["καλημερα", "ΚΟΣΜΕ"]),
        ("russian", ["ошибка"]),
        ("hindi", ["परीक्षण"]),
        (
            "chinese",
            ["数据库", "配置", "库", "我", "置", "redis", "Redis缓存", "为什么使用数据库？"],
        ),
        ("japanese", ["東京", "京都", "サーバー", "ｻｰﾊﾞｰ", "た"]),
        ("korean", ["데이터베이스"]),
        ("thai", ["ข้อมูล"]),
        ("emoji", ["shipped"]),
        ("coloured", ["panicked"]),
        ("syntax", ['"salt', "salt*", "-salt", "salt:", "^salt", "NEAR(salt stove)", "salt\0"]),
        ("syntax", ["salt AND", "OR salt", "{salt}", "salt \ud800", "salt " * 200_000]),
        ("reason", ["lock", "writer picks", "Why did we choose Postgres over SQLite?"]),
    ],
)
def test_text_is_found_however_it_is_asked_for(library, key, queries):
    for query in queries:
        assert found(library, query) == [key], query[:80]


@pytest.mark.parametrize(
    "query",
    [
        *["", "  ", "*", '""', "-", "?!", "\0", "\ud800", "_", "sal*", "salt NOT pepper"],
        *["zorblax", "zorblax postgres", "Postgres locks under zorblax", "postgres pepper"],
        *["What is zorblax?", "Why did we pick Postgres for zorb_lax?", "session/core", "库据"],
        pytest.param("x" * 2**20, id="one long word"),
        pytest.param(" ".join(map(str, range(200_000))), id="many words"),
    ],
    ids=ascii,
)
def test_what_was_not_said_is_not_found(library, query):
    assert found(library, query) == []


@settings(max_examples=30)
@given(st.text(st.characters(codec="utf-8")), st.text(st.characters()))
def test_any_text_can_be_indexed_and_any_query_asked(daemon, text, query):
    with daemon.client() as client:
        chat, word = client.session("any text"), token()
        chat.append(user(f"{text} {word}", id=word))
        assert found(chat, word) == [word]
        chat.search(text)
        chat.search(query)


def test_entries_with_all_the_words_keep_out_those_with_most(chat):
    chat.append_many([user("red green", id="most"), user("blue", id="one")])
    assert found(chat, "red green blue") == ["most"]
    chat.append(user("blue and green and red", id="all"))
    assert found(chat, "red green blue") == ["all"]


def test_a_question_finds_its_answer_as_well_as_itself(chat):
    question = "Which port does the staging database use?"
    chat.append_many([user("Staging database: 5433", id="answer"), user(question, id="question")])
    assert found(chat, question) == ["question", "answer"]


def test_the_phrase_comes_first_and_a_passing_mention_last(chat):
    chat.append_many(
        [
            user("the cache key is stale", id="phrase"),
            user("the key is stale cache", id="words"),
            user("key " + "filler " * 300 + "cache", id="passing"),
        ]
    )
    assert found(chat, "cache key") == ["phrase", "words", "passing"]


def test_hits_of_different_sessions_are_ranked_together(client, name):
    word = token()
    client.session(name).append(user(f"{word} {word} {word}", id="about"))
    filler = [user("filler " * 20) for _ in range(30)]
    client.session(token()).append_many([*filler, user(f"{word} " + "filler " * 200, id="passing")])
    assert found(client, word) == ["about", "passing"]


def test_one_session_is_searched_without_its_neighbours(client, chat, name):
    word = token()
    chat.append(user(word, id="mine"))
    client.session(neighbour_of(name)).append(user(word, id="theirs"))
    assert sorted(found(client, word)) == ["mine", "theirs"]
    assert [(hit.session, hit.id) for hit in chat.search(word)] == [(name, "mine")]


def test_hits_are_limited(chat):
    chat.append_many([user("same") for _ in range(1001)])
    assert [len(chat.search("same", limit=limit)) for limit in (None, 3, 2**53)] == [20, 3, 1000]


@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("the <b>Needle</b> & more", "needle"),
        ("Crème brûlée", "brulee"),
        ("retrying twice", "retries"),
        ("parseHttpHeader", "http_header"),
        ("src/a.py", "src/a.py"),
        ("数据库", "据"),
        ("filler beside needle", "filler needle"),
    ],
)
def test_a_snippet_is_the_entrys_own_text_around_the_match(chat, said, query):
    text = "filler ß " * 1000 + said + " padding" * 1000
    chat.append(user(text))
    (hit,) = chat.search(query)
    assert f" {said} " in hit.snippet
    assert f" {hit.snippet} " in text
    assert len(hit.snippet) <= 300


def test_a_snippet_shows_the_words_together_though_the_rarest_abounds_elsewhere(chat):
    common, rare = token(), token()
    chat.append_many([user(common) for _ in range(50)])
    chat.append(user(f"{rare} " * 500 + "padding " * 1000 + f"{rare} beside {common}"))
    (hit,) = chat.search(f"{rare} {common}")
    assert f"{rare} beside {common}" in hit.snippet


def test_every_dialect_is_read(chat):
    call = {"id": "c", "function": {"name": "bash", "arguments": '{"command": "make needle"}'}}
    block = {"type": "tool_result", "tool_use_id": "c", "content": "needle"}
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"type": "function_call_output", "call_id": "c", "output": "needle"},
        {"role": "user", "content": [{"type": "input_text", "text": "needle"}]},
        {"role": "user", "content": [block]},
        {"type": "user", "message": {"role": "user", "content": "needle \ud83d"}},
    ]
    chat.append_many(
        [
            assistant(calls=[("c", "read", {"path": "needle.py"})]),
            result("c", "needle"),
            *({"type": "message", "message": message} for message in messages),
        ]
    )
    assert sorted(found(chat, "needle")) == sorted(entry["id"] for entry in chat.path())
    assert found(chat, "role") == []


def test_a_huge_entry_is_one_hit_and_is_found_to_its_end(chat):
    chat.append(result("c", "opening " + "lorem ipsum " * 900_000 + "closing", id="huge"))
    assert found(chat, "opening closing") == found(chat, "lorem") == ["huge"]
    assert chat.search("closing")[0].snippet.endswith("ipsum closing")


def test_a_word_across_two_pieces_is_found_whole_and_not_by_its_halves(chat):
    chat.append(user("." * 4093 + "catalogue" + "." * 247 + "dogma" + "." * 5000, id="long"))
    assert [found(chat, word) for word in ("catalogue", "dogma")] == [["long"], ["long"]]
    assert [found(chat, word) for word in ("cat", "alogue", "dog")] == [[], [], []]


def test_images_and_other_base64_stay_out_of_the_index(client, chat):
    data = base64.b64encode(random.Random(1).randbytes(1_000_000)).decode()
    image = {"type": "image", "data": data, "mimeType": "image/png"}
    chat.append(user([{"type": "text", "text": "screenshot"}, image], id="image"))
    chat.append(result("c", f"dump {data} ends", id="dump"))
    assert found(chat, "screenshot") + found(chat, "dump ends") == ["image", "dump"]
    words = [word for word in data[5000:7000].split("/") if word.isalnum() and len(word) > 8]
    assert {len(chat.search(word)) for word in words} == {0}
