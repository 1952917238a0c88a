"""`call`: any operation. JSON goes both ways as text, so no number or escape is rewritten."""

import codecs
import contextlib
import os
import sys

import click
import msgspec

from sessionmem import Client, SessionMemError, TooLarge
from sessionmem.protocol import codec, jsontext
from sessionmem.protocol.limits import REQUEST_BYTES
from sessionmemd.cli.exits import Exit, complain, end
from sessionmemd.cli.invocation import RETRY_SECONDS, Invocation, through_socket


def _complete_op(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    return [op for op in codec.OPERATIONS if op.startswith(typed)]


@click.command()
@through_socket
@click.argument("op", required=False, shell_complete=_complete_op)
@click.argument("fields", metavar="[FIELD]...", nargs=-1)
def call(run: Invocation, op: str | None, fields: tuple[str, ...]) -> None:
    """Send any operation, and print the reply as JSON.

    A FIELD is KEY=VALUE, a JSON object of fields, or - for such an object on stdin. VALUE is text
    where the operation takes text, and JSON elsewhere. With no OP, stdin is the whole request.

    \b
      sessionmemd call describe session=demo
      sessionmemd call list-entries '{"session": "demo", "limit": 2}'
      echo '{"op": "status"}' | sessionmemd call
    """
    if op is None and sys.stdin.isatty():
        raise click.UsageError(f"Name an operation: {', '.join(codec.OPERATIONS)}.")
    members = _start_request("-" if op is None else op)
    for argument in fields:
        members |= _read_fields(members.get("op", b""), argument)
    # A request may ask to wait for days.
    with Client(run.socket, timeout=None, retry_seconds=RETRY_SECONDS) as client:
        reply = client.call_raw(jsontext.join_object(members))
    run.out.json_text(reply)
    try:
        codec.raise_for_error(reply)
    except SessionMemError as error:
        complain(error.message)
        end(Exit.REFUSED)


def _start_request(argument: str) -> dict[str, bytes]:
    is_whole_request = argument == "-" or argument.lstrip().startswith("{")
    return _read_fields(b"", argument) if is_whole_request else {"op": jsontext.encode(argument)}


def _read_fields(op: bytes, argument: str) -> dict[str, bytes]:
    if argument == "-":
        return _read_object(_read_stdin(), "stdin")
    if argument.lstrip().startswith("{"):
        return _read_object(os.fsencode(argument), f"{argument!r:.60}")
    key, equals, value = argument.partition("=")
    if not (key and equals):
        raise click.UsageError(f"{argument!r:.60} is neither KEY=VALUE nor a JSON object.")
    return {key: _spell_value(_field_type(op, key), value)}


def _read_stdin() -> bytes:
    text = sys.stdin.buffer.read(REQUEST_BYTES + 1)
    if len(text) > REQUEST_BYTES:
        raise TooLarge(f"a request holds at most {REQUEST_BYTES >> 20} MiB; send it in parts")
    return text.removeprefix(codecs.BOM_UTF8)


def _read_object(text: bytes, source: str) -> dict[str, bytes]:
    try:
        return jsontext.split_object(text)
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"{source} is not one JSON object: {error}") from None


def _field_type(op: bytes, key: str) -> object:
    for name, request in codec.OPERATIONS.items():
        if jsontext.encode(name) == op:
            return {field.name: field.type for field in msgspec.structs.fields(request)}.get(key)
    return None


def _spell_value(field_type: object, value: str) -> bytes:
    """The type decides, not the look of the value: `12345678` is as good an id as any."""
    if value == "null" and _accepts(field_type, None):
        return b"null"
    if not _accepts(field_type, value):
        with contextlib.suppress(ValueError, RecursionError):
            jsontext.decode(os.fsencode(value))
            return os.fsencode(value)
    return jsontext.encode(value)


def _accepts(field_type: object, value: object) -> bool:
    try:
        msgspec.convert(value, field_type)
    except ValueError:
        return False
    return True
