"""A model's answer: its schema, its checks, and what it does to the model's sections.

An answer adds items, and may correct a few by naming them. It has no way to delete one. It is taken
whole or not at all, and no refusal quotes it: a model may echo the conversation.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from sessionmemd.masking import scrub
from sessionmemd.model.api import ModelError
from sessionmemd.model.json_text import closed_object, repeats_itself
from sessionmemd.notes.layout import MODEL_ITEMS

MAX_ITEMS = 16
MAX_ITEM_CHARS = 500
MAX_REPLACED = 3
_CITATION = re.compile(r"\[([0-9a-f]{8,})\]")


class AnswerScope(Struct, frozen=True):
    """What the answer to one request may refer to. `replaceable` maps keys to section and index."""

    sections: tuple[str, ...]
    sources: frozenset[str]
    replaceable: Mapping[str, tuple[str, int]]
    shown: str


class Addition(Struct, frozen=True, forbid_unknown_fields=True):
    section: str
    text: str
    source: str
    replaces: str | None = None


class _Answer(Struct, forbid_unknown_fields=True):
    items: list[Addition]


def answer_schema(sections: Sequence[str]) -> dict[str, Any]:
    """Lengths are left to `read_answer`, since Anthropic's schemas cannot state them."""
    item = closed_object(
        section={"type": "string", "enum": list(sections)},
        text={"type": "string"},
        source={"type": "string"},
        replaces={"anyOf": [{"type": "string"}, {"type": "null"}]},
    )
    return closed_object(items={"type": "array", "items": item})


def read_answer(text: str, scope: AnswerScope) -> list[Addition]:
    """Return the items with their text on one line and masked, or raise ModelError."""
    if not text.strip():
        raise ModelError("the model's answer was empty")
    try:
        items = msgspec.json.decode(text, type=_Answer).items
    except (ValueError, RecursionError):
        raise ModelError(
            "the model's answer was malformed; use a model and a server that honour JSON schemas"
        ) from None
    items = [msgspec.structs.replace(item, text=_tidy(item)) for item in items]
    if fault := _excess(items) or _false_reference(items, scope):
        raise ModelError(f"the model's answer {fault}")
    return items


def apply_answer(
    sections: Mapping[str, Sequence[str]], items: Sequence[Addition], scope: AnswerScope
) -> dict[str, list[str]]:
    """Return the sections, oldest item first. What they already say is not added again."""
    known = {_gist(line.rpartition(" [")[0]) for lines in sections.values() for line in lines}
    fresh = [item for item in items if _gist(item.text) not in known]
    replaced = {scope.replaceable[item.replaces] for item in fresh if item.replaces}
    revised = {
        name: [line for index, line in enumerate(lines) if (name, index) not in replaced]
        for name, lines in sections.items()
    }
    for item in fresh:
        revised.setdefault(item.section, []).append(f"{item.text} [{item.source}]")
    return {name: lines[-MODEL_ITEMS:] for name, lines in revised.items()}


def _tidy(item: Addition) -> str:
    line = " ".join(scrub(item.text).split())
    return line.removesuffix(f"[{item.source}]").rstrip()


def _gist(text: str) -> str:
    return text.casefold().rstrip(".")


def _excess(items: Sequence[Addition]) -> str | None:
    texts = [item.text for item in items]
    if not all(texts):
        return "had an empty item"
    if len(set(map(_gist, texts))) < len(texts) or any(map(repeats_itself, texts)):
        return "was looping"
    if len(texts) > MAX_ITEMS or any(len(text) > MAX_ITEM_CHARS for text in texts):
        return f"was oversized (the limit is {MAX_ITEMS} items of {MAX_ITEM_CHARS} characters)"
    if sum(bool(item.replaces) for item in items) > MAX_REPLACED:
        return f"would replace more than {MAX_REPLACED} earlier items"
    return None


def _false_reference(items: Sequence[Addition], scope: AnswerScope) -> str | None:
    for item in items:
        if item.section not in scope.sections:
            return "wrote to a section that is not its own"
        cited = _CITATION.findall(item.text)
        if item.source not in scope.sources or any(entry not in scope.shown for entry in cited):
            return "cited a message that it was not shown"
        if item.replaces and item.replaces not in scope.replaceable:
            return "would replace an item that it was not shown"
    return None
