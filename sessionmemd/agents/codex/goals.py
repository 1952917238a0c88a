"""`/goal`. Codex stores the objective in a wrapper, or if it is long only in an event."""

from sessionmemd.formats.fields import Fields, as_fields, decode_object, strings_in, text_field
from sessionmemd.formats.model_apis import content_text

_SET = "User set the goal: "


def is_goal_item(item: Fields) -> bool:
    """Only Codex's own mark counts: anyone can type the wrapper."""
    facts = as_fields(item.get("internal_chat_message_metadata_passthrough"))
    return any(kind.startswith("user.goal") for kind in strings_in(facts.get("content_item_kinds")))


def objective_in_item(item: Fields) -> str:
    """It is empty if the item only pauses or clears the goal, or leaves a long objective out."""
    quoted = content_text(item.get("content")).partition(f"\n{_SET}")[2].partition("\n")[0]
    return text_field(as_fields(decode_object(f'{{"objective":{quoted}}}')), "objective")


def objective_in_event(event: Fields) -> str:
    return text_field(as_fields(event.get("goal")), "objective")
