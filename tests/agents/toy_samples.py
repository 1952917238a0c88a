"""Samples of the agent in docs/architecture.md, one for each kind of source."""

import contextlib
import json
import sqlite3

from tests.agents.samples import Sample
from tests.support.records import START, iso


class Lines(Sample):
    agent = "toy"
    file_name = "{}.jsonl"

    def __init__(self, home, cwd):
        super().__init__(home, cwd)
        self.file = home / ".toy" / self.file_name.format(self.id)
        self.records, self.clock = [], START
        self.records.append(self._record("start", chat=self.id, folder=self.cwd))

    def turn(self, prompt, answer):
        self.before_prompt = len(self.records)
        self._add("person", words=prompt)
        self._add("ping")
        self._add("bot", words=answer)

    def inject(self, text):
        self._add("harness", words=text)

    def run(self, command, output):
        self._add("shell", command=command, words=output)

    def _record(self, kind, **fields):
        self.clock += 1
        return {"toy": kind, "timestamp": iso(self.clock), **fields}

    def _add(self, kind, **fields):
        self.records.append(self._record(kind, **fields))
        self.file.parent.mkdir(exist_ok=True)
        self._save()

    def _save(self):
        self.file.write_text("".join(json.dumps(record) + "\n" for record in self.records))


class Document(Lines):
    file_name = "{}.json"

    def rewind(self):
        del self.records[self.before_prompt :]

    def _save(self):
        self.file.write_text(json.dumps({"toy": "chat", "records": self.records}, indent=2))


class Rows(Document):
    file_name = "chats.db"

    @property
    def conversation(self):
        return self.id

    def _save(self):
        with contextlib.closing(sqlite3.connect(self.file)) as database, database:
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("CREATE TABLE IF NOT EXISTS toy_record (chat, json)")
            database.execute("DELETE FROM toy_record WHERE chat = ?", [self.id])
            rows = [(self.id, json.dumps(record)) for record in self.records]
            database.executemany("INSERT INTO toy_record VALUES (?, ?)", rows)
