"""The `compaction` entry that we write. docs/storage.md describes its `details`."""

from msgspec import Raw

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import Conflict
from sessionmem.protocol.replies import Compaction, JsonObject
from sessionmemd.compaction.plan import Plan
from sessionmemd.formats.fields import Fields, as_fields, as_list
from sessionmemd.transcript import context
from sessionmemd.transcript.envelope import Kind, read_value
from sessionmemd.transcript.header import now
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import NO_ENTRY

# Version 1 carried nothing, and could part messages that need each other.
VERSION = 2


def make_entry(result: Compaction, plan: Plan) -> bytes:
    timestamp = now()
    details: JsonObject = {"version": VERSION, "tokensAfter": result.tokens_after}
    if plan.overhead:
        details["overheadTokens"] = plan.overhead
    if plan.carried:
        details["carried"] = list(map(Raw, plan.carried))
    entry: JsonObject = {
        "type": "compaction",
        "id": result.id,
        "timestamp": timestamp,
        "summary": result.summary,
        "firstKeptEntryId": result.first_kept,
        "tokensBefore": result.tokens_before,
        "details": {"sessionmemd": details},
        # pi then leaves `details` alone, and does not read it as its own lists of files.
        "fromHook": True,
    }
    if plan.system:
        entry["systemMessage"] = plan.system | {"timestamp": context.epoch_milliseconds(timestamp)}
    return jsontext.encode(entry)


def read_details(reader: Reader, compaction: int) -> Fields:
    """Return what we noted in a compaction, which is nothing if it is someone else's."""
    if compaction == NO_ENTRY:
        return {}
    members = jsontext.split_object(reader.entry(compaction))
    return as_fields(read_value(context.our_details(members)))


def read_result(reader: Reader, position: int) -> Compaction:
    """Return the reply that an entry was written with. Raises Conflict if we did not write it."""
    entry_id = reader.tree.ids[position]
    match jsontext.decode(reader.entry(position)):
        case {
            "summary": str(summary),
            "firstKeptEntryId": str(first_kept),
            "tokensBefore": int(before),
            "details": {"sessionmemd": {"tokensAfter": int(after)} as ours},
        } if reader.tree.kinds[position] == Kind.COMPACTION:
            carried = [dict(as_fields(each)) for each in as_list(as_fields(ours).get("carried"))]
            return Compaction(summary, first_kept, before, after, entry_id, carried)
    raise Conflict(f'entry "{entry_id}" is not a compaction of ours; use a new id')
