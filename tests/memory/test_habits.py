"""What recurs across a project's sessions: requests, findings, errors and commands."""

import pytest

from tests.support.briefs import called, committed, ran
from tests.support.entries import assistant

REQUESTS = {
    "en": ["Fix the cart", "Add a coupon", "Rename the till"],
    "fi": ["Korjaa kori", "Lisää kuponki", "Nimeä kassa"],
    "zh": ["修复购物车", "添加优惠券", "重命名收银台"],
}
HABITS = {
    "en": "then bump the changelog date",
    "fi": "päivitä sitten muutosloki huolella",
    "zh": "然后更新变更日志",
}


def ask_thrice(shop, language="en"):
    for request in REQUESTS[language]:
        shop.converse(f"{request}, {HABITS[language]}", assistant("Done."))


@pytest.mark.parametrize("language", HABITS)
def test_a_request_of_three_sessions_is_told_once_in_any_language(shop, language):
    ask_thrice(shop, language)
    [line] = shop.section("again and again")
    assert HABITS[language] in line
    assert line.endswith("(alike in at least 3 sessions)")


def test_a_request_that_one_session_repeats_is_no_habit(shop):
    shop.converse(*(f"{request}, {HABITS['en']}" for request in REQUESTS["en"]))
    assert shop.section("again and again") == []


def test_phrases_that_recur_but_never_together_are_no_habit(shop):
    for request in ["Paint the cart page", "Test the cart page"]:
        shop.converse(request)
    for request in ["Read the coupon table", "Empty the coupon table"]:
        shop.converse(request)
    shop.converse("cart page, coupon table")
    assert shop.section("again and again") == []


def test_a_forgotten_habit_does_not_come_back_in_other_words(shop):
    ask_thrice(shop)
    shop.converse(f"Move the logo, {HABITS['en']}", assistant("Done."))
    [memory] = [each for text, each in shop.memories().items() if HABITS["en"] in text]
    shop.forget(memory["id"])
    assert shop.section("again and again") == []


def test_a_habit_that_was_taken_back_does_not_stand_alone(shop):
    ask_thrice(shop)
    shop.converse("No need to bump the changelog date any more.", assistant("Noted."))
    [line] = shop.section("again and again")
    assert "(alike in at least 3 sessions) Later: “No need to bump" in line


def test_a_finding_that_recurs_is_told_though_edits_followed(shop):
    finding = "The pre-commit hook picks up old fixtures in `tmp/copies`, because it scans all."
    edit = called("edit", path="a.py")
    shop.converse("Commit.", assistant(finding), edit)
    assert shop.section("agents found") == []
    for _ in range(2):
        shop.converse("Commit.", assistant(finding), edit)
    assert shop.section("agents found") == [f"Agent: “{finding}” (alike in at least 3 sessions)"]


def test_an_error_is_told_once_a_second_session_has_met_it(shop):
    lacking = "zsh: command not found: python"
    shop.converse("Check.", ran("ruff check && python -m pytest", lacking, fails=True))
    assert shop.section("Errors") == []
    shop.converse("Check.", ran("python -m pytest tests/cart", lacking, fails=True))
    told = f"`python -m pytest` failed with `{lacking}`"
    assert shop.section("Errors") == [f"{told} (in at least 2 sessions)"]

    shop.forget(shop.memories()[told]["id"])
    assert shop.section("Errors") == []


def test_a_fault_in_the_code_is_no_lasting_error(shop):
    for _ in range(3):
        shop.converse("Check.", ran("pytest", "AssertionError: 2 != 3", fails=True))
    assert shop.section("Errors") == []


def test_an_error_is_past_once_its_command_has_worked_in_later_sessions(shop):
    for _ in range(2):
        shop.converse("Check.", ran("make test", "make: cc: command not found", fails=True))
    shop.converse("Check.", ran("make test"))
    assert len(shop.section("Errors")) == 1
    shop.converse("Check.", ran("make test"))
    assert shop.section("Errors") == []


def test_a_command_says_that_it_is_run_before_committing(shop):
    for _ in range(2):
        edit = called("edit", path="a.py")
        shop.converse("Go.", ran("make build"), edit, ran("make lint"), committed("Fix"))
    assert sorted(shop.section("Commands")) == [
        "`make build`",
        "`make lint` (run before committing in 2 sessions)",
    ]


def test_a_command_with_another_test_each_time_is_told_once(shop):
    for check in ("lint", "build", "check", "format"):
        for _ in range(2):
            shop.converse("Go.", ran(f"make {check}"))
    for name in ("cart", "till"):
        shop.converse("Go.", ran(f"just test {name}"), ran("npm run deploy"))
    assert [line for line in shop.section("Commands") if "make" not in line] == ["`just test till`"]


def test_a_command_that_names_the_sessions_folder_is_told(store, shop):
    store.ok("create", session="s", project=shop.name, cwd="/work/shop")
    entries = called("exec_command", cmd="make test", workdir="/work/shop")
    store.ok("append", session="s", entries=[*entries, *ran("cd /work/shop/web && npm test")])
    assert sorted(shop.section("Commands")) == ["`cd web && npm test`", "`make test`"]
