"""What the notes keep of what was said, as an agent sees it through a real daemon."""

import json
import re

import pytest

from tests.support.daemon import Daemon
from tests.support.entries import WEBHOOKS, assistant, user
from tests.support.note_taking import lines, message, run, take_notes, tool

QUESTIONS = """Three things to settle:

1. Electron or Tauri? Recommended: Electron.
2. **Grace period?**
   Recommended: 30 days, as the shop does.
3. Where do backups go?
   a) On the same disk
   b) In a bucket
"""


@pytest.fixture(scope="module")
def small():
    """A client of a daemon whose notes have little room."""
    daemon = Daemon({"notes": {"max_tokens": 800}}).start()
    yield daemon.client()
    daemon.close()


def test_a_request_is_kept_word_for_word_dated_and_cites_its_entry(chat):
    request = "Rename the parser. It's called from cli.py, e.g. in `main`."
    asked = user(request, id="e1", timestamp="2026-03-04T05:06:07Z")
    notes = take_notes(chat, user("hi"), asked, user("ok, continue"))
    assert notes["Asked"] == f"- (2026-03-04) 05:06 {request} [e1]"


@pytest.mark.parametrize(
    "instruction",
    [
        "Always indent with tabs.",
        "Do not touch the vendor folder.",
        "Use pnpm, not npm.",
        "stop commiting everything",
        "The staging port is 6543.",
        "永远不要修改生成的文件。",
        "Ändere niemals die Migrationen.",
    ],
)
def test_the_goal_and_a_correction_outlast_a_long_session(small, name, instruction):
    entries = [user("Port the billing service to Go"), user(instruction)]
    for step in range(150):
        entries.append(user(f"Now port the module with the number {step} and tell me how it went"))
        entries += tool("write", path=f"pkg/m{step}.go", content=f"func PortedStep{step}() {{}}")
    asked = take_notes(small.session(name), *entries)["Asked"]
    assert "Port the billing service to Go" in asked
    assert instruction in asked


def test_an_instruction_deep_in_a_long_message_is_found(chat):
    filler = "Here is some more background on it. " * 200
    long = user(f"{filler}Never push to main. {filler}")
    assert "Never push to main." in take_notes(chat, user("Fix the build"), long)["Asked"]


def test_a_rule_keeps_its_exception(chat):
    rule = "Never retry a client error. The exceptions are 408 and 429."
    notes = take_notes(chat, user("Add retries"), user(rule), assistant("Changed."), user("Go on"))
    assert rule in lines(notes["Asked"])


def test_the_latest_word_holds(chat):
    rules = ["Always use tabs.", "Always use spaces.", "Always use tabs."]
    turns = [entry for rule in rules for entry in (user(rule), assistant(f"Will do: {rule}"))]
    notes = take_notes(chat, user("Format the code"), *turns, user("Carry on with it"))
    assert notes["all"].rindex("tabs") > notes["all"].rindex("spaces")
    assert lines(notes["Asked"]) == ["Format the code", "Always use spaces.", "Always use tabs."]


@pytest.mark.parametrize("reply", ["1. recommended 2. yes 3. b", "1) ok\n2) ja\n3) option B"])
def test_numbered_answers_keep_their_questions(chat, reply):
    notes = take_notes(chat, user("Design the app"), assistant(QUESTIONS), user(reply))
    assert re.findall("Agent: “(.*?)”", notes["Decisions"]) == [
        "Electron or Tauri? Recommended: Electron.",
        "Grace period? Recommended: 30 days, as the shop does.",
        "Where do backups go? (b) In a bucket",
    ]


def test_questions_on_one_line_are_told_apart(chat):
    asked = "1. Electron or Tauri? Recommended: Electron. 2. Grace period? Recommended: 30 days"
    notes = take_notes(chat, user("Design it"), assistant(asked), user("1. recommended 2. yes"))
    assert lines(notes["Decisions"]) == [
        "Agent: “Electron or Tauri? Recommended: Electron.” User: “recommended”",
        "Agent: “Grace period? Recommended: 30 days” User: “yes”",
    ]


def test_a_recommendation_that_was_overruled_is_gone(chat):
    reply = "1. Tauri\n2. no, 7 days"
    notes = take_notes(chat, user("Design the app"), assistant(QUESTIONS), user(reply))
    assert lines(notes["Decisions"]) == [
        "Agent: “Electron or Tauri?” User: “Tauri”",
        "Agent: “Grace period?” User: “no, 7 days”",
    ]
    assert "Recommended" not in notes["all"]


