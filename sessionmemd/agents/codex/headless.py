"""Codex as the model: `codex exec`, with its features off and a catalog of models with no tools."""

import contextlib
import json
import re
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from sessionmemd.model.api import Question, Reply, Tokens
from sessionmemd.model.headless import Headless

_FEATURES = (
    *("hooks", "plugins", "apps", "shell_tool", "view_image", "goals", "sleep_tool"),
    *("image_generation", "tool_suggest", "memories", "shell_snapshot", "daemon_auto_start"),
    "unbounded_connection_retries",
)
_DISABLING = tuple(word for feature in _FEATURES for word in ("--disable", feature))
_SETTINGS = {
    "approval_policy": "never",  # Or a user's `auto_review` may approve a write.
    "web_search": "disabled",
    "notify": [],
    "agents.enabled": False,
    "developer_instructions": "",
    "project_doc_max_bytes": 0,
    "skills.include_instructions": False,
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "tools.experimental_request_user_input.enabled": False,
}
# No setting takes away the tools that a model's entry in the catalog asks for.
_NO_TOOLS: dict[str, object] = {
    "apply_patch_tool_type": None,
    "tool_mode": "direct",
    "experimental_supported_tools": [],
}
_LOGIN = "auth.json"


class _Catalog(Struct):
    models: list[dict[str, Any]]


class _Server(Struct):
    name: str


class _Item(Struct):
    type: str = ""
    text: str = ""


class _Error(Struct):
    message: str = ""


class _Usage(Struct):
    input_tokens: Tokens = None
    output_tokens: Tokens = None


class _Event(Struct):
    type: str
    item: _Item = field(default_factory=_Item)
    error: _Error = field(default_factory=_Error)
    usage: _Usage = field(default_factory=_Usage)


class HeadlessCodex(Headless):
    receiver = "OpenAI, or the provider that Codex is set to use"
    oldest = (0, 177, 3)
    options = (
        *("--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules"),
        *("--sandbox", "read-only", *_DISABLING),
    )
    help_arguments = ("exec", "--help")
    place_variables = ("CODEX_HOME", "OPENAI_BASE_URL")
    key_variables = ("CODEX_API_KEY", "OPENAI_API_KEY")

    async def answer(self, question: Question, folder: Path) -> Reply:
        with self._home_without_instructions(folder) as home:
            settings = await self._settings(question, folder, home)
            ended = await self.run(
                folder,
                *("exec", *self.options),
                *(f"--config={key}={_as_toml(value)}" for key, value in settings.items()),
                *("--output-schema", _write(folder / "schema.json", json.dumps(question.schema))),
                *(("--model", self.model_name) if self.model_name else ()),
                "-",
                prompt=question.prompt,
                CODEX_HOME=home,
            )
        events = list(ended.events(_Event))
        texts = [event.item.text for event in events if event.item.type == "agent_message"]
        if not (texts and events[-1].type == "turn.completed"):
            raise self.failure(ended, events[-1].error.message if events else "")
        usage = events[-1].usage
        return Reply(texts[-1], "whole", (usage.input_tokens or 0) + (usage.output_tokens or 0))

    async def _settings(self, question: Question, folder: Path, home: str) -> dict[str, object]:
        listing = await self.run(folder, *_DISABLING, "mcp", "list", "--json", CODEX_HOME=home)
        models = await self.run(folder, *_DISABLING, "debug", "models", CODEX_HOME=home)
        try:
            servers = msgspec.json.decode(listing.output, type=list[_Server])
            catalog = msgspec.json.decode(models.output, type=_Catalog)
        except ValueError:
            raise self.unsafe("it does not list its MCP servers and its models") from None
        if not all(re.fullmatch(r"[\w-]+", server.name) for server in servers):
            raise self.unsafe("the name of one of its MCP servers cannot stand in an option")
        toolless = json.dumps({"models": [model | _NO_TOOLS for model in catalog.models]})
        return {
            **_SETTINGS,
            **{f"mcp_servers.{server.name}.enabled": False for server in servers},
            "model_catalog_json": _write(folder / "models.json", toolless),
            "model_instructions_file": _write(folder / "instructions.md", question.rules),
        }

    @contextlib.contextmanager
    def _home_without_instructions(self, folder: Path) -> Iterator[str]:
        """Nothing keeps its home's AGENTS.md out, so it gets a home with links to all it needs."""
        own = self.settings_folder("CODEX_HOME", ".codex")
        if _uses_keyring(own):  # There a login is filed under the home's path.
            yield str(own)
            return
        home = folder / "home"
        home.mkdir()
        for name in ("config.toml", ".env", _LOGIN):
            if (own / name).exists():
                (home / name).symlink_to(own / name)
        try:
            yield str(home)
        finally:
            # It renews a login through the link. Should it ever not, the old one would be void.
            if (home / _LOGIN).is_file() and not (home / _LOGIN).is_symlink():
                shutil.move(home / _LOGIN, own / _LOGIN)


def _uses_keyring(home: Path) -> bool:
    try:
        settings = tomllib.loads((home / "config.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return False
    return settings.get("cli_auth_credentials_store") in ("keyring", "auto")


def _as_toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _write(file: Path, text: str) -> str:
    file.write_text(text, encoding="utf-8")
    return str(file)
