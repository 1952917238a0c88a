"""OpenAI's Chat Completions, which local servers speak too."""

from typing import Annotated

import httpx2
import openai
from msgspec import Meta, Struct

from sessionmemd.model.api import (
    Ending,
    HttpError,
    Question,
    Reply,
    Tokens,
    Unreachable,
    read_reply,
)
from sessionmemd.settings import ModelSettings

_OPENAI_HOSTS = (".openai.com", ".openai.azure.com")


class _Message(Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: Tokens = None
    completion_tokens: Tokens = None
    total_tokens: Tokens = None

    def total(self) -> int:
        return self.total_tokens or (self.prompt_tokens or 0) + (self.completion_tokens or 0)


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: _Usage | None = None


class OpenAIApi:
    def __init__(self, settings: ModelSettings, key: str) -> None:
        self._settings = settings
        self._client = openai.AsyncOpenAI(
            api_key=key,
            base_url=settings.base_url,
            max_retries=0,
            timeout=None,
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
        )
        # The SDK imports a resource at its first use, which would hold up the event loop.
        self._completions = self._client.chat.completions.with_streaming_response
        # Ollama and others know only `max_tokens`, which OpenAI's reasoning models refuse.
        self._sends_max_tokens = not self._client.base_url.host.endswith(_OPENAI_HOSTS)

    async def ask(self, question: Question) -> Reply:
        limit = question.answer_tokens
        try:
            async with self._completions.create(
                model=self._settings.name,
                max_completion_tokens=limit,
                max_tokens=limit if self._sends_max_tokens else openai.omit,
                messages=[
                    {"role": "system", "content": question.rules},
                    {"role": "user", "content": question.prompt},
                ],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "answer", "strict": True, "schema": question.schema},
                },
            ) as response:
                completion = await read_reply(response.iter_bytes(), _Completion)
        except openai.APIStatusError as error:
            if self._sends_max_tokens and _wants_the_newer_name(error):
                self._sends_max_tokens = False
                return await self.ask(question)
            raise HttpError(error.status_code, error.response.headers) from None
        except (openai.APIConnectionError, httpx2.HTTPError):
            raise Unreachable from None
        choice = completion.choices[0]
        tokens = completion.usage.total() if completion.usage else 0
        return Reply(choice.message.content or "", _ending(choice), tokens)

    async def aclose(self) -> None:
        await self._client.close()


def _ending(choice: _Choice) -> Ending:
    if choice.finish_reason == "length":
        return "cut"
    is_whole = choice.finish_reason in ("stop", None) and not choice.message.refusal
    return "whole" if is_whole else "declined"


def _wants_the_newer_name(error: openai.APIStatusError) -> bool:
    """A gateway to OpenAI passes on its complaint, which names both parameters."""
    names = ("max_tokens", "max_completion_tokens")
    return error.status_code == 400 and all(name in error.message for name in names)
