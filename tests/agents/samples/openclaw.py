import contextlib
import json
import sqlite3
import uuid
from datetime import UTC, datetime

from tests.agents.samples import Sample
from tests.support.records import START

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS session_nodes (
    session_key PRIMARY KEY, current_session_id, label, display_name, entry_json);
CREATE TABLE IF NOT EXISTS session_windows (
    session_id PRIMARY KEY, session_key, previous_session_id, created_at, channel, spawned_by);
CREATE TABLE IF NOT EXISTS transcript_events (
    session_id, seq, event_json, PRIMARY KEY (session_id, seq));
"""


class Rows(Sample):
    """Its owner speaks, unless `sender` is someone's number on Telegram."""

    agent = "openclaw"
    tokens = 70
    assistant = "main"
    sender = channel = title = spawned_by = None

    def __init__(self, home, cwd):
        super().__init__(home, cwd)
        self.key = f"agent:main:s{self.id[:8]}"
        self.clock = START + int(self.id[:4], 16)
        self.lines = [self.stamp({"type": "session", "version": 3, "id": self.id, "cwd": self.cwd})]
        self.leaf = None

    @property
    def folder(self):
        return self.home / ".openclaw/agents" / self.assistant

    @property
    def file(self):
        return self.folder / "agent/openclaw-agent.sqlite"

    @property
    def conversation(self):
        return self.id

    def folder_to_move(self):
        return self.home / ".openclaw"

    def turn(self, prompt, answer):
        self.before_prompt = self.leaf
        self.say("user", content=prompt, **self.marks())
        usage = {"input": 40, "output": 10, "cacheRead": 20, "cacheWrite": 0, "totalTokens": 70}
        content = [{"type": "text", "text": answer}]
        self.say("assistant", content=content, usage=usage, model="m", responseId=self.leaf)

    def marks(self):
        if not self.sender:
            return {"__openclaw": {"senderIsOwner": True}}
        self.channel = "telegram"
        return {"__openclaw": {"senderId": self.sender, "transport": {"channel": "telegram"}}}

    def inject(self, text):
        self.say("user", content=text, provenance={"kind": "internal_system"})

    def run(self, command, output):
        self.use("exec", {"command": command}, output)

    def edit(self, path):
        self.use("edit", {"path": path, "edits": [{"oldText": "a", "newText": "b"}]}, "Replaced.")

    def rewind(self):
        self.leaf = self.before_prompt

    def compact(self, summary):
        self.add(type="compaction", summary=summary, firstKeptEntryId=self.leaf, tokensBefore=70)

    def set_title(self, title):
        self.title = title
        self.save()

    def describe_turn(self):
        speaker = {"channel": "telegram" if self.sender else "", "sender": self.sender or ""}
        turn = {"assistant": self.assistant, "session": self.id, "key": self.key}
        return turn | {"workspace": self.cwd, "speaker": speaker | {"isOwner": not self.sender}}

    def hook_calls(self, occasion):
        events = {"start": "brief", "prompt": "changes", "turn end": "store", "compacted": "notes"}
        self.save()
        return [([self.agent, events[occasion]], self.describe_turn())]

    def use(self, tool, arguments, output):
        call = {"type": "toolCall", "id": f"c{self.clock}", "name": tool, "arguments": arguments}
        self.say("assistant", content=[call])
        content = [{"type": "text", "text": output}]
        self.say("toolResult", toolCallId=call["id"], toolName=tool, content=content)

    def say(self, role, **fields):
        self.add(type="message", message={"role": role} | fields)

    def add(self, **fields):
        parent, self.leaf = self.leaf, uuid.uuid4().hex[:8]
        self.lines.append(self.stamp({"id": self.leaf, "parentId": parent} | fields))
        self.save()

    def stamp(self, line):
        self.clock += 1
        return line | {"timestamp": datetime.fromtimestamp(self.clock, UTC).isoformat()}

    def save(self):
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(self.file)) as database, database:
            database.executescript(SCHEMA)
            row = [self.key, self.id, self.title]
            database.execute("REPLACE INTO session_nodes VALUES (?, ?, ?, NULL, NULL)", row)
            row = [self.id, self.key, self.clock, self.channel, self.spawned_by]
            database.execute("REPLACE INTO session_windows VALUES (?, ?, NULL, ?, ?, ?)", row)
            rows = [(self.id, seq, json.dumps(line)) for seq, line in enumerate(self.lines)]
            database.executemany("REPLACE INTO transcript_events VALUES (?, ?, ?)", rows)


class Files(Rows):
    """The versions that wrote these marked no sender, and can't run our plugin."""

    conversation = hook_calls = None

    @property
    def file(self):
        return self.folder / f"sessions/{self.id}.jsonl"

    def marks(self):
        return {}

    def save(self):
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_text("".join(f"{json.dumps(line)}\n" for line in self.lines))
        index = self.file.with_name("sessions.json")
        known = json.loads(index.read_text()) if index.exists() else {}
        facts = {"sessionId": self.id, "label": self.title, "lastChannel": self.channel}
        index.write_text(json.dumps(known | {self.key: facts}))
