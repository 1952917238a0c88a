"""What is erased is in no byte of the data folder: subagents, forks and redacted texts."""

import json
import random

import pytest

from sessionmemd.transcript.redactor import STAND_IN, Redactor
from tests.support.briefs import Project, ran
from tests.support.entries import assistant, user
from tests.support.in_process import running, running_in
from tests.support.records import SESSION, ClaudeLog, CodexLog
from tests.support.simulated_disk import SimulatedDisk, crashes_during, power_cut

# No masking would know it for a secret, so it reaches all that is derived.
WORD = "quixotry"
TEXT = f"Plum {WORD}"


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def store(data):
    with running_in(data) as store:
        yield store


def holders(folder, word=WORD):
    files = (file for file in folder.rglob("*") if file.is_file())
    stem = word[:-1].encode()  # An index holds stems.
    return sorted(file.name for file in files if stem in file.read_bytes().lower())


def derive_all(store, project):
    for row in store.ok("list")["sessions"]:
        store.ok("extract", session=row["session"])
        store.ok("wait-for-extraction", session=row["session"], timeout=60)
    store.ok("brief", project=project, timeout=60)
    return store.ok("search", query=WORD)["hits"]


def import_family(store, folder):
    parent = ClaudeLog()
    parent.turn("Look into the build.")
    child = ClaudeLog(isSidechain=True, agentId="a1")
    child.turn(f"Find the {TEXT}.", f"The {TEXT} is here.")
    files = [
        parent.write(folder / f"{SESSION}.jsonl"),
        child.write(folder / SESSION / "subagents/agent-a1.jsonl"),
    ]
    return files, [store.ok("import", file=str(file))["session"] for file in files]


@pytest.mark.parametrize("way", ["purge", "trash, then purge", "prune"])
def test_subagents_go_with_their_session(store, data, tmp_path, way):
    files, (parent, child) = import_family(store, tmp_path / "claude")
    store.ok("append", session=f"{parent}/notes", entries=[user("Only my name is like one's.")])
    assert {hit["session"] for hit in derive_all(store, "/work/shop")} == {child}
    if way == "trash, then purge":
        store.ok("delete", session=parent)
        assert store.ok("search", query=WORD)["hits"] == []
    if way == "prune":
        store.ok("append", session=child, entries=[user("I went on today.")])
        store.ok("prune", older_than=3600, by="updated")
    else:
        store.ok("delete", session=parent, purge=True)
    assert [row["session"] for row in store.ok("list")["sessions"]] == [f"{parent}/notes"]
    assert holders(data) == []
    assert store.ok("import", file=str(files[1]), automatic=True)["outcome"] == "skipped"


def test_a_lease_on_a_subagent_keeps_the_whole_family(store, tmp_path):
    _, (parent, child) = import_family(store, tmp_path / "claude")
    store.connect().ok("lock", session=child)
    assert not store.ask("delete", session=parent)["ok"]
    assert len(store.ok("list")["sessions"]) == 2


def test_forgetting_reaches_a_fork_that_claude_code_made(store, data, tmp_path):
    log = ClaudeLog()
    log.turn(f"Always use {TEXT}.")
    other = "99999999-0000-4000-8000-000000000000"
    (tmp_path / f"{other}.jsonl").write_bytes(log.data().replace(SESSION.encode(), other.encode()))
    source = store.ok("import", file=str(log.write(tmp_path / f"{SESSION}.jsonl")))["session"]
    store.ok("import", file=str(tmp_path / f"{other}.jsonl"))
    derive_all(store, "/work/shop")
    store.ok("forget", session=source, id=store.path_ids(source)[0])
    assert store.ok("search", query=WORD)["hits"] == []
    assert holders(data) == ["transcript.jsonl"] * 2


def test_redacting_leaves_it_in_no_file_and_all_else_as_it_was(store, data):
    shop = Project(store)
    first, _ = shop.converse(
        f"Always log in with {TEXT}.", ran(f"login '{TEXT}'"), assistant("In.")
    )
    shop.converse(f"<sessionmemd-brief>\n- {TEXT}\n</sessionmemd-brief>", "Go on.")
    trashed, _ = shop.converse(f"Never say {TEXT}.")
    damaged, _ = shop.converse("Never push to main.")
    with store.file(damaged).open("a") as file:
        file.write(f'{{"type":"message","cut":"{TEXT}\n')
    store.ok("repair", session=damaged)
    store.ok("remember", project="elsewhere", text=f"The staging word is {TEXT}.")
    derive_all(store, "shop")
    store.ok("delete", session=trashed)
    before = store.ok("read-path", session=first)["entries"]

    found = store.ok("redact", text=TEXT, dry_run=True)
    assert (found["sessions"], found["entries"]) == (3, 4)
    assert store.ok("read-path", session=first)["entries"] == before
    assert store.ok("redact", text=f"{TEXT}\n")["names"] == found["names"]

    assert holders(data) == []
    after = store.ok("read-path", session=first)["entries"]
    assert after == json.loads(json.dumps(before).replace(TEXT, STAND_IN))
    assert f"Always log in with {STAND_IN}" in store.ok("read-notes", session=first)["notes"]
    assert f"word is {STAND_IN}" in store.ok("brief", project="elsewhere")["brief"]
    assert derive_all(store, "shop") == []
    assert store.ok("search", query="log in")["hits"]
    assert store.ok("redact", text=TEXT)["entries"] == 0


