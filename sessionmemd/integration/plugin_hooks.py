"""The dialect of our own plugins, for the agents that have plugins in place of hooks.

Such an agent stores nothing of what a plugin adds to a request. So the plugin keeps what it was
told in memory, and adds it to every request. It asks anew when it has nothing for the context: in
a new process, and after a compaction. `plugin_prelude.js` is the other end.
"""

from __future__ import annotations

from types import MappingProxyType

from sessionmemd.integration.dialect import Event, HookDialect, Moment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class PluginDialect(HookDialect):
    """A subclass says in `locate` which session an event is about."""

    events = MappingProxyType(
        {
            "brief": Moment.PROMPT,
            "notes": Moment.PROMPT,
            "changes": Moment.PROMPT,
            "store": Moment.TURN_END,
        }
    )

    def locate(self, name: str, fields: dict[str, Any]) -> Event | None:
        raise NotImplementedError

    def read(self, name: str, fields: dict[str, Any]) -> Event | None:
        event = self.locate(name, fields)
        if event and name in ("brief", "notes"):
            event.owed = name
        return event

    def answer(self, event: Event, context: str, notice: str) -> dict[str, object]:
        return {"context": context, "notice": notice}
