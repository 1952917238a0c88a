"""The extension in the real pi. pi starts slowly, so each run shows several things."""

import json
import re
import runpy
import signal
from pathlib import Path

import pytest

from sessionmemd.integration.mcp.tools import TOOLS
from sessionmemd.notes.extractor import PREAMBLE
from tests.support.pi_cli import CONTEXT_WINDOW, RESERVE_TOKENS, PiHome
from tests.support.pi_model import OVERFLOW, ScriptedModel, calls, says, text_of

FIRST_REQUEST = "Rename the parser to reader, and never touch vendor/."
FILLER = "The quick brown fox jumps over the lazy dog. "
RIVAL_TOOL = """
const tool = {
  name: "recall",
  description: "Another memory",
  parameters: { type: "object", properties: {} },
  execute: async () => ({ content: [{ type: "text", text: "From the rival." }] }),
};
"""


@pytest.fixture
def model():
    scripted = ScriptedModel()
    yield scripted
    scripted.close()


@pytest.fixture
def private(new_daemon):
    """A daemon that is not yet started."""
    return new_daemon({"notes": {"start_tokens": 1, "growth_tokens": 1}})


@pytest.fixture
def home(tmp_path, tmp_path_factory, model, private):
    shared = tmp_path_factory.getbasetemp() / "pi"
    shared.mkdir(exist_ok=True)
    pi_home = PiHome(tmp_path, shared, model, private.env)
    yield pi_home
    pi_home.close()


def chatter(pi, model, turns=4):
    for turn in range(turns):
        model.script.append(says(FILLER * 60))
        pi.prompt(f"Go on with step {turn}.")


def copy_of(pi, daemon):
    return daemon.client().session(pi.call("get_state")["sessionId"])


def header_of(file):
    return json.loads(file.read_bytes().splitlines()[0])


def entries_in(file):
    entries = map(json.loads, Path(file).read_bytes().splitlines()[1:])
    return [entry for entry in entries if entry["type"] != "leaf"]


def assert_level(pi, daemon):
    pi.slash("/memory")  # It returns once the copy has caught up.
    copy = copy_of(pi, daemon)
    assert entries_in(copy.describe().file) == entries_in(pi.call("get_state")["sessionFile"])
    assert copy.context() == pi.call("get_messages")["messages"]


def compactions(pi):
    return [entry for entry in pi.entries() if entry["type"] == "compaction"]


def tools_offered(model):
    return {tool["function"]["name"] for tool in model.requests[-1]["tools"]}


def recalled(pi, model, tool="recall", **question):
    model.script.append(calls(tool, **question))
    pi.prompt("Look it up.")
    return text_of(model.last_messages[-1])