@pytest.mark.parametrize("make_log", [ClaudeLog, CodexLog])
def test_no_import_brings_it_back(data, tmp_path, make_log):
    log, file = make_log(), tmp_path / "rollout-1.jsonl"
    log.turn(f"Use {TEXT}.")
    with running_in(data) as store:
        first = store.ok("import", file=str(log.write(file)))
        store.ok("redact", text=TEXT)
    with running_in(data) as store:
        assert store.ok("import", file=str(file))["entry_count"] == first["entry_count"]
        log.turn("Again.", f"I used {TEXT}.")
        assert store.ok("import", file=str(log.write(file)))["entry_count"] > first["entry_count"]
        store.ok("import", file=str(file), session="a copy")
        assert holders(data) == []


def test_a_pi_file_and_a_retried_append_still_match_what_is_stored(store, data, tmp_path):
    entry = user(f"Use {TEXT}.", id="a")
    store.ok("append", session="s", entries=[entry])
    (tmp_path / "pi.jsonl").write_bytes(store.file("s").read_bytes())
    store.ok("redact", text=TEXT)
    assert store.ok("append", session="s", entries=[entry])["ids"] == ["a"]
    assert store.ok("import", file=str(tmp_path / "pi.jsonl"), session="s")["entry_count"] == 1
    assert holders(data) == []


@pytest.mark.parametrize("agent", ["pi", "claude-code"])
def test_a_redacted_text_is_kept_out_of_a_new_import(store, data, tmp_path, agent):
    store.ok("append", session="s", entries=[user(f"Use {TEXT} and figs.")])
    log = ClaudeLog()
    log.turn(f"Use {TEXT} and figs.")
    source = tmp_path / "source.jsonl"
    source.write_bytes(store.file("s").read_bytes() if agent == "pi" else log.data())
    store.ok("redact", text=TEXT)
    store.ok("import", file=str(source), session="new")
    assert len(store.ok("search", query="figs", session="new")["hits"]) == 1
    assert holders(data) == []


def test_a_forgotten_entry_stays_forgotten(store):
    (entry,) = store.ok("append", session="s", entries=[user(f"Use {TEXT} and figs.")])["ids"]
    store.ok("forget", session="s", id=entry)
    store.ok("redact", text=TEXT)
    assert store.ok("search", query="figs")["hits"] == []


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", "bad_request"),
        ("abc ", "bad_request"),
        ("redacted", "bad_request"),
        ("x" * 70_000, "too_large"),
    ],
    ids=["empty", "short", "the stand-in", "long"],
)
def test_a_text_that_cannot_be_redacted_is_refused(store, text, code):
    assert store.ask("redact", text=text)["error"]["code"] == code


def test_a_word_of_the_format_spoils_no_transcript(store):
    ids = store.ok("append", session="s", entries=[user("A message."), assistant("Fine.")])["ids"]
    for word in "message", "assistant", "content", ids[0]:
        store.ok("redact", text=word)
    said = [message["text"] for message in store.ok("read-messages", session="s")["messages"]]
    assert (said, store.path_ids("s")) == ([f"A {STAND_IN}.", "Fine."], ids)


def test_after_a_crash_it_is_untouched_or_the_next_daemon_finishes(tmp_path):
    def holding(disk):
        return [path for path, data in disk.files().items() if WORD.encode() in data]

    disk = SimulatedDisk(tmp_path)
    with running(disk) as store:
        for name in "kept", "trashed":
            store.ok("append", session=name, entries=[user(f"Always use {TEXT}.")])
        derive_all(store, "shop")
        store.ok("delete", session="trashed")
        crashed = crashes_during(disk, lambda: store.ok("redact", text=TEXT))
        assert holding(disk.after(power_cut)) == []
    outcomes = set()
    for each in random.Random(0).sample(crashed, min(25, len(crashed))) + crashed[:1]:
        with running(each) as store:
            had_begun = each.stat("memory/redacted.json") is not None
            registry = store.daemon.registry
            store.until("kept", lambda _, it=registry: not it.redactions.needs_sweep())
            store.until("kept", lambda _, it=each: not it.list_folder("erasing"))
            assert len(store.path_ids("kept")) == 1
            assert bool(holding(each)) != had_begun
            outcomes.add(had_begun)
    assert outcomes == {True, False}


@pytest.mark.parametrize("seed", range(20))
def test_any_text_is_found_however_json_spells_it(seed):
    chance = random.Random(seed)
    text = "".join(chance.choices('ab1"\\/é😀<& \n', k=chance.randint(6, 40))).join("()")
    redactor = Redactor(chance.randbytes(16)).also(text)
    arguments = json.dumps({"key": text}, ensure_ascii=chance.random() < 0.5)
    entry = {"type": "message", "id": "a", "message": {"text": f"x{text}{text}y", "raw": arguments}}
    line = json.dumps(entry, ensure_ascii=chance.random() < 0.5).replace("/", r"\/")
    message = json.loads(redactor.in_line(line.replace("<", r"\u003c").encode()))["message"]
    assert message["text"] == f"x{STAND_IN}{STAND_IN}y"
    assert json.loads(message["raw"]) == {"key": STAND_IN}


def test_the_command_reads_its_input_and_names_the_agents_files(own_daemon):
    log = ClaudeLog()
    log.turn(f"Use {TEXT}.")
    file = log.write(own_daemon.home / f".claude/projects/-work-shop/{SESSION}.jsonl")
    prompts = own_daemon.home / ".claude/history.jsonl"
    prompts.write_text(json.dumps({"display": TEXT}))
    own_daemon.run("import")
    assert "--yes" in own_daemon.run("redact", input=TEXT).stderr
    assert (
        "It is in 1 entry of 1 session" in own_daemon.run("redact", "--dry-run", input=TEXT).stdout
    )
    done = own_daemon.run("redact", "--yes", input=f"\ufeff{TEXT}\r\n")
    assert done.stdout.split()[-2:] == [str(prompts), str(file)]
    assert WORD not in done.stdout + done.stderr + str(own_daemon.log_events())
    assert holders(own_daemon.data_dir) == []
