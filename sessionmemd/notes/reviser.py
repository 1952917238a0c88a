"""What the worker asks of a model. `sessionmemd.notes.model` answers it through the SDKs."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from sessionmem.protocol.replies import ModelFigures
from sessionmemd.notes.extractor import Spoken


class Revision(Struct, frozen=True):
    """All of the model's sections as they stand after the first `seen` messages (1 or more)."""

    sections: dict[str, list[str]]
    seen: int


class ModelError(Exception):
    """Why there is no revision. It is shown and logged, so it holds no key and no conversation."""


class Reviser(Protocol):
    async def revise(
        self, notes: str, sections: Mapping[str, Sequence[str]], spoken: Sequence[Spoken]
    ) -> Revision:
        """Raises ModelError, at once while backing off. Cancelling it counts as a failure."""
        ...

    def figures(self) -> ModelFigures: ...

    async def aclose(self) -> None: ...
