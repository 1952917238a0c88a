"""Looking at search's answers and at its files."""

import itertools
import secrets
from pathlib import Path

from sessionmemd.search.shards import Shards


def token():
    """A word that no other test uses, and that no stemmer changes."""
    return f"tok{secrets.token_hex(8)}0"


def found(searched, query, **options):
    """The ids that a client or a session finds, best first."""
    return [hit.id for hit in searched.search(query, **options)]


def neighbour_of(name):
    """Another session name that shares an index file with `name`."""
    shards = Shards(Path(), lambda: None)
    names = (f"{name}-{number}" for number in itertools.count())
    return next(other for other in names if shards.of(other) is shards.of(name))


def files_with(daemon, text):
    files = (path for path in daemon.data_dir.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]


def index_file(daemon, text):
    """The index file with this word. A term is stored without the start that it shares."""
    (file,) = (path for path in files_with(daemon, text[-12:]) if path.parent.name == "search")
    return file
