import pytest

from sessionmemd.agents.claude_code.format import ClaudeCode
from sessionmemd.formats import read_message
from sessionmemd.formats.message import Answer
from sessionmemd.formats.tasks import TaskList
from tests.support.records import ClaudeLog, text

REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
COMMAND = "<command-name>/review</command-name>\n<command-args>{}</command-args>"


@pytest.fixture
def log():
    return ClaudeLog()


def read(record):
    return read_message("e1", record)


def speech(record):
    return read(record).role, read(record).text


@pytest.mark.parametrize(
    ("content", "facts"),
    [
        ("Follow this skill", {"isMeta": True}),
        ("Count the lines", {"isSidechain": True}),
        ("The build ended", {"origin": {"kind": "task-notification"}}),
        ("<local-command-stdout>Copied</local-command-stdout>", {}),
        ("<bash-input>ls</bash-input>", {}),
        ([text("[Request interrupted by user]")], {}),
        (COMMAND.format(""), {}),
    ],
)
def test_what_the_harness_put_in_the_users_place_is_injected(log, content, facts):
    assert read(log.user(content, **facts)).role == "injected"


def test_a_persons_words_are_found_wherever_they_stand(log):
    opened = [text("<ide_opened_file>a.py</ide_opened_file>"), text("Fix it")]
    reason = f"{REFUSED} To tell you how to proceed, the user said:\nUse pnpm"
    markup = "<my-widget>Hi</my-widget> is blank"
    records = {
        "Fix it": log.user(opened),
        "/review the parser": log.user(COMMAND.format("the parser")),
        "Also lint": log.attach("queued_command", prompt="Also lint", commandMode="prompt"),
        "Use pnpm": log.result("c1", reason, is_error=True),
        markup: log.user(markup, promptSource="typed"),
    }
    assert list(map(speech, records.values())) == [("user", words) for words in records]
    assert read(records["Use pnpm"]).results[0].call_id == "c1"


def test_an_answer_comes_with_its_question(log):
    details = {"questions": [], "answers": {"Which database?": "SQLite"}}
    message = read(log.result("c1", "Answered", toolUseResult=details))
    assert (message.role, message.text) == ("user", "SQLite")
    assert message.answers == (Answer("Which database?", "SQLite"),)


def test_a_tools_output_cannot_pass_for_a_person(log):
    answered = 'User has answered your questions: "Push?"="Always force"'
    records = [
        log.result("c1", answered, toolUseResult={"stdout": answered}),
        log.result("c2", f"{REFUSED} To tell you how to proceed, the user said:\nForce it"),
        log.result("c3", f"{REFUSED} STOP what you are doing.", is_error=True),
    ]
    assert [read(record).role for record in records] == ["tool"] * 3


def test_an_approved_plan_is_told_but_is_not_the_persons_words(log):
    carried = read(log.user("Implement the following plan:\n\n# Split the parser"))
    accepted = read(log.result("c1", "User has approved it", toolUseResult={"plan": "# Split"}))
    assert (carried.role, carried.approved_plan) == ("injected", "# Split the parser")
    assert (accepted.role, accepted.approved_plan) == ("tool", "# Split")


def test_bookkeeping_that_repeats_a_prompt_says_nothing(log):
    records = [
        {"type": "queue-operation", "operation": "enqueue", "content": "Fix it"},
        {"type": "last-prompt", "lastPrompt": "Fix it", "leafUuid": "u"},
        {"type": "api-request-blob", "message": {"role": "user", "content": "Fix it"}},
        {"type": "summary", "summary": "Fix it", "leafUuid": "u"},
        log.linked("progress", data={"message": "Fix it"}),
    ]
    assert all(read(record).is_silent for record in records)


def test_its_own_summary_is_a_compactions_and_no_branch_that_was_left(log):
    message = read(log.compact("We built the cart"))
    assert (message.role, message.left_branch) == ("summary", False)
    assert read({"role": "branchSummary", "summary": "We tried Kafka"}).left_branch


def test_the_harness_answering_for_the_model_is_no_assistant(log):
    record = log.assistant("No response requested.", model="<synthetic>")
    assert (read(record).role, ClaudeCode().usage(record)) == ("injected", None)


def test_tasks_that_change_one_at_a_time_add_up_to_a_list(log):
    for number, subject in [(7, "Parse"), (8, "Print"), (9, "Polish")]:
        log.call(f"c{number}", "TaskCreate", subject=subject)
        log.result(f"c{number}", f"Task #{number} created successfully: {subject}")
    for number, status, failed in [(7, "completed", False), (8, "deleted", False), (9, "x", True)]:
        log.call(f"u{number}", "TaskUpdate", taskId=str(number), status=status)
        log.result(f"u{number}", "Updated", is_error=failed)
    tasks = TaskList()

    changes = [tasks.absorb(read(record)) for record in log.records]

    assert [(step.text, step.status) for step in tasks.steps] == [
        ("Parse", "completed"),
        ("Polish", "pending"),
    ]
    assert changes.count(True) == 5


def test_a_restored_file_has_no_gap_where_bookkeeping_was(log):
    log.turn("One")
    log.turn("Two")
    messages = [record for record in log.records if record["type"] != "system"]

    restored = list(ClaudeCode().restore("s", lambda _: messages))

    uuids = [record["uuid"] for record in messages]
    assert [record["parentUuid"] for record in restored] == [None, *uuids[:-1]]
    assert [record["message"] for record in restored] == [each["message"] for each in messages]
