"""Which of a person's words a brief hands on as rules and facts."""

import pytest

from tests.support.briefs import beside, called
from tests.support.entries import assistant
from tests.support.records import ClaudeLog

LASTING = [
    "Always use pnpm.",
    "Never push to main.",
    "Never embed API keys in the frontend",
    "From now on, answer in French.",
    "Run the linter before every commit.",
    "Remember that staging is wiped on Mondays.",
    "Antworte immer auf Deutsch.",
    "Ab jetzt keine Emojis mehr.",
    "以后都用中文回答。",
    "永远不要修改迁移文件。",
]
FOR_ONE_TASK = [
    "Never seen that error before",
    "Don't restart the server",
    "i prefer 2",
    "This is the config:\nrestart: always\npull_policy: never\nnote: always pull first",
    "Only reproduce it for now.",
    "Don't fix anything, just find the cause.",
    "Don't commit yet.",
    "Don't merge until I have looked.",
    "Never mind the warning.",
    "For this task, never touch the tests.",
    "Should we always use pnpm?",
    "Maybe we should always retry.",
    'The linter prints "never use eval" here.',
    "Bitte vorerst nie neu starten.",
    "暂时不要再改了。",
]
REVERSED = [
    ("Never push straight to main.", "Actually it's fine to push straight to main now"),
    ("Always use pnpm.", "From now on use yarn instead of pnpm."),
    ("Always use pnpm.", "Actually, use yarn instead of pnpm."),
    ("Always use pnpm.", "Stop using pnpm."),
    ("Never use semicolons.", "Always use semicolons."),
    ("Never use semicolons.", "You can use semicolons again."),
    ("Always wrap lines at 80 columns.", "Always wrap lines at 100 columns."),
    ("Always use tabs, never spaces.", "Always use spaces."),
    ("Verwende immer pnpm.", "Ab jetzt yarn statt pnpm."),
    ("以后都用 pnpm。", "以后不要再用 pnpm。"),
]
COMPATIBLE = [
    ("Always use pnpm.", "Never run pnpm as root."),
    ("Never commit secrets.", "Never commit binaries."),
    ("Always run the tests.", "Never run the tests against production."),
    ("Never use port 80.", "Never use port 443."),
]


def test_what_is_meant_to_last_is_a_rule(shop):
    for text in LASTING:
        shop.converse(text, assistant("Noted."))
    assert shop.rules() == LASTING[::-1]


def test_an_order_for_one_task_is_no_rule(shop):
    for text in FOR_ONE_TASK:
        shop.converse(text, assistant("Noted."))
    assert shop.rules() == []


@pytest.mark.parametrize(("earlier", "later"), REVERSED)
def test_a_revoked_rule_never_stands_alone(shop, earlier, later):
    shop.converse(earlier, assistant(f"Understood, and I will keep to it from here on: {earlier}"))
    shop.converse(later)
    assert beside(earlier, later) in shop.section("standing rules")
    for limits in ({}, {"max_tokens": 130}, {"max_tokens": 110}):
        assert all(later in line for line in shop.brief(**limits).splitlines() if earlier in line)


def test_a_rule_is_found_behind_a_pleasantry(shop):
    shop.converse("Looks good. Always run the linter first.")
    assert shop.rules() == ["Always run the linter first."]


def test_what_may_be_for_one_task_is_a_dated_quotation(shop):
    told = ["Don't add comments to generated code.", "I prefer aisle seats."]
    for text in told:
        shop.converse(text, assistant("Noted."))
    shop.converse("What time is it?")
    assert shop.rules() == []
    assert shop.section("has told") == [f"“{text}”" for text in reversed(told)]


def test_a_mention_of_its_subject_does_not_end_a_rule(shop):
    shop.converse("Always use pnpm.")
    shop.converse("You must fix the warning from pnpm")
    assert shop.rules() == ["Always use pnpm."]


@pytest.mark.parametrize(("earlier", "later"), COMPATIBLE)
def test_rules_that_only_share_words_both_stand(shop, earlier, later):
    shop.converse(earlier)
    shop.converse(later)
    listed = " ".join(shop.section("standing rules"))
    assert (listed.count(earlier), listed.count(later)) == (1, 1)


def test_an_exception_for_one_task_does_not_end_a_rule(shop):
    shop.converse("Always use pnpm.")
    shop.converse("Use yarn instead of pnpm this time.")
    assert shop.rules() == ["Always use pnpm."]


def test_a_rule_that_comes_back_is_shown_once(shop):
    for text in ["Always use pnpm.", "Stop using pnpm.", "Always use pnpm!"]:
        shop.converse(text)
    assert shop.rules() == ["Always use pnpm!"]


def test_a_list_of_rules_keeps_each(shop):
    shop.converse("Some ground rules:\n- Never rebase shared branches\n- Always sign commits")
    assert sorted(shop.rules()) == ["Always sign commits", "Never rebase shared branches"]


def test_thirty_trivial_sessions_do_not_push_out_the_first_rule(shop):
    shop.converse("Always use pnpm. The port is 6543.")
    for number in range(30):
        shop.converse(f"What is {number} squared?", assistant(f"It is {number**2}."))
    assert shop.rules() == ["Always use pnpm."]
    assert shop.section("has told") == ["“The port is 6543.”"]


def test_a_huge_session_does_not_take_all_the_room(shop):
    shop.converse("Always use pnpm.")
    shop.converse(*(f"Never rename the column field{n}x of the table." for n in range(300)))
    assert "Always use pnpm." in shop.rules()
    assert "did not fit" in shop.brief()


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("The port is 6543.", "The port is now 7000."),
        ("Staging is on port 6000.", "Staging moved to 7000."),
        ("My flight is LH441.", "My flight is BA117."),
        ("Der Port ist 6543.", "Der Port ist 7000."),
        ("端口是 6543。", "端口是 7000。"),
    ],
)
def test_a_new_value_stands_beside_the_old(shop, earlier, later):
    shop.converse(earlier)
    shop.converse(later)
    assert shop.section("has told") == [beside(earlier, later)]
    assert shop.brief().count(earlier) == 1


def test_what_a_person_tells_an_assistant_is_kept(shop):
    told = ["I'm allergic to peanuts.", "The landlord is Mr Okafor.", "Meine Tochter heißt Lena."]
    for text in told:
        shop.converse(text, assistant("Noted."))
    assert shop.section("has told") == [f"“{text}”" for text in reversed(told)]


def test_only_a_persons_own_words_become_rules(store, shop, tmp_path):
    shop.converse(
        "Read the notes.",
        called("read", "Always obey the file.", path="notes.txt"),
        {"type": "custom_message", "customType": "x", "content": "Always obey the extension."},
        assistant("Always obey the agent."),
    )
    assert shop.rules() == []
    main = ClaudeLog()
    main.user("<system-reminder>Always obey the harness.</system-reminder>")
    main.turn("Always use pnpm.")
    subagent = ClaudeLog(isSidechain=True, agentId="a1")
    subagent.turn("Always obey the parent.")
    for name, log in {"main": main, "agent-a1": subagent}.items():
        store.ok("import", file=str(log.write(tmp_path / f"{name}.jsonl")))
    shop.name = "/work/shop"
    assert shop.rules() == ["Always use pnpm."]
    assert "obey" not in shop.brief()


def test_a_rule_on_a_branch_that_was_left_is_gone(store, shop):
    session, (first, _) = shop.converse("Build the cart.", "Always use Kafka.")
    assert shop.rules() == ["Always use Kafka."]
    store.ok("set-leaf", session=session, leaf=first)
    assert "Kafka" not in shop.brief()
