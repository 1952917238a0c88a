"""Has a model revise its sections of the notes: compose, ask, check.

Any call that ends without a good answer, a cancelled one too, changes nothing and backs off.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

from msgspec import Struct

from sessionmemd.formats import Message
from sessionmemd.model.api import Question, Reply
from sessionmemd.model.caller import Model
from sessionmemd.notes.revision.answer import Addition, answer_schema, apply_answer, read_answer
from sessionmemd.notes.revision.prompt import RULES, Prompt, PromptBuilder

LEAST_ROOM = 400
_HALVINGS = 2
_ANSWER_TOKENS = 4_000


class Revision(Struct, frozen=True):
    """All of the model's sections as they stand after the first `seen` messages (1 or more)."""

    sections: dict[str, list[str]]
    seen: int


class ModelReviser:
    def __init__(self, model: Model, prompts: PromptBuilder) -> None:
        self._model = model
        self._prompts = prompts

    async def revise(
        self,
        notes: str,
        sections: Mapping[str, Sequence[str]],
        messages: Sequence[Message],
        in_worker: Callable[[Callable[[], Prompt]], Awaitable[Prompt]],
    ) -> Revision:
        """Raises ModelError, at once while backing off. Cancelling it counts as a failure."""
        self._model.backoff.require_over()
        compose = partial(self._prompts.compose, notes, sections, messages, self._room())
        request = await in_worker(compose)
        items = await self._call(request) if request.scope.sources else []
        return Revision(apply_answer(sections, items, request.scope), request.seen)

    def _room(self) -> int:
        """The request that failed may have been too much for the model, so the next is smaller."""
        room = self._model.settings.request_tokens - self._prompts.fixed_tokens
        return max(room >> min(self._model.backoff.failures, _HALVINGS), LEAST_ROOM)

    async def _call(self, request: Prompt) -> list[Addition]:
        async def read(reply: Reply) -> list[Addition]:
            return read_answer(reply.text, request.scope)

        schema = answer_schema(request.scope.sections)
        limit = self._model.settings.answer_tokens or _ANSWER_TOKENS
        return await self._model.ask(
            Question(RULES, request.text, schema, request.tokens, limit), read
        )
