"""What Claude Code's records say was spent."""

from sessionmemd.formats.agent import Usage
from sessionmemd.formats.fields import (
    Fields,
    as_fields,
    as_list,
    count_field,
    number_field,
    read_time,
    text_field,
)

_API_COUNTS = ("input", "output", "cache_read_input", "cache_creation_input")
_TOTAL_COUNTS = ("input", "output", "cacheReadInput", "cacheCreationInput")
# The steps of a response that its own counts leave out.
_SIDE_STEPS = ("advisor_message", "compaction")


def read_response(record: Fields) -> Usage | None:
    """One response is several records, which each repeat its usage so far."""
    message = as_fields(record.get("message"))
    spent, model = as_fields(message.get("usage")), text_field(message, "model")
    if not spent:
        return None
    response = text_field(message, "id") or text_field(record, "uuid")
    key = f"{response}@{text_field(record, 'requestRef', 'requestId')}"
    parts = tuple(
        Usage(f"{key} {number}", text_field(step, "model") or model, *_api_counts(step))
        for number, step in enumerate(map(as_fields, as_list(spent.get("iterations"))))
        if step.get("type") in _SIDE_STEPS
    )
    cost = number_field(record, "costUSD")
    for_an_hour = count_field(as_fields(spent.get("cache_creation")), "ephemeral_1h_input_tokens")
    return Usage(key, model, *_api_counts(spent), cost, parts=parts, hour_cache_write=for_an_hour)


def read_running_total(record: Fields) -> Usage:
    """It includes subagents, and goes on through resumes and into forks with one `startTime`."""
    models = as_fields(record.get("modelUsage"))
    return Usage(
        f"cost@{record.get('startTime')}",
        cost=number_field(record, "totalCostUSD"),
        cost_since=read_time(record.get("startTime")) or 0,
        parts=tuple(_model_total(model, as_fields(spent)) for model, spent in models.items()),
    )


def _api_counts(spent: Fields) -> tuple[int, int, int, int]:
    fresh, output, read, written = (count_field(spent, f"{name}_tokens") for name in _API_COUNTS)
    return fresh, output, read, written


def _model_total(model: str, spent: Fields) -> Usage:
    fresh, output, read, written = (count_field(spent, f"{name}Tokens") for name in _TOTAL_COUNTS)
    return Usage("", model, fresh, output, read, written, number_field(spent, "costUSD"))
