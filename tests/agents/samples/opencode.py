import contextlib
import json
import sqlite3

from tests.agents.samples import Sample
from tests.support.records import START

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS session (
    id PRIMARY KEY, parent_id, directory, title, time_created, revert, permission);
CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, data);
CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, data);
"""


class Rows(Sample):
    agent = "opencode"
    tokens = 75

    def __init__(self, home, cwd):
        super().__init__(home, cwd)
        self.id = f"ses_{self.id.replace('-', '')}"
        self.folder = home / ".local/share/opencode"
        # Its responses are told apart by their times.
        self.clock = START * 1000 + int(self.id[-7:], 16)
        self.info = {"id": self.id, "projectID": "p", "directory": self.cwd}
        self.info |= {"title": "New session - 2026-01-05T09:00:00.000Z"}
        self.info |= {"time": {"created": self.clock}}
        self.messages = []

    @property
    def file(self):
        return self.folder / "opencode.db"

    @property
    def conversation(self):
        return self.id

    def turn(self, prompt, answer):
        self.before_prompt = len(self.messages)
        self.add("user", {"type": "text", "text": prompt})
        spent = {"input": 40, "output": 10, "reasoning": 5, "cache": {"read": 20, "write": 0}}
        self.add("assistant", {"type": "text", "text": answer}, tokens=spent, modelID="m")

    def inject(self, text):
        self.add("user", {"type": "text", "text": text, "synthetic": True})

    def run(self, command, output):
        self.use("bash", {"command": command}, output, exit=0)

    def edit(self, path):
        self.use("edit", {"filePath": path, "oldString": "a", "newString": "b"}, "Edit applied.")

    def rewind(self):
        del self.messages[self.before_prompt :]

    def compact(self, summary):
        self.add("user", {"type": "compaction", "auto": True})
        self.add("assistant", {"type": "text", "text": summary}, summary=True, finish="stop")

    def set_title(self, title):
        self.info["title"] = title
        self.save()

    def hook_calls(self, occasion):
        event = {"start": "brief", "prompt": "changes", "turn end": "store"}[occasion]
        self.save()
        return [([self.agent, event], {"session": self.id, "directory": self.cwd})]

    def use(self, tool, arguments, output, **metadata):
        state = {"status": "completed", "input": arguments, "output": output, "metadata": metadata}
        call = {"type": "tool", "tool": tool, "callID": f"c{self.clock}", "state": state}
        self.add("assistant", call)

    def add(self, role, *parts, **fields):
        self.clock += 1000
        times = {"created": self.clock} | ({"completed": self.clock} if role != "user" else {})
        info = {"id": f"msg_{self.clock}{self.id}", "role": role, "time": times} | fields
        self.messages.append({"info": info, "parts": list(parts)})
        self.save()

    def save(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        info = self.info
        row = [self.id, info.get("parentID"), self.cwd, info["title"], info["time"]["created"]]
        row += [info.get(name) and json.dumps(info[name]) for name in ("revert", "permission")]
        with contextlib.closing(sqlite3.connect(self.file)) as database, database:
            database.executescript(SCHEMA)
            database.execute("REPLACE INTO session VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            database.execute("DELETE FROM message WHERE session_id = ?", [self.id])
            for message in self.messages:
                id_, time = message["info"]["id"], message["info"]["time"]["created"]
                row = [id_, self.id, time, json.dumps(message["info"])]
                database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
                for number, part in enumerate(message["parts"]):
                    row = [f"prt_{id_}{number}", id_, json.dumps(part)]
                    database.execute("REPLACE INTO part VALUES (?, ?, ?)", row)


class Files(Rows):
    conversation = None

    @property
    def file(self):
        return self.folder / f"storage/session/p/{self.id}.json"

    def folder_to_move(self):
        return self.folder / "storage"

    def files_with_prompts(self):
        prompts = (each["info"] for each in self.messages if each["info"]["role"] == "user")
        return [self.folder / f"storage/part/{info['id']}/prt_0.json" for info in prompts]

    def save(self):
        for file in self.folder.glob(f"storage/message/{self.id}/*"):
            file.unlink()
        self._write(f"session/p/{self.id}", self.info)
        for message in self.messages:
            self._write(f"message/{self.id}/{message['info']['id']}", message["info"])
            for number, part in enumerate(message["parts"]):
                self._write(f"part/{message['info']['id']}/prt_{number}", part)

    def _write(self, name, value):
        file = self.folder / f"storage/{name}.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(value, indent=2))