@pytest.mark.slow
def test_a_conversation_is_mirrored_compacted_recalled_branched_and_forked(home, model, private):
    private.start()
    (home.work / "build.log").write_text(FILLER * 20 + "\nthe zeppelin is moored at gate 7\n")
    pi = home.rpc_mode()
    assert "saved nothing" in pi.slash("/memory")
    assert private.client().list_sessions().sessions == []

    model.script.append(calls("read", path="build.log"))
    pi.prompt(FIRST_REQUEST)
    pi.call("bash", command="echo hush-hush", excludeFromContext=True)
    chatter(pi, model)
    assert_level(pi, private)
    assert "recall" in tools_offered(model)
    assert "- recall: Search" in text_of(model.requests[0]["messages"][0])
    assert private.client().status().requests["notify-sample"].count > 0

    # pi compacts with no request to the model, and its next request carries the notes.
    requests = len(model.requests)
    summary = pi.call("compact")["summary"]
    assert len(model.requests) == requests
    assert summary.startswith(PREAMBLE)
    assert "never touch vendor/" in summary
    pi.prompt("What is left?")
    system, notes, *kept = map(text_of, model.last_messages)
    assert system == text_of(model.requests[0]["messages"][0])
    assert summary in notes
    assert "Go on with step 3." in kept
    assert "Go on with step 0." not in kept
    assert_level(pi, private)

    # The model gets back what was dropped, but not what the user kept from it.
    by_role = {entry.get("message", {}).get("role"): entry["id"] for entry in pi.entries()}
    (hit,) = recalled(pi, model, query="zeppelin").splitlines()
    assert hit.startswith(f"[{by_role['toolResult']}]")
    assert "moored at gate 7" in recalled(pi, model, id=by_role["toolResult"])
    assert "hush-hush" not in recalled(pi, model, id=by_role["bashExecution"])
    assert pi.slash("/memory zeppelin") == hit

    # /tree writes no entry, yet notes, search and compaction follow it.
    fork_point = pi.call("get_entries")["leafId"]
    pi.prompt("Switch everything to the walrus protocol.")
    assert "walrus" in pi.slash("/memory")
    pi.slash(f"/goto {fork_point}")
    assert "walrus" not in pi.slash("/memory")
    assert pi.slash("/memory walrus") == "Nothing matches."
    assert "walrus" not in pi.call("compact")["summary"]
    assert "walrus" in recalled(pi, model, query="walrus protocol", scope="session")
    assert_level(pi, private)

    # A fork is a session of its own, with the same entry ids.
    original = copy_of(pi, private).name
    pi.call("fork", entryId=pi.call("get_fork_messages")["messages"][2]["entryId"])
    pi.prompt("Take the other road.")
    assert copy_of(pi, private).name != original
    assert_level(pi, private)
    assert "moored" in recalled(pi, model, id=by_role["toolResult"], session=original)

    pi.call("switch_session", sessionPath=str(next(home.sessions.glob(f"*/*{original}.jsonl"))))
    pi.prompt("Back again.")
    assert_level(pi, private)
    assert pi.notices("warning", "error") == []
    pi.quit()


@pytest.mark.slow
def test_each_kind_of_compaction_is_answered_unless_there_are_instructions(home, model, private):
    private.start()
    pi = home.rpc_mode()
    pi.prompt(FIRST_REQUEST)

    chatter(pi, model)
    model.script.append(says("Nearly full.", tokens=CONTEXT_WINDOW - RESERVE_TOKENS + 1))
    pi.prompt("Fill the window.")
    assert [entry["fromHook"] for entry in compactions(pi)] == [True]

    chatter(pi, model)
    model.script += [OVERFLOW, says("Recovered.")]
    pi.prompt("Overflow the window.")
    assert pi.call("get_last_assistant_text")["text"] == "Recovered."
    assert text_of(model.last_messages[-1]) == "Overflow the window."
    assert [entry["fromHook"] for entry in compactions(pi)] == [True, True]

    # One message is too big to keep, so pi keeps nothing.
    model.script += [OVERFLOW, says("Recovered again.")]
    pi.prompt(FILLER * 6000)
    last = compactions(pi)[-1]
    assert last["firstKeptEntryId"] == last["id"]
    assert last["summary"] in text_of(model.last_messages[-1])

    chatter(pi, model)
    model.script.append(says("The model's own summary."))
    assert "own summary" in pi.call("compact", customInstructions="Be brief")["summary"]
    assert_level(pi, private)
    assert pi.notices("warning", "error") == []


@pytest.mark.slow
def test_pi_works_on_while_the_daemon_is_away_or_hung_and_says_so_once(home, model, private):
    pi = home.rpc_mode()
    pi.prompt(FIRST_REQUEST)
    chatter(pi, model)
    model.script.append(says("The model's own summary."))
    assert "own summary" in pi.call("compact")["summary"]
    assert "no daemon answers" in recalled(pi, model, query="parser")
    (warning,) = pi.notices()
    assert "sessionmemd serve" in warning

    private.start()
    assert_level(pi, private)

    private.process.send_signal(signal.SIGSTOP)
    chatter(pi, model)
    assert not pi.call("compact")["summary"].startswith(PREAMBLE)
    chatter(pi, model)
    _, warning = pi.notices("warning")
    assert "did not answer in time" in warning
    pi.quit()


