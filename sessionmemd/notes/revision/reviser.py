"""Has a model revise its sections of the notes: compose, reserve, ask, check.

Any call that ends without a good answer, a cancelled one too, changes nothing and backs off.
"""

from collections.abc import Mapping, Sequence

import anyio
import structlog
from msgspec import Struct

from sessionmem.protocol.replies import ModelFigures
from sessionmemd.formats import Message
from sessionmemd.model.api import Api, HttpError, ModelError, RequestNotMade
from sessionmemd.model.backoff import Backoff
from sessionmemd.model.budget import DailyBudget, DailyUsage
from sessionmemd.notes.revision.answer import Addition, answer_schema, apply_answer, read_answer
from sessionmemd.notes.revision.prompt import RULES, Prompt, PromptBuilder
from sessionmemd.settings import ModelSettings

log = structlog.get_logger()

LEAST_ROOM = 400
_HALVINGS = 2


class Revision(Struct, frozen=True):
    """All of the model's sections as they stand after the first `seen` messages (1 or more)."""

    sections: dict[str, list[str]]
    seen: int


class ModelReviser:
    def __init__(
        self,
        settings: ModelSettings,
        prompts: PromptBuilder,
        api: Api,
        budget: DailyBudget,
        backoff: Backoff,
    ) -> None:
        self._settings = settings
        self._prompts = prompts
        self._api = api
        self._budget = budget
        self._backoff = backoff

    async def revise(
        self, notes: str, sections: Mapping[str, Sequence[str]], messages: Sequence[Message]
    ) -> Revision:
        """Raises ModelError, at once while backing off. Cancelling it counts as a failure."""
        self._backoff.require_over()
        request = await anyio.to_thread.run_sync(
            self._prompts.compose, notes, sections, messages, self._room(), abandon_on_cancel=True
        )
        items = await self._call(request) if request.scope.sources else []
        return Revision(apply_answer(sections, items, request.scope), request.seen)

    def figures(self) -> ModelFigures:
        return ModelFigures(
            name=self._settings.name,
            tokens_today=self._budget.spent_today(),
            daily_tokens=self._settings.daily_tokens,
            backoff_seconds=round(self._backoff.seconds_left(), 3),
        )

    async def aclose(self) -> None:
        await self._api.aclose()

    def _room(self) -> int:
        """The request that failed may have been too much for the model, so the next is smaller."""
        room = self._settings.request_tokens - self._prompts.fixed_tokens
        return max(room >> min(self._backoff.failures, _HALVINGS), LEAST_ROOM)

    async def _call(self, request: Prompt) -> list[Addition]:
        receipt = await self._budget.reserve(request.tokens + self._settings.answer_tokens)
        try:
            items = await self._ask(request, receipt)
        except ModelError as error:
            self._backoff.fail(str(error), error.retry_after if isinstance(error, HttpError) else 0)
            raise
        except anyio.get_cancelled_exc_class():
            self._backoff.fail("the model gave no result in time (stale_seconds)")
            raise
        except Exception as fault:
            # Its message could hold the key or the request.
            cause = f"the model's SDK raised {type(fault).__name__}; see the daemon's log"
            log.exception("model call raised")
            self._backoff.fail(cause)
            raise ModelError(cause) from None
        self._backoff.succeed()
        return items

    async def _ask(self, request: Prompt, receipt: DailyUsage) -> list[Addition]:
        try:
            reply = await self._api.ask(RULES, request.text, answer_schema(request.scope.sections))
        except RequestNotMade:
            await self._budget.settle(receipt, 0)
            raise
        if reply.tokens:
            await self._budget.settle(receipt, reply.tokens)
        if reply.ending == "cut":
            raise ModelError("the model's answer was cut short; raise model.answer_tokens")
        if reply.ending == "declined":
            raise ModelError("the model declined to answer, or was stopped by a filter")
        return read_answer(reply.text, request.scope)
