"""The parts of a rollout's records, and what kind each is."""

from sessionmemd.formats.fields import Fields, as_fields, text_field

_PAGING = ("history_mode", "history_base", "subagent_history_start_ordinal")
# So Codex names the turns that it has copied from another agent.
IMPORTED_TURN = "external-import-turn-"


def parts_of(record: Fields) -> tuple[str, str, Fields]:
    """Return a record's type, its payload's type, and its payload, also for a bare one."""
    if "payload" in record:
        payload = as_fields(record["payload"])
        return text_field(record, "type"), text_field(payload, "type"), payload
    if kind := text_field(record, "type"):
        return "response_item", kind, record
    group = "session_meta" if is_bare_header(record) else text_field(record, "record_type")
    return group, "", record


def is_bare_header(record: Fields) -> bool:
    return {"id", "timestamp"} <= record.keys() <= {"id", "timestamp", "instructions", "git", "cwd"}


def without_paging(record: Fields) -> Fields:
    """Leave out the paging, which Codex adds when it migrates an older file."""
    plain = {name: value for name, value in record.items() if name != "ordinal"}
    if record.get("type") == "session_meta":
        meta = as_fields(record.get("payload"))
        plain["payload"] = {name: meta[name] for name in meta if name not in _PAGING}
    return plain


def is_subagent(meta: Fields) -> bool:
    return "subagent" in as_fields(meta.get("source")) or meta.get("thread_source") == "subagent"


def is_imported_turn(event: Fields) -> bool:
    return text_field(event, "turn_id").startswith(IMPORTED_TURN)


def prompt_in(event: Fields) -> Fields:
    """Return the prompt that the event repeats, if any."""
    if event.get("type") == "user_message":
        return event
    item = as_fields(event.get("item")) if event.get("type") == "item_completed" else {}
    return item if item.get("type") == "UserMessage" else {}


def work_in(event: Fields) -> Fields:
    """Return the command, patch or MCP call whose end the event reports, if any."""
    if event.get("type") in ("exec_command_end", "patch_apply_end"):
        return event
    item = as_fields(event.get("item")) if event.get("type") == "item_completed" else {}
    return item if item.get("type") in ("CommandExecution", "FileChange", "McpToolCall") else {}
