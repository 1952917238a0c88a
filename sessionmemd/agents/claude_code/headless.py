"""Claude Code as the model: `claude --print`, with one tool that only takes the answer."""

import json
from pathlib import Path
from typing import Literal

from msgspec import Struct, convert, field

from sessionmemd.model.api import AnthropicUsage, Question, Reply
from sessionmemd.model.headless import Headless


class _Result(Struct):
    """After a refused login or a limit, `subtype` still says "success"."""

    type: Literal["result"]
    is_error: bool = False
    result: str = ""
    api_error_status: int | None = None
    structured_output: object = None
    usage: AnthropicUsage = field(default_factory=AnthropicUsage)


class HeadlessClaudeCode(Headless):
    receiver = "Anthropic, or the server that Claude Code is set to use"
    oldest = (2, 1, 358)
    # `--bare` would lose a subscription, and `--setting-sources ""` a key in the settings.
    options = (
        *("--print", "--safe-mode", "--tools", "", "--strict-mcp-config"),
        *("--disable-slash-commands", "--no-session-persistence", "--output-format", "json"),
    )
    place_variables = (
        *("CLAUDE_CONFIG_DIR", "ANTHROPIC_BASE_URL", "AWS_PROFILE", "AWS_REGION"),
        *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"),
    )
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")

    async def answer(self, question: Question, folder: Path) -> Reply:
        ended = await self.run(
            folder,
            *self.options,
            *("--json-schema", json.dumps(question.schema), "--system-prompt", question.rules),
            *(("--model", self.model_name) if self.model_name else ()),
            prompt=question.prompt,
            CLAUDE_CODE_DISABLE_ATTACHMENTS="1",  # Or "@path" in the prompt sends that file.
            CLAUDE_CODE_MAX_RETRIES="0",
            DISABLE_AUTOUPDATER="1",
        )
        # With `verbose` in the user's settings, it prints a list of all the events.
        listed = (each for events in ended.events(list[dict[str, object]]) for each in events[-1:])
        results = [*ended.events(_Result), *(convert(each, _Result) for each in listed)]
        if not results:
            raise self.failure(ended)
        result = results[-1]
        if result.is_error:
            raise self.failure(ended, f"{result.api_error_status} {result.result}")
        answer = result.structured_output
        text = result.result if answer is None else json.dumps(answer)
        return Reply(text, "whole", result.usage.total())
