"""The built-in extractor: notes by rules, with no model, key or network."""

from sessionmemd.notes.builtin.memory import Memory

__all__ = ["Memory"]
