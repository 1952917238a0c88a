"""One handler for each operation: an async function of a Call and a request, giving the reply."""

from collections.abc import Awaitable, Callable, Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

from msgspec import Struct

from sessionmem.protocol import requests
from sessionmemd.server.call import Call
from sessionmemd.server.handlers import (
    entries,
    erasing,
    housekeeping,
    learning,
    memory,
    messages,
    notes,
    projects,
    search,
    sessions,
)

Handler: TypeAlias = Callable[[Call, Any], Awaitable[Struct]]

HANDLERS: Mapping[type, Handler] = MappingProxyType(
    {
        requests.Append: entries.append,
        requests.SetLeaf: entries.set_leaf,
        requests.ReadPath: entries.read_path,
        requests.ReadContext: entries.read_context,
        requests.ReadMessages: messages.read_messages,
        requests.Secrets: entries.secrets_of,
        requests.GetEntry: entries.get_entry,
        requests.ListEntries: entries.list_entries,
        requests.NotifySample: notes.notify_sample,
        requests.Extract: notes.extract,
        requests.WaitForExtraction: notes.wait_for_extraction,
        requests.ReadNotes: notes.read_notes,
        requests.Compact: notes.compact,
        requests.Create: sessions.create,
        requests.Describe: sessions.describe,
        requests.Fork: sessions.fork,
        requests.Delete: erasing.delete,
        requests.Redact: erasing.redact,
        requests.Lock: sessions.lock,
        requests.Unlock: sessions.unlock,
        requests.Import: sessions.import_,
        requests.Check: sessions.check,
        requests.Repair: sessions.repair,
        requests.Search: search.search,
        requests.Blame: search.blame,
        requests.Brief: memory.brief,
        requests.Changes: memory.changes,
        requests.Memories: memory.memories,
        requests.Learn: learning.learn,
        requests.Remember: memory.remember,
        requests.Forget: memory.forget,
        requests.Projects: projects.list_projects,
        requests.MergeProjects: projects.merge,
        requests.DeleteProject: projects.delete,
        requests.Exclusions: projects.check_exclusions,
        requests.List: housekeeping.list_,
        requests.Usage: housekeeping.usage,
        requests.Prune: housekeeping.prune,
        requests.Status: housekeeping.status,
    }
)
