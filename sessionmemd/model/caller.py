"""The one way to a model: reserve the tokens, ask, count the cost, and back off after a failure."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio
import structlog

from sessionmem.protocol.replies import ModelFigures
from sessionmemd.model.api import Api, ModelError, Question, Reply, RequestNotMade
from sessionmemd.model.backoff import Backoff
from sessionmemd.model.budget import DailyBudget, DailyUsage
from sessionmemd.settings import ModelSettings

T = TypeVar("T")

log = structlog.get_logger()


class Model:
    """All tasks share it, and so one cap and one pause."""

    def __init__(
        self, settings: ModelSettings, api: Api, budget: DailyBudget, backoff: Backoff
    ) -> None:
        self.settings = settings
        self.backoff = backoff
        self._api = api
        self._budget = budget
        self._last_error: str | None = None

    async def ask(self, question: Question, read: Callable[[Reply], Awaitable[T]]) -> T:
        """Return what `read` makes of a whole reply. It may refuse one, by raising ModelError.

        Raises ModelError, at once while backing off. Cancelling it counts as a failure.
        """
        self.backoff.require_over()
        try:
            receipt = await self._budget.reserve(question.tokens + question.answer_tokens)
        except ModelError as error:
            self._last_error = str(error)
            raise
        try:
            answer = await read(await self._call(question, receipt))
        except ModelError as error:
            self._fail(str(error), error.retry_after)
            raise
        except anyio.get_cancelled_exc_class():
            self._fail("the model gave no result in time (stale_seconds)")
            raise
        except Exception as fault:
            # Its message could hold the key or the request.
            cause = f"calling the model raised {type(fault).__name__}; see the daemon's log"
            log.exception("model call raised")
            self._fail(cause)
            raise ModelError(cause) from None
        self.backoff.succeed()
        self._last_error = None
        return answer

    def figures(self) -> ModelFigures:
        return ModelFigures(
            name=self.settings.name or self.settings.provider,
            tokens_today=self._budget.spent_today(),
            daily_tokens=self.settings.daily_cap,
            backoff_seconds=round(self.backoff.seconds_left(), 3),
            provider=self.settings.provider,
            tasks=list(self.settings.chosen_tasks),
            last_error=self._last_error,
        )

    async def aclose(self) -> None:
        await self._api.aclose()

    async def _call(self, question: Question, receipt: DailyUsage) -> Reply:
        with anyio.move_on_after(question.seconds) as limit:
            try:
                reply = await self._api.ask(question)
            except RequestNotMade:
                await self._budget.settle(receipt, 0)
                raise
        if limit.cancelled_caught:
            raise ModelError(
                f"the model gave no answer in {question.seconds:g} s, and was stopped; "
                "see model.timeout_seconds"
            )
        if reply.tokens:
            await self._budget.settle(receipt, reply.tokens)
        if reply.ending == "cut":
            raise ModelError("the model's answer was cut short; raise model.answer_tokens")
        if reply.ending == "declined":
            raise ModelError("the model declined to answer, or was stopped by a filter")
        return reply

    def _fail(self, cause: str, retry_after: float = 0) -> None:
        self._last_error = cause
        self.backoff.fail(cause, retry_after)
