"""Loading what notes are made with, before the event loop starts: a fault here stops the start."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from sessionmemd.model.backoff import Backoff
from sessionmemd.model.budget import DailyBudget
from sessionmemd.model.caller import Model
from sessionmemd.model.providers import open_api
from sessionmemd.notes.extractor import Extractor
from sessionmemd.notes.layout import Limits
from sessionmemd.notes.revision.prompt import DEFAULT_PROMPT, PromptBuilder, parse_prompt
from sessionmemd.notes.revision.reviser import LEAST_ROOM, ModelReviser
from sessionmemd.notes.template import DEFAULT_TEMPLATE, Template
from sessionmemd.notes.tokens import load_counter
from sessionmemd.server.daemon import NoteTools
from sessionmemd.settings import Settings, StartError
from sessionmemd.storage.disk import Disk

T = TypeVar("T")


def load_note_tools(settings: Settings, disk: Disk) -> NoteTools:
    notes = settings.notes
    template, prompt = DEFAULT_TEMPLATE, DEFAULT_PROMPT
    if notes.template:
        template = _load("notes.template", notes.template, Template.parse)
    if notes.prompt:
        prompt = _load("notes.prompt", notes.prompt, parse_prompt)
    try:
        counter = load_counter(notes.vocabulary, Path(disk.absolute("")))
    except ValueError as error:
        raise StartError(f"notes.vocabulary: {error}") from None
    limits = Limits(section_tokens=notes.section_tokens, max_tokens=notes.max_tokens)
    extractor = Extractor(template, limits, counter)
    if settings.model is None:
        return NoteTools(counter, extractor)
    model = Model(
        settings.model,
        open_api(settings.model, os.environ),
        DailyBudget(disk, settings.model.daily_cap, time.time),
        Backoff(settings.model.backoff_seconds, time.monotonic),
    )
    if "notes" not in settings.model.chosen_tasks:
        return NoteTools(counter, extractor, model)
    prompts = PromptBuilder(prompt, template.model_sections, counter)
    return NoteTools(counter, extractor, model, _make_reviser(model, prompts))


def _load(setting: str, file: Path, parse: Callable[[str], T]) -> T:
    try:
        return parse(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise StartError(f"{setting}: {file}: {error.strerror}; name a readable file") from None
    except UnicodeDecodeError:
        raise StartError(f"{setting}: {file}: this is not UTF-8; save it as UTF-8") from None
    except ValueError as error:
        raise StartError(f"{setting}: {file}: {error}") from None


def _make_reviser(model: Model, prompts: PromptBuilder) -> ModelReviser:
    if not prompts.writable:
        raise StartError(
            "notes.template has no section that a model may write; "
            "add {{decisions}} or {{model.NAME}}, or remove [model]"
        )
    if model.settings.request_tokens < (needed := prompts.fixed_tokens + LEAST_ROOM):
        raise StartError(
            f"model.request_tokens leaves no room beside the prompt; raise it to {needed} or more"
        )
    return ModelReviser(model, prompts)
