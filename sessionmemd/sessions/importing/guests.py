"""Keeping a host's guest out of its folder's project, since anyone may have spoken in it."""

from collections.abc import Iterable
from itertools import chain

from msgspec import structs

from sessionmem.protocol import jsontext
from sessionmemd.formats.agent import NoConversation
from sessionmemd.formats.fields import as_fields
from sessionmemd.sessions.importing.opening import Opening
from sessionmemd.sessions.view import View
from sessionmemd.sources import guest_list
from sessionmemd.transcript.envelope import read_value


def set_apart(opening: Opening) -> Opening:
    """Call it after the session's ancestors have been opened, which may put them on the list."""
    ids = (*opening.identity.parents, opening.identity.id)
    if not (host := guest_list.host_of(*ids)):
        return opening
    identity = structs.replace(opening.identity, project=f"{host}:relayed:{ids[0]}")
    return structs.replace(opening, identity=identity, host=host)


def with_project(opening: Opening, lines: Iterable[bytes]) -> Iterable[bytes]:
    """Return the lines of a native file, whose own header names no project."""
    if not opening.host:
        return lines
    rest, project = iter(lines), {"project": jsontext.encode(opening.identity.project)}
    return chain([jsontext.join_object(jsontext.split_object(next(rest)) | project)], rest)


def check_growth(opening: Opening, stored: View) -> None:
    """A host can go on with a session that the owner began, which is in the owner's project."""
    if opening.host and "project" not in as_fields(read_value(stored.index.header or b"")):
        raise NoConversation(f"{opening.host} has taken it over")