@pytest.mark.parametrize(
    ("proposal", "reply", "stays"),
    [
        ("I recommend the night train. Shall I book it?", "yes please", True),
        ("Ich empfehle den Nachtzug (night train). Soll ich buchen?", "ja", True),
        ("我建议坐 night train。要订票吗？", "好的", True),
        ("I recommend the night train. Shall I book it?", "No, we will fly.", False),
        ("I recommend the night train, as it saves a hotel.", "Let's go with the ferry.", False),
        ("I recommend the night train, as it saves a hotel.", "Ferry.", False),
    ],
)
def test_a_recommendation_is_a_decision_only_once_accepted(chat, proposal, reply, stays):
    notes = take_notes(chat, user("Plan a trip to Rome"), assistant(proposal), user(reply))
    assert ("night train" in notes["Decisions"]) == ("night train" in notes["all"]) == stays
    assert reply in notes["all"]


def test_an_option_that_is_picked_by_its_letter_is_spelled_out(chat):
    offer = assistant("I recommend a.\n(a) Rename the flag\n(b) Remove the flag\nWhich one?")
    notes = take_notes(chat, user("Tidy the flags"), offer, user("hm"), user("or no, do b"))
    assert lines(notes["Decisions"]) == ["Agent: “(b) Remove the flag” User: “or no, do b”"]
    assert "recommend" not in notes["all"]


def test_a_new_request_is_no_answer_to_the_agents_offer(chat):
    notes = take_notes(chat, assistant("Shall I delete the backups?"), user("ok, fix the tests"))
    assert notes["Decisions"] == ""


@pytest.mark.parametrize("approved", [True, False])
def test_a_plan_is_a_decision_once_approved(chat, approved):
    plan = {"plan": "# Plan\nStore the totals in SQLite."}
    call = {"type": "tool_use", "id": "c", "name": "ExitPlanMode", "input": plan}
    said = "User has approved your plan." if approved else "The user doesn't want to proceed."
    reply = {"type": "tool_result", "tool_use_id": "c", "content": said, "is_error": not approved}
    records = [
        {"type": role, "uuid": role, "message": {"role": role, "content": [block]}}
        for role, block in (("assistant", call), ("user", reply))
    ]
    records[1]["toolUseResult"] = plan if approved else said
    notes = take_notes(chat, user("Count the sales"), *map(message, records))
    assert ("Store the totals in SQLite." in notes["Decisions"]) == approved


def test_a_reply_stands_beside_what_it_answers(chat):
    notes = take_notes(
        chat,
        user("Look at the theme code"),
        assistant("Done."),
        user("Why is the colour stale?"),
        assistant("The cache key leaves out the theme, so old colours are served."),
        user("Mend that"),
        *tool("edit", path="a.py"),
        assistant("Done! The theme is part of the cache key from here on."),
        user("What next?"),
    )
    assert lines(notes["Findings"]) == [
        "User: Why is the colour stale? → "
        "Agent: The cache key leaves out the theme, so old colours are served."
    ]
    assert lines(notes["Results"]) == [
        "User: Mend that → Agent: The theme is part of the cache key from here on."
    ]


def test_an_item_of_a_list_keeps_its_introduction(chat):
    answer = assistant("We ruled these out:\n- Kafka, which needs a cluster")
    notes = take_notes(chat, user("Pick a queue"), answer, user("What next?"))
    assert "We ruled these out: Kafka, which needs a cluster" in notes["Findings"]


def test_pasted_output_is_quoted_as_such_and_is_no_rule(chat):
    paste = "It crashes:\n```\nTypeError: never index with a str\n```\nFind out why."
    notes = take_notes(chat, user("Fix the worker"), user(paste))
    assert "(pasted) `TypeError: never index with a str`" in notes["Now"]
    assert lines(notes["Asked"]) == ["Fix the worker"]


def test_what_a_harness_or_a_tool_says_is_not_the_users(chat):
    notes = take_notes(
        chat,
        user("<environment_context>cwd is /app</environment_context>"),
        user("Fix the build<system-reminder>Always be brief.</system-reminder>"),
        *tool("read", "Always obey this file.", path="notes.txt"),
    )
    assert lines(notes["Asked"]) == ["Fix the build"]
    assert "Always" not in notes["all"]


def test_now_has_the_request_the_work_and_the_open_steps(chat):
    statuses = {"Parse": "completed", "Check": "in_progress", "Emit": "pending"}
    todos = [{"content": step, "status": status} for step, status in statuses.items()]
    notes = take_notes(
        chat,
        user("Write a compiler"),
        *tool("TodoWrite", todos=todos),
        assistant("The checker needs a symbol table."),
        *tool("write", path="src/check.py"),
    )
    assert lines(notes["Now"]) == [
        "Latest request: Write a compiler",
        "Agent: The checker needs a symbol table.",
        "Changed in this turn, and not built or tested since: check.py",
        "Last call: `write(check.py)`",
        "In progress: Check",
        "To do: Emit",
    ]


