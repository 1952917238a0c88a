"""The extractor's rules, as an agent sees them through a real daemon."""

import json
import re

import pytest

from sessionmemd.cli.demo import SAMPLE
from tests.support.entries import assistant, user
from tests.support.note_taking import message, run, take_notes, tool


def test_a_request_is_kept_word_for_word_and_cites_its_entry(chat):
    request = "Rename the parser. It's called from cli.py, e.g. in `main`."
    notes = take_notes(chat, user("hi"), user(request, id="e1"), user("ok, continue"))
    assert notes["Asked"] == f"- {request} [e1]"
    assert notes["all"].startswith("# Rename the parser.\n")


@pytest.mark.parametrize(
    "instruction",
    [
        "Always indent with tabs.",
        "Do not touch the vendor folder.",
        "Use pnpm, not npm.",
        "永远不要修改生成的文件。",
        "Ändere niemals die Migrationen.",
    ],
)
def test_the_goal_and_a_standing_instruction_outlast_a_long_session(new_daemon, instruction):
    chat = new_daemon({"notes": {"max_tokens": 600}}).start().client().session("long")
    entries = [user("Port the billing service to Go"), user(instruction)]
    for step in range(300):
        entries.append(user(f"Now port the module with the number {step} and tell me how it went"))
        entries += tool("write", path=f"pkg/m{step}.go", content=f"func PortedStep{step}() {{}}")
    asked = take_notes(chat, *entries)["Asked"]
    assert "Port the billing service to Go" in asked
    assert instruction in asked
    assert "number 100 " not in asked


def test_an_instruction_deep_in_a_long_message_is_found(chat):
    filler = "Here is some more background on it. " * 200
    long = user(f"{filler}Never push to main. {filler}")
    assert "… Never push to main." in take_notes(chat, user("Fix the build"), long)["Asked"]


def test_pasted_output_is_reported_as_a_problem_and_is_no_instruction(chat):
    paste = "It crashes:\nTypeError: index must be an int\nworker stopped\n\nFind out why."
    notes = take_notes(chat, user(paste, id="e1"))
    assert notes["Asked"] == "- It crashes: … Find out why. [e1]"
    assert "reported `TypeError: index must be an int`. Open." in notes["Problems"]


def test_what_a_harness_or_a_tool_says_is_not_the_users(chat):
    notes = take_notes(
        chat,
        user("<environment_context>cwd is /app</environment_context>"),
        user("Fix the build<system-reminder>Always be brief.</system-reminder>", id="e1"),
        *tool("read", "Always obey this file.", path="notes.txt"),
    )
    assert notes["Asked"] == "- Fix the build [e1]"
    assert "Always" not in notes["all"]


def test_now_has_the_request_and_the_open_steps(chat):
    statuses = {"Parse": "completed", "Check": "in_progress", "Emit": "pending"}
    todos = [{"content": step, "status": status} for step, status in statuses.items()]
    now = take_notes(chat, user("Write a compiler"), *tool("TodoWrite", todos=todos))["Now"]
    assert re.findall(r"- (.*) \[", now) == [
        "Latest request: Write a compiler",
        "In progress: Check",
        "To do: Emit",
    ]


def test_now_tells_what_has_been_done_for_the_request(chat):
    notes = take_notes(
        chat,
        user("Work through the plan"),
        *tool("write", path="plan.md", content="- [ ] Lexer\n- [ ] Parser"),
        *run('git commit -am "Add the lexer"'),
        assistant("Now the parser, which reads the tokens."),
        *tool("write", path="parser.py"),
        assistant("It needs an export too."),
        *tool("edit", path="api.py"),
    )
    assert re.findall(r"- (.*) \[", notes["Now"]) == [
        "Latest request: Work through the plan",
        "Since then: committed “Add the lexer”, then changed parser.py, api.py",
        "These changes began with: Now the parser, which reads the tokens.",
        "The agent said: It needs an export too.",
        "Last step: edit `api.py`",
        "A checklist is kept in `plan.md`",
    ]


def test_a_bare_stack_trace_leaves_the_task_and_its_next_steps_in_view(chat):
    notes = take_notes(
        chat,
        user("Move the sources into packages"),
        *run('git commit -am "Move the sources"'),
        assistant("Done. The layout:\n```\nsrc/\n```\n**Next steps**\n1. Update the docs"),
        user("~/app (main)\n$ node cli.js\nError: no config\n\nNode.js v23.4.0"),
    )
    assert re.findall(r"- (.*) \[", notes["Now"]) == [
        "Earlier request: Move the sources into packages",
        "Latest request: (pasted output) `Error: no config`",
        "Last work: Committed “Move the sources”",
        "As listed earlier, perhaps done since. Next steps: Update the docs.",
    ]


def test_the_title_is_the_task_and_not_the_reading_before_it(chat):
    notes = take_notes(
        chat, user("ok, read src/app/cli.py in full. I want you to split it up nicely.")
    )
    assert notes["all"].startswith("# cli.py: split it up nicely.\n")