@pytest.mark.slow
def test_print_mode_flushes_before_it_exits_and_an_unsaved_session_stays_so(home, private):
    client = private.start().client()

    unsaved = home.print_mode("--no-session", FIRST_REQUEST)
    assert (unsaved.returncode, unsaved.stdout, unsaved.stderr) == (0, "Done.\n", "")
    assert client.list_sessions().sessions == []

    saved = home.print_mode(FIRST_REQUEST)
    assert (saved.returncode, saved.stdout, saved.stderr) == (0, "Done.\n", "")
    (file,) = home.sessions.glob("*/*.jsonl")
    copy = client.session(header_of(file)["id"])
    assert entries_in(copy.describe().file) == entries_in(file)
    assert copy.describe().header["cwd"] == str(home.work)

    private.process.send_signal(signal.SIGSTOP)
    hung = home.print_mode("--continue", "Go on.")
    assert (hung.returncode, hung.stdout) == (0, "Done.\n")
    assert hung.stderr.count("did not answer in time") == 1


@pytest.mark.slow
def test_one_session_id_in_two_projects_makes_two_sessions(home, private, tmp_path):
    client = private.start().client()
    first, second = home.work, tmp_path / "second"
    second.mkdir()

    for folder, request in [(first, "One."), (second, "Two."), (second, "Three.")]:
        home.work = folder
        assert home.print_mode("--session-id", "main", request).returncode == 0

    copies = [client.session(row.session).describe() for row in client.list_sessions().sessions]
    stored = {copy.header["cwd"]: entries_in(copy.file) for copy in copies}
    assert len(copies) == 2
    assert stored == {header_of(f)["cwd"]: entries_in(f) for f in home.sessions.glob("*/*.jsonl")}
    assert [row.session for row in client.list_sessions(project=first).sessions] == ["main"]
    (row,) = client.list_sessions(project=second, agent="pi").sessions
    assert (row.project, row.title) == (str(second), "Two.")

    # An import finds the copy of each file, and adds nothing.
    files = {header_of(file)["cwd"]: file for file in home.sessions.glob("*/*.jsonl")}
    imports = [client.import_file(files[str(cwd)], automatic=True) for cwd in (first, second)]
    assert [found.session for found in imports] == ["main", row.session]
    assert [found.outcome for found in imports] == ["unchanged", "unchanged"]

    # The other way round, the extension continues what an import has stored.
    client.session(row.session).delete(purge=True)
    assert client.import_file(files[str(second)]).session == row.session
    assert home.print_mode("--session-id", "main", "Four.").returncode == 0
    assert len(client.list_sessions().sessions) == 2
    assert entries_in(client.session(row.session).describe().file) == entries_in(files[str(second)])


@pytest.mark.parametrize(
    "rival",
    ["pi.registerTool(tool)", 'pi.on("session_start", () => pi.registerTool(tool))'],
    ids=["as it loads", "as the session starts"],
)
@pytest.mark.slow
def test_another_extensions_recall_tool_keeps_its_name(home, model, private, tmp_path, rival):
    private.start()
    (tmp_path / "rival.js").write_text(RIVAL_TOOL + f"export default (pi) => {{ {rival}; }};")
    pi = home.rpc_mode("-e", tmp_path / "rival.js")
    pi.prompt(FIRST_REQUEST)

    assert {"recall", "sessionmemd_recall"} <= tools_offered(model)
    assert recalled(pi, model) == "From the rival."
    assert "never touch vendor/" in recalled(pi, model, "sessionmemd_recall", query="parser")
    assert pi.notices("warning", "error") == []


@pytest.mark.slow
def test_recall_reads_another_agents_entry_as_plain_text(home, model, private):
    record = {"type": "user", "uuid": "u1", "timestamp": "2026-01-05T09:00:00.000Z"}
    record["message"] = {"role": "user", "content": "The port is 6543."}
    theirs = private.start().client().session("theirs")
    entry_id = theirs.append({"type": "message", "dialect": "claude", "message": record})

    shown = recalled(home.rpc_mode(), model, id=entry_id, session="theirs")

    assert shown == f"[{entry_id}] user, 2026-01-05T09:00:00.000Z\nThe port is 6543."


