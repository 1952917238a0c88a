import gc
import pickle
import weakref

import pytest

from sessionmemd.masking import WITHOUT_PRIVATE, Masker, issuers, scrub
from sessionmemd.masking.echoes import secrets_in, secrets_told


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a <private>b\nc</private> d <PRIVATE>e</Private>", "a [private] d [private]"),
        ("a <private>b <private>c</private> d</private> e", "a [private] e"),
        ("a <private>never closed\nb", "a [private]"),
        ("a </private> b", "a </private> b"),
        ("use the `<private>` tag", "use the `<private>` tag"),
        (r'{"a": "\u003cprivate\u003eb\u003c/private\u003e c"}', '{"a": "[private] c"}'),
    ],
)
def test_private_text_goes(text, shown):
    assert scrub(text) == WITHOUT_PRIVATE.text(text) == shown


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ({"login": {"password": "open sesame"}}, {"login": {"password": "[masked]"}}),
        ({"password": 4471, "max_tokens": "900"}, {"password": "[masked]", "max_tokens": "900"}),
        ({"DB_PASS": "abcd", "key": "Enter"}, {"DB_PASS": "[masked]", "key": "Enter"}),
        ({"token_file": "/etc/t"}, {"token_file": "/etc/t"}),
        (["mysql", "-pabc", "shop"], ["mysql", "-p[masked]", "shop"]),
        (["deploy", "--password", "a1b2c3"], ["deploy", "--password", "[masked]"]),
    ],
)
def test_an_argument_is_masked_by_its_name_or_its_flag(arguments, shown):
    assert Masker().value(arguments) == shown


def test_arguments_of_any_depth_are_masked():
    arguments = "password=hunter2"
    for _ in range(2000):
        arguments = [arguments]
    assert "hunter2" not in repr(Masker().value(arguments))
    assert secrets_in(arguments) == {"hunter2"}


def test_a_short_echo_counts_only_as_a_whole_word():
    masker = Masker(frozenset({"123456", "hunter2-x9"}))
    assert (
        masker.text("\ud83d 123456 91234567 -phunter2-x9") == "\ud83d [masked] 91234567 -p[masked]"
    )


def test_a_plain_word_is_sought_only_if_a_person_told_it_and_it_is_no_stock_password():
    assert secrets_told("Passwort: Sonnenblume") == {"Sonnenblume"}
    assert secrets_in("Passwort: Sonnenblume") == set()
    assert secrets_told("POSTGRES_PASSWORD=postgres") == set()


def test_every_issuers_rule_compiles():
    every_cue = " ".join(issuers.cues())
    assert scrub(f"{every_cue}\npassword=hunter2").endswith("password=[masked]")


def test_a_password_that_ends_like_a_placeholder_is_still_sought():
    assert secrets_in("the password is Sup3rSecret") == {"Sup3rSecret"}
    assert secrets_in({"password": "mysecret"}) == {"mysecret"}
    assert secrets_in({"password": "your_password"}) == set()


def test_a_used_masker_can_be_sent_to_a_worker_and_leaves_no_secret_behind():
    known = frozenset({"hunter2-x9"})
    masker, still_held = Masker(known), weakref.ref(known)
    assert masker.text("try hunter2-x9") == "try [masked]"
    assert pickle.loads(pickle.dumps(masker)).text("hunter2-x9") == "[masked]"
    del masker, known
    gc.collect()
    assert still_held() is None