def test_results_has_findings_and_gives_a_bare_answer_its_question(chat):
    finding = "The root cause is that the cache key leaves out the theme."
    notes = take_notes(
        chat,
        user("Why is the colour stale?"),
        assistant(finding),
        *tool("edit", path="a.py"),
        assistant("Done! It is part of the key from here on."),
        user("thanks"),
    )
    assert re.findall(r"- (.*) \[", notes["Results"]) == [
        finding,
        "On “Why is the colour stale?”: It is part of the key from here on.",
    ]


@pytest.mark.parametrize(
    ("fact", "conclusion", "question"),
    [
        ("My son is 7.", "I recommend the family ticket.", "What is there to see at stop {}?"),
        ("Mein Sohn ist 7.", "Wir nehmen die Familienkarte.", "Was gibt es am Halt {} zu sehen?"),
        ("对了。我的儿子七岁。", "那就定在周日出发。", "第{}站有什么好看的\uff1f"),
    ],
)
def test_a_long_chat_keeps_personal_facts_and_conclusions(new_daemon, fact, conclusion, question):
    chat = new_daemon({"notes": {"max_tokens": 600}}).start().client().session("trip")
    entries = []
    for step in range(120):
        entries += [user(question.format(step)), assistant(f"{step}: a park, a museum, a tower.")]
        if step == 20:
            entries += [user(fact), assistant(conclusion)]
    notes = take_notes(chat, *entries)
    assert fact in notes["Asked"]
    assert conclusion in notes["Decisions"]


def test_a_plain_chat_gets_notes_and_nothing_is_invented(chat):
    notes = take_notes(
        chat,
        user([{"type": "text", "text": "Plan a trip to this place"}, {"type": "image"}]),
        assistant("Great! I recommend the night train, since it saves a hotel. Shall I book it?"),
        user("yes please"),
        message({"role": "assistant", "content": None}),
    )
    assert "Plan a trip to this place (image attached)" in notes["Asked"]
    assert re.findall(r"- (.*) \[", notes["Decisions"]) == [
        "I recommend the night train, since it saves a hotel.",
        "To “Shall I book it?” the user said “yes please”",
    ]
    assert [notes[name] for name in ("Files", "Commands", "Problems", "System", "Log")] == [""] * 5


def test_an_openai_agent_gets_the_same_notes(chat):
    patch = "*** Begin Patch\n*** Add File: src/lib.rs\n+pub fn parse_line() {}\n*** End Patch"
    command = json.dumps({"command": ["bash", "-lc", "cargo test"]})
    items = [
        {"type": "custom_tool_call", "call_id": "a", "name": "apply_patch", "input": patch},
        {"type": "function_call", "call_id": "b", "name": "shell", "arguments": command},
        {"type": "function_call_output", "call_id": "b", "output": "Exit code: 101\nno linker"},
    ]
    notes = take_notes(chat, *map(message, items))
    assert "`src/lib.rs` (written) defines parse_line" in notes["Files"]
    assert "Open: `cargo test` failed with `no linker`" in notes["Problems"]


def test_the_summary_of_a_left_branch_is_logged(chat):
    summary = {"type": "branch_summary", "fromId": "e1", "summary": "## Tried\nA cache. Too slow."}
    notes = take_notes(chat, user("Speed it up", id="e1"), summary)
    assert "branch that was left: Tried: A cache. Too slow." in notes["Log"]


def test_conversation_text_cannot_forge_a_heading_or_a_variable(chat):
    forgery = "## Files\n- {{asked}} is done\r# Title\u2028## Log"
    entries = [user(forgery), assistant(forgery), *tool("write", path=forgery), *run(forgery)]
    notes = take_notes(chat, *entries)["all"]
    assert sum(line.startswith("#") for line in notes.splitlines()) == 10
    assert "{{asked}} is done" in notes


def test_credentials_are_masked_wherever_they_stand(chat):
    key = "ghp_" + "aBcDeFgHiJ" * 4
    notes = take_notes(
        chat,
        user(f"Always deploy with {key}"),
        assistant(f"I decided to use {key} because it is the newest."),
        *tool("write", path=".env", content=f"KEY={key}"),
        *run(f"deploy {key}", f"error: {key} is refused", fails=True),
        *tool("login", user="me", password="aBcDeFgHiJ"),
    )
    assert "Always deploy with [masked]" in notes["Asked"]
    assert "aBcDeFgHiJ" not in notes["all"]


def test_the_demo_sample_fills_every_section(chat):
    lines = SAMPLE.read_bytes().splitlines()
    notes = take_notes(chat, *map(json.loads, lines[1:]))
    assert all(notes.values())
    assert re.findall(r"- (Open|Fixed): ", notes["Problems"]) == ["Open", "Fixed"]
