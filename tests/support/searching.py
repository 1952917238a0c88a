"""Looking at search's answers and at its files."""

import secrets
from pathlib import Path

from sessionmemd.search.index import shard_of


def token():
    """A word that no other test uses, and that no stemmer changes."""
    return f"tok{secrets.token_hex(8)}0"


def found(searched, query, **options):
    """The ids that a client or a session finds, best first."""
    return [hit.id for hit in searched.search(query, **options)]


def files_with(daemon, text):
    files = (path for path in daemon.data_dir.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]


def index_file(chat):
    data_dir = Path(chat.describe().file).parents[2]
    return data_dir / f"search/shard-{shard_of(chat.name):02}.db"
