"""Loading what notes are made with, before the event loop starts: a fault here stops the start."""

from pathlib import Path

from sessionmemd.notes.extractor import Extractor
from sessionmemd.notes.layout import Limits
from sessionmemd.notes.template import DEFAULT_TEMPLATE, Template
from sessionmemd.notes.tokens import load_counter
from sessionmemd.server.daemon import NoteTools
from sessionmemd.settings import Settings, StartError
from sessionmemd.storage.disk import Disk


def load_note_tools(settings: Settings, disk: Disk) -> NoteTools:
    notes = settings.notes
    template = _load_template(notes.template) if notes.template else DEFAULT_TEMPLATE
    try:
        counter = load_counter(notes.vocabulary, Path(disk.absolute("")))
    except ValueError as error:
        raise StartError(f"notes.vocabulary: {error}") from None
    limits = Limits(section_tokens=notes.section_tokens, max_tokens=notes.max_tokens)
    return NoteTools(counter, Extractor(template, limits, counter))


def _load_template(file: Path) -> Template:
    try:
        return Template.parse(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise StartError(f"notes.template: {file}: {error}") from None