@pytest.mark.slow
def test_recall_can_be_left_out(home, model, private):
    private.start()

    assert home.print_mode("--exclude-tools", "recall", FIRST_REQUEST).returncode == 0

    assert tools_offered(model) == {"read", "bash", "edit", "write", *TOOLS}


def test_the_list_of_tools_is_that_of_the_mcp_server():
    generate = runpy.run_path(str(Path(__file__).parents[2] / "clients/typescript/generate.py"))

    assert json.loads(generate["FILE"].read_text()) == generate["list_tools"](), "make generate"
    assert json.loads(generate["HOSTS_FILE"].read_text()) == generate["list_hosts"]()


@pytest.mark.slow
def test_the_model_has_the_tools_of_the_mcp_server(home, model, private):
    client = private.start().client()
    pi = home.rpc_mode()
    model.script.append(calls("write", path="reader.py", content="pass"))
    pi.prompt(FIRST_REQUEST)

    assert "never touch vendor/" in recalled(pi, model, "search_history", query="parser")
    assert "Rename the parser" in recalled(pi, model, "blame", target="reader.py")
    assert "will be told" in recalled(pi, model, "remember", text="The reader streams.")
    pins = [each.text for each in client.memories(home.work).memories if each.by == "agent"]
    assert pins == ["The reader streams."]
    assert "there is no session" in recalled(pi, model, "read_history", session="nobody")


@pytest.mark.slow
def test_pins_are_announced_outlast_compactions_and_their_changes_are_told_once(
    home, model, private
):
    def sent():
        return "\n".join(map(text_of, model.last_messages))

    client = private.start().client()
    pin = client.remember(home.work, "Deploy on Tuesdays.")
    pi = home.rpc_mode()
    pi.prompt(FIRST_REQUEST)
    (notice,) = pi.notices()
    assert "1 memory" in notice
    chatter(pi, model)
    pi.call("compact")
    pi.prompt("Go on.")
    assert sent().count("Tuesdays") == 1

    client.remember(home.work, "Deploy on Fridays.", replaces=pin)
    chatter(pi, model, turns=2)
    assert (sent().count("<sessionmemd-changes>"), sent().count("Fridays")) == (1, 1)

    # In mid-turn, the very next request has them.
    chatter(pi, model)
    model.script += [OVERFLOW, says("Recovered.")]
    pi.prompt("Overflow the window.")
    assert (sent().count("Tuesdays"), sent().count("Fridays")) == (0, 1)
    pi.prompt("Go on.")
    assert sent().count("Fridays") == 1
    assert_level(pi, private)


@pytest.mark.slow
def test_a_rule_from_one_session_opens_the_next_in_its_project_only(home, model, private, tmp_path):
    def sent():
        return "\n".join(map(text_of, model.last_messages))

    private.start()
    secret = "ghp_" + "a1B2" * 9
    first = home.rpc_mode()
    first.prompt(f"Always use pnpm. The walrus has the token {secret}")
    first.quit()
    assert "<sessionmemd-brief>" not in sent()
    other = private.client().session("other")
    other.create(project="elsewhere")
    other.append_message("user", "The walrus sleeps in another project.")

    pi = home.rpc_mode()
    pi.prompt("Add a dependency.")
    assert "“Always use pnpm.”" in sent()
    pi.prompt("And another.")
    assert sent().count("<sessionmemd-brief>") == 1
    assert_level(pi, private)

    # The brief is no hit, and what the model reads is masked.
    (hit,) = recalled(pi, model, query="walrus", scope="project").splitlines()
    entry_id, session = re.match(r'\[(\w+)\] in session "(.*?)"', hit).groups()
    assert "The walrus has the token" in recalled(pi, model, id=entry_id, session=session)
    assert secret not in sent()

    assert home.print_mode("Hello.", "--no-project-brief").returncode == 0
    assert "pnpm" not in sent()
    home.work = tmp_path / "other-project"
    home.work.mkdir()
    assert home.print_mode("Hello.").returncode == 0
    assert "pnpm" not in sent()
