"""pi as the model: `pi --print`, with no tools or extensions. It takes no schema."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from sessionmemd.model.api import Question, Reply, RequestNotMade, Tokens
from sessionmemd.model.headless import Headless


class _Settings(Struct, rename="camel"):
    default_provider: str = ""
    default_model: str = ""


class _Block(Struct):
    type: str
    text: str = ""


class _Usage(Struct, rename="camel"):
    total_tokens: Tokens = None


class _Message(Struct, rename="camel"):
    content: list[_Block] = []
    stop_reason: str = ""
    error_message: str = ""
    usage: _Usage = field(default_factory=_Usage)


class _TurnEnd(Struct):
    type: Literal["turn_end"]
    message: _Message


class HeadlessPi(Headless):
    receiver = "the provider of pi's default model"
    oldest = (1, 10, 0)
    # The empty text keeps APPEND_SYSTEM.md out.
    options = (
        *("--print", "--mode", "json", "--no-tools", "--no-extensions", "--no-mcp", "--no-skills"),
        *("--no-prompt-templates", "--no-context-files", "--no-approve", "--no-session"),
        *("--offline", "--append-system-prompt", ""),
    )
    help_arguments = ("--no-extensions", "--no-mcp", "--offline", "--help")
    place_variables = ("PI_CODING_AGENT_DIR",)
    key_variables = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY")

    async def answer(self, question: Question, folder: Path) -> Reply:
        model = self.model_name or await self._default_model(folder)
        ended = await self.run(
            folder,
            *self.options,
            *("--system-prompt", question.rules, *(("--model", model) if model else ())),
            prompt=question.prompt,
        )
        messages = [event.message for event in ended.events(_TurnEnd)]
        # It exits with 0 after a refusal by the server.
        if not messages or messages[-1].stop_reason in ("error", "aborted"):
            raise self.failure(ended, messages[-1].error_message if messages else "")
        text = "".join(block.text for block in messages[-1].content if block.type == "text")
        tokens = sum(message.usage.total_tokens or 0 for message in messages)
        return Reply(text, "cut" if messages[-1].stop_reason == "length" else "whole", tokens)

    async def _default_model(self, folder: Path) -> str | None:
        """Left to itself, pi would quietly use another provider than one from an extension."""
        own = self.settings_folder("PI_CODING_AGENT_DIR", ".pi/agent")
        try:
            text = (own / "settings.json").read_text(encoding="utf-8-sig")
            settings = msgspec.json.decode(text, type=_Settings)
        except (OSError, ValueError):
            settings = _Settings()
        if settings.default_provider and settings.default_model:
            return f"{settings.default_provider}/{settings.default_model}"
        listing = await self.run(folder, *self.help_arguments[:-1], "--list-models")
        table = [line.split() for line in listing.output.splitlines() if line.strip()]
        if not table or table[0][0] != b"provider":
            raise self.no_login()
        if len({row[0] for row in table[1:]}) > 1:
            raise RequestNotMade(
                'pi has several providers and no default model; set model.name to "PROVIDER/MODEL"'
            )
        return None
