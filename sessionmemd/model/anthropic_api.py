"""Anthropic's Messages API."""

import anthropic
import httpx2
from msgspec import Struct

from sessionmemd.model.api import (
    AnthropicUsage,
    Ending,
    HttpError,
    Question,
    Reply,
    Unreachable,
    read_reply,
)
from sessionmemd.settings import ModelSettings


class _Block(Struct):
    type: str
    text: str = ""


class _Message(Struct):
    content: list[_Block]
    stop_reason: str | None = None
    usage: AnthropicUsage | None = None


class AnthropicApi:
    def __init__(self, settings: ModelSettings, key: str) -> None:
        self._settings = settings
        self._client = anthropic.AsyncAnthropic(
            api_key=key,
            base_url=settings.base_url,
            max_retries=0,
            timeout=None,
            open_telemetry=False,
            http_client=anthropic.DefaultAsyncHttpxClient(follow_redirects=False),
        )
        # The SDK imports a resource at its first use, which would hold up the event loop.
        self._messages = self._client.messages.with_streaming_response

    async def ask(self, question: Question) -> Reply:
        try:
            async with self._messages.create(
                model=self._settings.name,
                max_tokens=question.answer_tokens,
                system=question.rules,
                messages=[{"role": "user", "content": question.prompt}],
                output_config={"format": {"type": "json_schema", "schema": question.schema}},
            ) as response:
                message = await read_reply(response.iter_bytes(), _Message)
        except anthropic.APIStatusError as error:
            raise HttpError(error.status_code, error.response.headers) from None
        except (anthropic.APIConnectionError, httpx2.HTTPError):
            raise Unreachable from None
        text = "".join(block.text for block in message.content if block.type == "text")
        tokens = message.usage.total() if message.usage else 0
        return Reply(text, _ending(message.stop_reason), tokens)

    async def aclose(self) -> None:
        await self._client.close()


def _ending(stop_reason: str | None) -> Ending:
    if stop_reason in ("max_tokens", "model_context_window_exceeded"):
        return "cut"
    return "whole" if stop_reason in ("end_turn", None) else "declined"
