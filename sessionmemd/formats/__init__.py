"""Every agent's records, read in one way. Pure logic, on decoded JSON of no promised shape.

- `message`: a message in no dialect, with who really said it.
- `reading`: `read_entry` and `read_message`, which give that message, by each agent's format.
- `agent`: what the `format.py` in an agent's folder provides.
- `native`: our own entries, and the format of the agent that shares them.
- `stems`: rewinds among records that are linked by `parentUuid`.
- `model_apis`: the shapes of OpenAI and Anthropic, which those build on, and unknown shapes.
- `wrappers`: a person's words, apart from a harness's.
- `tools` and `tasks`: what a call does, and the to-do list that calls keep.
- `overview`: a session's title, times, counts and usage, folded entry by entry.
- `fields`: small readers of JSON values that never raise.
"""

from sessionmemd.formats.message import Message
from sessionmemd.formats.reading import read_entry, read_message

__all__ = ["Message", "read_entry", "read_message"]
