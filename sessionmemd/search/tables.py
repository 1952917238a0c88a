"""The tables of one index file, and every statement on them.

    sessions   one row for each session: how far it is indexed, and the proof of what was read
    pieces     FTS5 without content: terms only, under the row id drawn below
    branches   the spans of row ids that are on their sessions' current branches

    row id     | session's key: 20 bits | entry's position: 27 bits | piece of its text: 16 bits |

Rows go in and out as one JSON value. Python takes the GIL back after each row that it passes or
fetches, and would hold up the event loop every time.
"""

import math
from sqlite3 import Connection
from typing import TypeVar

import msgspec
from msgspec import Struct

from sessionmemd.storage.fingerprint import Fingerprint

T = TypeVar("T")

# Raise it also when `terms` or `coverage` would give other terms for the same entry.
VERSION = 1

_PIECE_BITS = 16
_KEY_SHIFT = 43
PIECES_PER_ENTRY = 1 << _PIECE_BITS

SCHEMA = f"""
BEGIN;
CREATE TABLE sessions (key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, progress TEXT NOT NULL);
CREATE TABLE branches (first INTEGER PRIMARY KEY, last INTEGER NOT NULL);
CREATE VIRTUAL TABLE pieces USING fts5(terms, content='', tokenize='porter unicode61');
PRAGMA user_version = {VERSION};
COMMIT;
"""

_IN_SCOPE = """
    pieces.rowid BETWEEN :first AND :last AND (:all_branches OR pieces.rowid <= (
        SELECT last FROM branches WHERE first <= pieces.rowid ORDER BY first DESC LIMIT 1))
"""
_TALLY = f"""
SELECT json_array((SELECT count(*) FROM pieces_docsize), json_group_array(json_array(
    (SELECT count(*) FROM pieces WHERE pieces MATCH wanted.value),
    EXISTS (SELECT 1 FROM pieces WHERE pieces MATCH wanted.value AND {_IN_SCOPE}))))
FROM json_each(:matches) AS wanted
"""
# `LIMIT -1` keeps SQLite from merging a step into the next, where bm25() could not be called.
# An entry is scored as a whole, and its snippet is cut from the piece with the most of the words.
# `CROSS JOIN` keeps the order of `by_entry`, in which the later of two equals comes first.
_RANK = f"""
WITH clues (expression, scale, word, is_symbol) AS (
    SELECT json_extract(value, '$.match'), json_extract(value, '$.scale'),
        json_extract(value, '$.word'), json_extract(value, '$.is_symbol')
    FROM json_each(:clues) LIMIT -1
), matched AS (
    SELECT pieces.rowid AS row, word, is_symbol, scale * -bm25(pieces) AS score
    FROM clues CROSS JOIN pieces WHERE pieces MATCH expression AND {_IN_SCOPE} LIMIT -1
), by_word AS (
    SELECT row >> {_PIECE_BITS} AS entry, word, is_symbol, max(score) AS score
    FROM matched GROUP BY entry, word
), by_entry AS (
    SELECT entry, count(word) AS words, sum(score) AS total
    FROM by_word GROUP BY entry
    HAVING words >= :needed AND sum(is_symbol) >= :symbols
    ORDER BY words = :words DESC, total DESC, entry DESC LIMIT :limit
), by_piece AS (
    SELECT row >> {_PIECE_BITS} AS entry, row, row_number() OVER (
        PARTITION BY row >> {_PIECE_BITS} ORDER BY count(DISTINCT word) DESC, max(score) DESC
    ) AS standing
    FROM matched WHERE row >> {_PIECE_BITS} IN (SELECT entry FROM by_entry) GROUP BY row
)
SELECT json_group_array(json_array(
    name, json(progress), (row - (key << {_KEY_SHIFT})) >> {_PIECE_BITS}, row % {PIECES_PER_ENTRY},
    words, total))
FROM by_entry CROSS JOIN by_piece USING (entry) CROSS JOIN sessions
WHERE standing = 1 AND key = row >> {_KEY_SHIFT}
"""


class Outdated(Exception):
    """The file is of another version, or not in the state that was just read from it."""


class Progress(Struct, frozen=True, array_like=True, gc=False):
    """How many entries are indexed, their checksum, and how much of the file they are."""

    entries: int = 0
    digest: int = 0
    size: int = 0
    # The transcript's, once the last entry that it showed is indexed.
    fingerprint: Fingerprint | None = None

    def covers(self, transcript: Fingerprint) -> bool:
        """While an append is being synced, its bytes are in the file but not yet shown."""
        return self.fingerprint == transcript and self.size == transcript.size


