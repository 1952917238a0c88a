"""How OpenClaw runs other agents, and what each way leaves besides OPENCLAW_CLI.

    a CLI backend      the chat's facts before the prompt, and the id in its session's entry
    Codex's server     the client's name
    ACP, through acpx  a bare prompt; the id in acpx's record, and in `acp_sessions` while it lasts
    its shell tool     nothing

Codex, Copilot CLI and, with a profile, Gemini CLI get a home inside OpenClaw's folder.
"""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from sessionmem.protocol.errors import InvalidSession
from sessionmemd.agents.openclaw.hooks import DATABASE, settings_file, state_folder
from sessionmemd.formats.agent import Identity
from sessionmemd.formats.fields import Fields, as_fields, decode_object, text_field
from sessionmemd.sources.database import open_tables
from sessionmemd.sources.history import read_object, read_text
from sessionmemd.sources.hosts import Host

# How the line before the facts of a chat ends in a prompt, now and in older versions.
_CHAT_HEADINGS = ("⟦openclaw:ctx⟧", "(untrusted metadata):")
_IN_A_GUESTS_HOME = re.compile(r"(.*?)/(?:agents/[^/]+/agent|acpx)/[^/]+/")
# The settings may be JSON5.
_FOLDER_SETTING = re.compile(r"""\b(?:workspace|stateDir)["']?\s*:\s*["']([^"'\n]+)""")

_Reader = Callable[[Path], Iterable[str]]


class OpenClawHost(Host):
    def recorded_guests(self) -> Iterator[str]:
        own = state_folder()
        for state in filter(os.path.isdir, {own, *own.parent.glob(".openclaw-*")}):
            settings = settings_file() if state == own else state / "openclaw.json"
            for reader, file in _find_records(state, settings):
                yield from filter(None, _read_once(reader, file, _version_of(file)))

    def started(self, file: Path, identity: Identity) -> bool:
        home = _IN_A_GUESTS_HOME.match(str(file))
        return identity.client == "openclaw" or bool(home and _is_state_folder(Path(home[1])))

    def wrote(self, prompt: str) -> bool:
        return any(f"{heading}\n```json" in prompt for heading in _CHAT_HEADINGS)


def _is_state_folder(folder: Path) -> bool:
    return folder.name.startswith(".openclaw") or os.path.isfile(folder / "openclaw.json")


def _find_records(state: Path, settings: Path) -> Iterator[tuple[_Reader, Path]]:
    yield _read_acp_sessions, state / "state/openclaw.sqlite"
    yield from ((_read_entries, file) for file in state.glob(f"agents/*/{DATABASE}"))
    yield from ((_read_older_entries, f) for f in state.glob("agents/*/sessions/sessions.json"))
    named = [Path(os.path.expanduser(f)) for f in _FOLDER_SETTING.findall(read_text(settings))]
    workspaces = [*state.glob("workspace*"), *filter(Path.is_absolute, named)]
    # Older versions ran acpx's own command, which keeps its records in the home folder.
    stores = {Path.home() / ".acpx", *workspaces, *(each / "state" for each in workspaces)}
    for store in stores:
        yield from ((_read_acpx_record, file) for file in store.glob("sessions/*.json"))


def _version_of(file: Path) -> tuple[tuple[int, int], ...]:
    stats = []
    for path in (str(file), f"{file}-wal"):
        with contextlib.suppress(OSError):
            stats.append(os.stat(path))
    return tuple((stat.st_mtime_ns, stat.st_size) for stat in stats)


@functools.lru_cache(maxsize=20_000)
def _read_once(reader: _Reader, file: Path, version: object) -> tuple[str, ...]:
    return tuple(reader(file)) if version else ()


def _read_acpx_record(file: Path) -> Iterable[str]:
    """People use acpx themselves too. OpenClaw names a record after its session's key."""
    record = read_object(file)
    if file.parents[1].name == ".acpx" and not text_field(record, "name").startswith("agent:"):
        return ()
    return text_field(record, "acp_session_id"), text_field(record, "agent_session_id")


def _read_acp_sessions(file: Path) -> Iterator[str]:
    for identity in _read_column(file, "acp_sessions", "identity_json"):
        yield from _ids_in_identity(identity)


def _read_entries(file: Path) -> Iterator[str]:
    for entry in _read_column(file, "session_nodes", "entry_json"):
        yield from _ids_in_entry(entry)


def _read_older_entries(file: Path) -> Iterator[str]:
    for entry in read_object(file).values():
        yield from _ids_in_entry(as_fields(entry))


def _read_column(file: Path, table: str, column: str) -> list[Fields]:
    """An older version may lack it."""
    with contextlib.suppress(InvalidSession), open_tables(file, table) as database:
        rows = database.execute(f"SELECT {column} FROM {table}")
        return [as_fields(decode_object(str(text))) for (text,) in rows]
    return []


def _ids_in_identity(identity: Fields) -> Iterable[str]:
    return text_field(identity, "acpxSessionId"), text_field(identity, "agentSessionId")


def _ids_in_entry(entry: Fields) -> Iterator[str]:
    yield from _ids_in_identity(as_fields(as_fields(entry.get("acp")).get("identity")))
    ids, bindings = (as_fields(entry.get(name)) for name in ("cliSessionIds", "cliSessionBindings"))
    for backend in {*ids, *bindings}:
        binding = as_fields(bindings.get(backend))
        # That would be the owner's own session, of which OpenClaw is about to make a copy.
        if not binding.get("forkNextResume"):
            yield text_field(binding, "sessionId") or text_field(ids, backend)
