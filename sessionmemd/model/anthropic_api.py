"""Anthropic's Messages API."""

from typing import Any

import anthropic
import httpx2
from msgspec import Struct, structs

from sessionmemd.model.api import Ending, HttpError, Reply, Tokens, Unreachable, read_reply
from sessionmemd.settings import ModelSettings


class _Block(Struct):
    type: str
    text: str = ""


class _Usage(Struct):
    input_tokens: Tokens = None
    cache_creation_input_tokens: Tokens = None
    cache_read_input_tokens: Tokens = None
    output_tokens: Tokens = None

    def total(self) -> int:
        return sum(filter(None, structs.astuple(self)))


class _Message(Struct):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage | None = None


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

    async def ask(self, rules: str, prompt: str, schema: dict[str, Any]) -> Reply:
        try:
            async with self._messages.create(
                model=self._settings.name,
                max_tokens=self._settings.answer_tokens,
                system=rules,
                messages=[{"role": "user", "content": prompt}],
                output_config={"format": {"type": "json_schema", "schema": schema}},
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
