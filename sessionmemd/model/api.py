"""What all providers have in common: one question, one reply, and HTTP's refusals.

A server's own words are never passed on. They may quote the key or the request.
"""

import contextlib
import time
from collections.abc import AsyncIterator, Mapping
from email.utils import parsedate_to_datetime
from typing import Annotated, Any, Literal, Protocol, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct, structs

T = TypeVar("T")

Ending: TypeAlias = Literal["whole", "cut", "declined"]
Tokens: TypeAlias = Annotated[int, Meta(ge=0, le=2**40)] | None

_REPLY_BYTES = 1024 * 1024


class Question(Struct, frozen=True):
    """`tokens` is its size by our count. With no `seconds`, the caller sees to a time limit."""

    rules: str
    prompt: str
    schema: dict[str, Any]
    tokens: int
    answer_tokens: int
    seconds: float | None = None


class Reply(Struct, frozen=True):
    """`tokens` is what the call cost, or 0 if the server did not say."""

    text: str
    ending: Ending
    tokens: int


class AnthropicUsage(Struct):
    input_tokens: Tokens = None
    cache_creation_input_tokens: Tokens = None
    cache_read_input_tokens: Tokens = None
    output_tokens: Tokens = None

    def total(self) -> int:
        return sum(filter(None, structs.astuple(self)))


class Api(Protocol):
    async def ask(self, question: Question) -> Reply:
        """Make one attempt, with no tools and no time limit. Raises ModelError."""
        ...

    async def aclose(self) -> None: ...


class ModelError(Exception):
    """Why there is no answer. It is shown and logged, so it holds no key and no conversation.

    `retry_after` is the pause that the provider asks for, in seconds.
    """

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class RequestNotMade(ModelError):
    """The model never saw the request, so nothing was spent."""


class HttpError(ModelError):
    def __init__(self, status: int, headers: Mapping[str, str]) -> None:
        super().__init__(
            f"the model's server answered HTTP {status}: {_explain(status)}",
            _read_retry_after(headers.get("retry-after", "")),
        )


class Unreachable(ModelError):
    def __init__(self) -> None:
        super().__init__("the model's server could not be reached, or hung up; see model.base_url")


async def read_reply(chunks: AsyncIterator[bytes], shape: type[T]) -> T:
    """The SDKs would take a body of any size and shape, so it is read here."""
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > _REPLY_BYTES:
            raise ModelError("the model's answer was oversized (more than 1 MiB)")
    try:
        return msgspec.json.decode(body, type=shape)
    except (ValueError, RecursionError):
        raise ModelError(
            "the server's reply was malformed; check model.provider and model.base_url"
        ) from None


def _explain(status: int) -> str:
    if status in (401, 403):
        return "the key was refused; check model.api_key_env and the variable that it names"
    if status == 402:
        return "payment is required; check the account's credit and billing"
    if status == 408:
        return "it gave up waiting for the request"
    if status == 413:
        return "the request is too large; lower model.request_tokens"
    if status == 429:
        return "a rate limit or quota is reached"
    if status == 404 or status < 400:
        return "check model.name and model.base_url"
    if status in (400, 422):
        return (
            "the request was refused; the model must take a JSON schema, "
            "and model.request_tokens and model.answer_tokens must fit its context"
        )
    return "the request was refused" if status < 500 else "it is failing or overloaded"


def _read_retry_after(value: str) -> float:
    with contextlib.suppress(ValueError):
        return float(value)
    with contextlib.suppress(ValueError, OverflowError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return 0
