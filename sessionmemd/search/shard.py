"""One of the index's SQLite databases. It only ever grows, or is removed whole.

    sessions         how far each session is indexed
    speech, output   FTS5 tables without content: which pieces have a term, and where
    pieces           the facts on each piece
    blocks           the pieces' text, compressed
    deeds            the files that entries changed and the commits that they made, for `blame`
    words            the vocabulary, for other forms and spellings of a word

No row is ever deleted, because FTS5 keeps a deleted row's terms until it merges, and SQLite keeps
old bytes in free pages. Removing the file is certain, immediate, and works on a full disk.

Every call blocks, and only one may be under way. All may raise Spoilt or StorageError.
"""

import contextlib
import os
import shutil
import sqlite3
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec
import zstandard
from msgspec import Struct

from sessionmem.protocol.errors import StorageError
from sessionmem.protocol.replies import Role
from sessionmemd.search.batches import Counts, Rows
from sessionmemd.search.deeds import Act, Deed
from sessionmemd.search.piece import KEY_SHIFT, PIECES_OF_A_TURN, Passage, Piece, speech_id
from sessionmemd.storage.fingerprint import Fingerprint

Table: TypeAlias = Literal["speech", "output"]

# Raise it also when the same entry would give other terms or pieces.
_FORMAT_VERSION = 4
_CACHE_KIB = 512
_LONGEST_WORD_BYTES = 64
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE sessions (key INTEGER PRIMARY KEY, indexed BLOB);
    CREATE VIRTUAL TABLE speech USING fts5 (terms, content='', columnsize=0, tokenize=ascii);
    CREATE VIRTUAL TABLE output USING fts5 (terms, content='', columnsize=0, tokenize=ascii);
    CREATE TABLE pieces (id INTEGER PRIMARY KEY, {", ".join(Piece.__struct_fields__[1:])});
    CREATE TABLE blocks (id INTEGER PRIMARY KEY, passages BLOB);
    CREATE TABLE words (word TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE deeds ({", ".join(Deed.__struct_fields__)});
    CREATE INDEX deeds_by_subject ON deeds (subject, act);
    PRAGMA user_version = {_FORMAT_VERSION};
    COMMIT;
"""
_SPOILT = (
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_CONSTRAINT,
)
_IDS = msgspec.json.Decoder(list[int])
_BLOCK = msgspec.msgpack.Decoder(dict[int, Passage])


class Spoilt(Exception):
    """The shard does not hold what was written there."""

    def __init__(self, shard: "Shard") -> None:
        super().__init__(shard.path.name)
        self.shard = shard


class Indexed(Struct, frozen=True, array_like=True, gc=False):
    """A session's first `entries` are indexed, and `digest` is their checksum.

    `edges` has the first and the stop of each run of positions that is on the current branch.
    `fingerprint` is the transcript's, once all that it holds is indexed.
    """

    name: str
    key: int
    entries: int = 0
    digest: int = 0
    counts: Counts = Counts()
    edges: tuple[int, ...] = ()
    fingerprint: Fingerprint | None = None


class Only(Struct, frozen=True):
    """Which entries may be hits. One without a time is outside every period."""

    role: Role | None = None
    from_time: float | None = None
    to_time: float | None = None

    def admits(self, piece: Piece) -> bool:
        time = piece.time
        return (
            self.role in (None, piece.role)
            and (self.from_time is None or (time is not None and time >= self.from_time))
            and (self.to_time is None or (time is not None and time <= self.to_time))
        )


class Shard:
    def __init__(self, path: Path, syncs: bool) -> None:
        self.path = path
        self._syncs = syncs
        self._database: sqlite3.Connection | None = None
        self._fingerprint: Fingerprint | None = None

    def load(self) -> list[Indexed]:
        """Open the file, if there is one."""
        found = self._look()
        if found is None:
            return []
        if not stat.S_ISREG(found.st_mode):
            raise Spoilt(self)
        with self._translating():
            self._connect()
            if self._select("PRAGMA user_version") != [(_FORMAT_VERSION,)]:
                raise Spoilt(self)
            decode = msgspec.msgpack.Decoder(Indexed).decode
            sessions = [decode(row[0]) for row in self._select("SELECT indexed FROM sessions")]
        self._fingerprint = self._fingerprint_now()
        return sessions

    def is_untouched(self) -> bool:
        """Tell whether the file is as we left it."""
        return self._fingerprint_now() == self._fingerprint

    def add(self, sessions: Iterable[Indexed], batches: Iterable[Rows]) -> None:
        """Store all of them or none.

        Each table takes one statement, during which other threads have the GIL. FTS5 starts a new
        segment at each statement, and at each id that is lower than the last.
        """
        rows = sorted(batches, key=lambda batch: min(batch.counts))
        words = set(b" ".join(each.words for each in rows).decode().split())
        if not self.is_untouched():
            raise Spoilt(self)
        try:
            with self._translating(), self._database or self._create() as database:
                database.execute("BEGIN")
                for table, members in (
                    ("speech", [each.speech for each in rows]),
                    ("output", [each.output for each in rows]),
                ):
                    _insert(
                        database,
                        f"INSERT INTO {table} (rowid, terms)"
                        " SELECT CAST(key AS INTEGER), value FROM json_each(?)",
                        f"{{{_joined(members)}}}",
                    )
                for table, kind, members in (
                    ("pieces", Piece, [each.pieces for each in rows]),
                    ("deeds", Deed, [each.deeds for each in rows]),
                ):
                    _insert(
                        database,
                        f"INSERT INTO {table} SELECT {_columns_of(kind)} FROM json_each(?)",
                        f"[{_joined(members)}]",
                    )
                _insert(
                    database,
                    "INSERT OR IGNORE INTO words SELECT value FROM json_each(?)"
                    f" WHERE length(CAST(value AS BLOB)) <= {_LONGEST_WORD_BYTES} ORDER BY value",
                    _json(words),
                )
                blocks = [block for each in rows for block in each.blocks]
                database.executemany("INSERT INTO blocks VALUES (?, ?)", sorted(blocks))
                reached = [(each.key, msgspec.msgpack.encode(each)) for each in sessions]
                database.executemany("INSERT OR REPLACE INTO sessions VALUES (?, ?)", reached)
        finally:
            self._fingerprint = self._fingerprint_now()

    def remove(self) -> None:
        self.close()
        for path in (self.path, Path(f"{self.path}-journal")):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                path.unlink()
        self._fingerprint = None

    def close(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()

    def match(
        self, table: Table, expression: str, keys: Sequence[int] | None, only: Only, most: int
    ) -> list[int]:
        """Return the highest ids of the pieces that match, in those sessions or in all."""
        tests = [f"{table} MATCH ?"]
        values: list[object] = [expression]
        if keys is not None:
            tests.append(
                f"rowid >= ? AND rowid < ? AND rowid >> {KEY_SHIFT} IN"
                " (SELECT value FROM json_each(?))"
            )
            values += [min(keys) << KEY_SHIFT, max(keys) + 1 << KEY_SHIFT, _json(keys)]
        for test, value in (
            ("role = ?", only.role),
            ("time >= ?", only.from_time),
            ("time <= ?", only.to_time),
        ):
            if value is not None:
                tests.append(f"(SELECT {test} FROM pieces WHERE id = {table}.rowid)")
                values.append(value)
        found = self._select(
            f"SELECT json_group_array(id) FROM (SELECT rowid AS id FROM {table}"
            f" WHERE {' AND '.join(tests)} ORDER BY rowid DESC LIMIT ?)",
            [*values, most],
        )
        return _IDS.decode(found[0][0])

    def pieces(self, ids: Sequence[int]) -> list[Piece]:
        wanted = "SELECT * FROM pieces WHERE id IN (SELECT value FROM json_each(?))"
        return [Piece(*row) for row in self._select(wanted, [_json(ids)])]

    def pieces_between(self, first: int, stop: int, most: int) -> list[Piece]:
        wanted = "SELECT * FROM pieces WHERE id >= ? AND id < ? ORDER BY id LIMIT ?"
        return [Piece(*row) for row in self._select(wanted, [first, stop, most])]

    def prompts(self, key: int, most: int, before: int | None, until: float | None) -> list[Piece]:
        """Return the first pieces of a session's last prompts and approved plans, latest first."""
        wanted = f"""
            SELECT * FROM pieces WHERE id >= ? AND id < ? AND id % {PIECES_OF_A_TURN} = 0
            AND role != 'assistant' AND ifnull(position < ?, true) AND ifnull(time <= ?, true)
            ORDER BY id DESC LIMIT ?
        """
        values = [speech_id(key, 0), key + 1 << KEY_SHIFT, before, until, most]
        return [Piece(*row) for row in self._select(wanted, values)]

    def deeds(self, acts: Iterable[Act], subject: str) -> list[Deed]:
        """Leave out those whose call came to nothing."""
        wanted = f"""
            SELECT * FROM deeds WHERE subject = ? AND act IN (SELECT value FROM json_each(?))
            AND (act = {Act.COMMIT_REPORT} OR NOT EXISTS (
                SELECT * FROM deeds AS failure
                WHERE failure.subject = deeds.call AND failure.key = deeds.key
                AND (failure.act = {Act.REFUSED}
                     OR failure.act = {Act.EXITED} AND deeds.act = {Act.EDIT})
            ))
        """
        return [Deed(*row) for row in self._select(wanted, [subject, _json(acts)])]

    def block(self, block: int) -> dict[int, Passage]:
        found = self._select("SELECT passages FROM blocks WHERE id = ?", [block])
        if not found:
            raise Spoilt(self)
        with self._translating():
            return _BLOCK.decode(zstandard.decompress(found[0][0]))

    def words_starting(self, prefixes: Sequence[str], longest: int) -> list[str]:
        found = self._select(
            "SELECT group_concat(word, ' ') FROM json_each(?) CROSS JOIN words"
            " WHERE word >= value AND word < value || char(1114111) AND length(word) <= ?",
            [_json(prefixes), longest],
        )
        return (found[0][0] or "").split()

    def words_among(self, words: Iterable[str]) -> list[str]:
        wanted = "SELECT word FROM json_each(?) CROSS JOIN words WHERE word = value"
        return [row[0] for row in self._select(wanted, [_json(words)])]

    def _select(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        assert self._database is not None, "only a shard that has sessions is read"
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._translate(error) from error

    def _create(self) -> sqlite3.Connection:
        self.path.parent.mkdir(0o700, exist_ok=True)
        os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        try:
            database = self._connect()
            database.executescript(_SCHEMA)
        except sqlite3.Error:
            self.remove()
            raise
        return database

    def _connect(self) -> sqlite3.Connection:
        self.close()
        self._database = sqlite3.connect(
            self.path, 0, isolation_level=None, check_same_thread=False
        )
        # With an exclusive lock, a statement costs no system call. Its journal is then kept, empty.
        self._database.executescript(f"""
            PRAGMA locking_mode = EXCLUSIVE;
            PRAGMA journal_mode = TRUNCATE;
            PRAGMA synchronous = {"NORMAL" if self._syncs else "OFF"};
            PRAGMA temp_store = MEMORY;
            PRAGMA cache_size = -{_CACHE_KIB};
        """)
        return self._database

    def _look(self) -> os.stat_result | None:
        try:
            return self.path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _fingerprint_now(self) -> Fingerprint | None:
        found = self._look()
        return found and Fingerprint.of(found)

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._translate(error) from error
        except (msgspec.DecodeError, zstandard.ZstdError, TypeError) as error:
            raise Spoilt(self) from error

    def _translate(self, error: sqlite3.Error | OSError) -> Exception:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if isinstance(error, sqlite3.Error) and code in _SPOILT:
            return Spoilt(self)
        return StorageError(
            f"the search index {self.path} cannot be used: {error}; "
            "see to that (`sessionmemd prune` frees space) and retry"
        )


def _insert(database: sqlite3.Connection, statement: str, json: str) -> None:
    """A cached statement keeps a copy of its last value, so it is run once more with nothing."""
    database.executemany(statement, [[json], ["[]"]])


def _columns_of(kind: type[Struct]) -> str:
    columns = range(len(kind.__struct_fields__))
    return ", ".join(f"json_extract(value, '$[{column}]')" for column in columns)


def _joined(members: Iterable[bytes]) -> str:
    return b",".join(filter(None, members)).decode()


def _json(values: Iterable[object]) -> str:
    return msgspec.json.encode(list(values)).decode()
