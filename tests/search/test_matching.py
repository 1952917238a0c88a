"""What a query finds, and how a hit is shown."""

import base64
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.entries import assistant, result, user
from tests.support.searching import found, token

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
    "escaped": json.dumps({"city": "Zürich", "note": "first\nquokka\tтыква 🥳wombat"}),
    "twice escaped": json.dumps(json.dumps("Malmö\n\x1b[1mnumbat")),
    "windows": r"Saved under C:\temp\reports\budget.xlsx",
    "arabic": "ذهبت إلى مَدْرَسَة",
    "hebrew": "שָׁלוֹם עולם",
    "work": "काम",
    "less": "कम",
    "soft hyphen": "Donau\u00addampfer",
    "certificate": "昨天证书过期了",
    "german": "Die Zertifikate der alten Häuser sind abgelaufen.",
    "bought": "She bought a kayak.",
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
        ("russian", ["ошибка", "ошибки", "соединение"]),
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
        ("escaped", ["Zürich", "zurich", "Z\\u00fcrich", "quokka", "тыква", "wombat"]),
        ("twice escaped", ["Malmö", "numbat"]),
        ("windows", ["temp", "reports", r"C:\temp\reports", "reports/budget.xlsx"]),
        ("arabic", ["مدرسة", "مَدْرَسَة", "الى"]),
        ("hebrew", ["שלום", "עוֹלָם"]),
        ("work", ["काम"]),
        ("less", ["कम"]),
        ("soft hyphen", ["Donaudampfer"]),
        ("certificate", ["证书为什么过期？", "证书在哪里？", "证书过期"]),
        ("german", ["Zertifikat", "Zertifikaten", "Haus", "Wann war das Zertifikat ungültig?"]),
        ("bought", ["buy", "What is she buying?"]),
        (
            "reason",
            ["zorblax postgres", "postgres zorb_lax", "Why did we pick Postgres for zorb_lax?"],
        ),
        ("reason", ["lock", "writer picks", "Why did we choose Postgres over SQLite?"]),
    ],
)
def test_text_is_found_however_it_is_asked_for(library, key, queries):
    for query in queries:
        assert found(library, query) == [key], query[:80]


@pytest.mark.parametrize(
    "query",
    [
        *["", "  ", "*", '""', "-", "?!", "\0", "\ud800", "_", "sal*", "zorblax", "مد", "क"],
        *["What is zorblax?", "session/core", "count_retry", "库据"],
        pytest.param("x" * 2**20, id="one long word"),
        pytest.param(" ".join(map(str, range(1000, 200_000))), id="many words"),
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


def test_one_session_is_searched_without_its_neighbours(client, chat, name):
    word = token()
    chat.append(user(word, id="mine"))
    client.session(f"{name}-2").append(user(word, id="theirs"))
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
        ("Z\\u00fcrich", "Zürich"),
        ("مَدْرَسَة", "مدرسة"),
        ("we bought it", "buy"),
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


def test_a_snippet_has_no_colour_codes(library):
    assert library.search("panicked")[0].snippet == "panicked at line 7"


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
    chat.append_many(
        [user("." * dots + "catalogue_ёжик" + "." * 5000) for dots in range(600, 1100)]
    )
    assert len(chat.search("catalogue_ёжик", limit=1000)) == 500
    assert [found(chat, word) for word in ("cat", "alogue", "жик")] == [[], [], []]


def test_images_and_other_base64_stay_out_of_the_index(client, chat):
    data = base64.b64encode(random.Random(1).randbytes(1_000_000)).decode()
    image = {"type": "image", "data": data, "mimeType": "image/png"}
    chat.append(user([{"type": "text", "text": "screenshot"}, image], id="image"))
    chat.append(result("c", f"dump {data} ends", id="dump"))
    assert found(chat, "screenshot") + found(chat, "dump ends") == ["image", "dump"]
    words = [word for word in data[5000:7000].split("/") if word.isalnum() and len(word) > 8]
    assert {len(chat.search(word)) for word in words} == {0}


def test_secrets_are_masked_on_request_wherever_the_pieces_are_cut(chat):
    key = "\n".join(f"line{number:03} of.the.key" for number in range(600))
    pem = f"-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY----- afterword"
    texts = [
        "so " * words + "password: hunter22 lodger " + "so " * 300 for words in range(190, 300)
    ]
    chat.append_many([user(text) for text in ["password: hunter22", pem, *texts]])
    assert "hunter22" in chat.search("lodger")[0].snippet
    hits = chat.search("lodger", limit=1000, mask=True)
    assert len(hits) == len(texts)
    assert not [hit for hit in hits if "hunter22" in hit.snippet + hit.title]
    assert chat.search("line300", mask=True)[0].snippet == "[masked]"


def test_a_secret_that_is_told_after_a_masked_search_is_masked_in_earlier_entries(chat):
    chat.append_many([user("The ledger opens with Tr0ub4dor-77 now.")])
    for _ in range(2):  # The first saves that the session has no secret, and the second reads that.
        assert "Tr0ub4dor-77" in chat.search("ledger", mask=True)[0].snippet

    chat.append_many([user("The password is Tr0ub4dor-77")])

    assert chat.search("ledger", mask=True)[0].snippet == "The ledger opens with [masked] now."