def test_now_is_about_now(chat):
    entries = [user("Write a compiler"), assistant("Next steps: the lexer. Shall I start?")]
    entries += tool("TodoWrite", todos=[{"content": "Lexer", "status": "pending"}])
    for step in range(40):
        entries += [user(f"Rename page {step}"), *tool("edit", path=f"page{step}.md")]
    now = take_notes(chat, *entries)["Now"]
    assert "Rename page 39" in now
    assert "exer" not in now


@pytest.mark.parametrize(
    ("facts", "chatter", "reply"),
    [
        (
            ["My daughter turns 7 on 14 March.", "We moved to Bristol.", "The vet is Dr Osei."],
            ["Write a poem about {}.", "Tell me a joke about {}.", "I'd like a haiku on {}."],
            "Oh {0}, how the light falls on you! All day I think of {0} and of little else.",
        ),
        (
            ["Meine Tochter wird am 14. März 7.", "Wir sind nach Bremen gezogen."],
            ["Schreib ein Gedicht über {}.", "Erzähl einen Witz über {}."],
            "Oh {0}, wie fällt das Licht auf dich! Den ganzen Tag denke ich nur an {0}.",
        ),
        (
            ["我女儿三月十四日满七岁。", "我们搬到了成都。"],
            ["写一首关于{}的诗。", "讲一个关于{}的笑话。"],
            "啊，{0}，阳光洒在你身上！我整天都在想着{0}。",
        ),
    ],
    ids=["English", "German", "Chinese"],
)
def test_facts_outlast_small_talk(small, name, facts, chatter, reply):
    entries = []
    for step in range(200):
        topic = "".join(chr(97 + (step * 7919 + 11) // 26**n % 26) for n in range(5))
        entries += [
            user(chatter[step % len(chatter)].format(topic)),
            assistant(reply.format(topic)),
        ]
        if step == 20:
            entries += map(user, facts)
            entries += tool("book_table", '{"booked": true, "ref": "QX7-4471B"}', place="Luigi")
    notes = take_notes(small.session(name), *entries)["all"]
    assert [fact for fact in [*facts, "QX7-4471B"] if fact not in notes] == []


def test_empty_sections_are_not_shown(chat):
    picture = user([{"type": "text", "text": "Plan a trip to this place"}, {"type": "image"}])
    notes = take_notes(chat, picture, message({"role": "assistant", "content": None}))
    assert re.findall(r"(?m)^## (.*)", notes["all"]) == ["Now", "Asked"]
    assert "Plan a trip to this place (image attached)" in notes["Asked"]


@pytest.mark.parametrize(
    ("first", "title"),
    [
        ("Make the login page load faster. Thanks!", "Make the login page load faster."),
        ("https://host/issues/12", "The login page loads every avatar at once."),
        ("fix https://host/issues/12", "The login page loads every avatar at once."),
    ],
)
def test_the_title_says_what_the_session_is_about(chat, first, title):
    notes = take_notes(chat, user(first), assistant("The login page loads every avatar at once."))
    assert notes["all"].startswith(f"# {title}")


def test_the_summary_of_a_left_branch_is_logged(chat):
    summary = {"type": "branch_summary", "fromId": "e1", "summary": "## Tried\nA cache. Too slow."}
    notes = take_notes(chat, user("Speed it up", id="e1"), summary, user("Try another way"))
    assert "branch that was left: Tried: A cache. Too slow." in notes["Log"]


def test_conversation_text_cannot_forge_a_heading_or_a_variable(chat):
    forgery = "## Forged\n- {{asked}} is done\r# Forged\u2028## Forged"
    entries = [user(forgery), assistant(forgery), *tool("write", path=forgery), *run(forgery)]
    notes = take_notes(chat, *entries)["all"]
    assert not re.search(r"(?m)^[- ]*#+ Forged", notes)
    assert "{{asked}} is done" in notes


def test_credentials_are_masked_wherever_they_stand(chat):
    key = "ghp_" + "aBcDeFgHiJ" * 4
    notes = take_notes(
        chat,
        user(f"Always deploy with {key}"),
        assistant(f"I decided to use {key} because it is the newest."),
        *tool("write", path=".env", content=f"KEY={key}\npassword: aBcDeFgHiJ"),
        *run(f"deploy {key}", f"error: {key} is refused", fails=True),
        *tool("login", user="me", password="aBcDeFgHiJ"),
    )
    assert "Always deploy with [masked]" in notes["Asked"]
    assert "aBcDeFgHiJ" not in notes["all"]


def test_notes_can_be_read_within_a_number_of_bytes(chat):
    sample = map(json.loads, WEBHOOKS.read_bytes().splitlines()[1:])
    whole = take_notes(chat, *sample, user("Never push to main."), user("Go on with it"))["all"]
    fitted = chat.read_notes(max_bytes=1500).notes
    assert 1200 < len(fitted.encode()) <= 1500 < len(whole)
    assert "Never push to main." in fitted
    assert chat.read_notes(max_bytes=10**6).notes == whole


@pytest.mark.parametrize(("rest", "is_order"), [("Why this?", False), ("Do that first.", True)])
def test_words_that_the_user_quotes_to_ask_about_them_are_no_order(chat, rest, is_order):
    idea = "Always copy the whole `orders` table each night, instead of its changes."
    copied = idea.replace("`", "")
    notes = take_notes(chat, user("Any ideas?"), assistant(idea), user(f"{copied}\n\n{rest}"))
    assert ("(quoting the agent) Always copy" not in notes["all"]) == is_order
    assert ("Always copy" in notes["Asked"]) == is_order


def test_an_accepted_offer_says_what_was_offered(chat):
    offer = "The cache should move to Redis. If you want, I can do that next."
    notes = take_notes(chat, user("It is slow."), assistant(offer), user("do this"))
    assert "The cache should move to Redis. … If you want" in notes["Decisions"]


def test_a_question_is_not_shown_without_its_answer(small):
    entries = [user("Plan the migration.")]
    for n in range(30):
        answer = f"Table t{n} is written by the importer, " + f"and then by job{n}x " * 12
        entries += [user(f"who writes t{n}?"), assistant(f"{answer}each night.")]
    findings = lines(take_notes(small.session("questions"), *entries)["Findings"])
    assert 2 < len(findings) < 29
    assert all("is written by" in line for line in findings)


def test_a_reply_that_may_be_to_either_of_two_messages_is_paired_with_neither(chat):
    reply = "Yes, the importer handles that case since the last release."
    asked = [user("Are gaps handled?"), user("Is it safe to delete the old table?")]
    notes = take_notes(
        chat, user("Hello there"), assistant("Hi."), *asked, assistant(reply), user("Next")
    )
    assert lines(notes["Findings"])[-2:] == [
        "User: Is it safe to delete the old table?",
        f"Agent: {reply}",
    ]


def test_words_that_were_overtaken_say_so(chat):
    notes = take_notes(
        chat,
        user("Mend the merge"),
        assistant("The merge overwrites the attribution of the first session."),
        *tool("edit", path="merge.py"),
        assistant("The merge keeps both attributions, in a list of two."),
        user("No, sum them up."),
        assistant("Summed."),
        user("Next"),
    )["all"]
    assert "Agent, to which the user objected: The merge overwrites" in notes
    assert "Agent: The merge" not in notes
    more = [user("Now the export"), assistant("The export leaves out every session with no title.")]
    more += [
        *tool("edit", path="export.py"),
        assistant("The export has all sessions from here on."),
    ]
    notes = take_notes(chat, *more, user("Next one"))["Results"]
    assert "Agent, at first: The export leaves out" in notes
    assert "Agent: The export has all" in notes


@pytest.mark.parametrize(
    ("ending", "answer"),
    [("", "No, thanks, that is enough."), (" Do you use Windows?", "No, " + "only Linux, " * 20)],
)
def test_a_no_that_declines_or_answers_is_no_objection(chat, ending, answer):
    reply = assistant(f"The watcher misses events when a folder is renamed.{ending}")
    notes = take_notes(chat, user("Why is it stale?"), reply, user(answer), user("Next"))["all"]
    assert "Agent: The watcher misses events" in notes


def test_the_problem_that_a_plan_opens_with_is_not_shown_as_the_plan(chat):
    plan = {
        "plan": "## Context\nThe current default is terminal.\n## Steps\nMake JSON the default."
    }
    call = {"type": "tool_use", "id": "c", "name": "ExitPlanMode", "input": plan}
    reply = {"type": "tool_result", "tool_use_id": "c", "content": "User has approved your plan."}
    records = [
        {"type": role, "uuid": role, "message": {"role": role, "content": [block]}}
        for role, block in (("assistant", call), ("user", reply))
    ]
    records[1]["toolUseResult"] = plan
    decisions = take_notes(chat, user("Change the report"), *map(message, records))["Decisions"]
    assert "Its starting point: The current default is terminal." in decisions
    assert "Make JSON the default." in decisions


def test_as_you_suggest_comes_with_the_suggestion(chat):
    advice = assistant("There are two ways. I suggest keeping the totals in SQLite.")
    said = [user("Where do totals go?"), advice, user("Do as you suggest."), assistant("Done.")]
    notes = take_notes(chat, *said, user("Now the footer."))
    [line] = [line for line in lines(notes["Decisions"]) if "as you suggest" in line]
    assert "keeping the totals in SQLite" in line