class Batch(Struct, frozen=True):
    """One step of one session. `terms` is by `place`, and `before` is None for the first step."""

    session: str
    before: Progress | None
    after: Progress
    terms: dict[int, str]
    branch: list[range]


class Scope(Struct, frozen=True):
    session: str | None
    all_branches: bool


class Tally(Struct, frozen=True, array_like=True):
    """For each expression: how many pieces of the file match, and whether one in scope does."""

    pieces: int
    matches: list[tuple[int, int]]


class Clue(Struct, frozen=True):
    """One expression to score. `word` numbers the query's word, and is None for a bonus."""

    match: str
    scale: float
    word: int | None
    is_symbol: bool


class Demand(Struct, frozen=True):
    """A hit has `needed` of the `words`, with `symbols` among them. Those with all come first."""

    words: int
    needed: int
    symbols: int
    limit: int


class Candidate(Struct, frozen=True, array_like=True):
    session: str
    progress: Progress
    position: int
    piece: int
    words: int
    score: float


def place(position: int, piece: int) -> int:
    return position << _PIECE_BITS | piece


def built_in_weight(pieces: int, matching: int) -> float:
    """Return the factor by which bm25() weighs a phrase, going by its own file alone."""
    weight = math.log((pieces - matching + 0.5) / (matching + 0.5))
    return weight if weight > 0 else 1e-6


def read_ledger(database: Connection) -> dict[str, Progress]:
    statement = "SELECT json_group_object(name, json(progress)) FROM sessions"
    return _fetch(database, statement, {}, dict[str, Progress])


def read_progress(database: Connection, session: str) -> Progress | None:
    row = database.execute("SELECT progress FROM sessions WHERE name = ?", (session,)).fetchone()
    return msgspec.json.decode(row[0], type=Progress) if row else None


def add_batch(database: Connection, batch: Batch) -> None:
    """Add all of the batch or none of it. Raises Outdated."""
    if read_progress(database, batch.session) != batch.before:
        raise Outdated
    if batch.before is None:
        # Committed first: a rollback can leave terms in free pages, and a purge must know of them.
        database.execute(
            "INSERT INTO sessions (name, progress) VALUES (?, ?)",
            (batch.session, _json(Progress())),
        )
    database.execute("BEGIN")
    database.execute(
        "UPDATE sessions SET progress = ? WHERE name = ?", (_json(batch.after), batch.session)
    )
    rows = _rows_of(database, batch.session)
    spans = {place(span.start, 0): place(span.stop, 0) - 1 for span in batch.branch}
    database.execute(
        "INSERT INTO pieces (rowid, terms) SELECT :first + key, value FROM json_each(:terms)",
        rows | {"terms": _json(batch.terms)},
    )
    database.execute("DELETE FROM branches WHERE first BETWEEN :first AND :last", rows)
    database.execute(
        "INSERT INTO branches SELECT :first + key, :first + value FROM json_each(:spans)",
        rows | {"spans": _json(spans)},
    )
    database.execute("COMMIT")


def tally(database: Connection, scope: Scope, matches: list[str]) -> Tally:
    return _fetch(database, _TALLY, _bind(database, scope) | {"matches": _json(matches)}, Tally)


def rank(database: Connection, scope: Scope, clues: list[Clue], demand: Demand) -> list[Candidate]:
    values = _bind(database, scope) | msgspec.structs.asdict(demand) | {"clues": _json(clues)}
    return _fetch(database, _RANK, values, list[Candidate])


def _bind(database: Connection, scope: Scope) -> dict[str, object]:
    everything: dict[str, object] = {"first": 0, "last": 2**63 - 1}
    rows = everything if scope.session is None else _rows_of(database, scope.session)
    return rows | {"all_branches": scope.all_branches}


def _rows_of(database: Connection, session: str) -> dict[str, object]:
    found = database.execute("SELECT key FROM sessions WHERE name = ?", (session,)).fetchone()
    if found is None:
        return {"first": 0, "last": -1}
    return {"first": found[0] << _KEY_SHIFT, "last": ((found[0] + 1) << _KEY_SHIFT) - 1}


def _fetch(database: Connection, statement: str, values: dict[str, object], kind: type[T]) -> T:
    (text,) = database.execute(statement, values).fetchone()
    return msgspec.json.decode(text, type=kind)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
