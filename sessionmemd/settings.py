"""config.toml. docs/operations.md says what each setting does."""

import os
import re
import tomllib
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from sessionmemd.agents import AGENTS

_Count = Annotated[int, Meta(ge=0, le=2**40)]
_Positive = Annotated[int, Meta(ge=1, le=2**40)]
_Seconds = Annotated[float, Meta(gt=0, le=86_400)]
_Text = Annotated[str, Meta(min_length=1)]
_HTTP_URL = re.compile(r"https?://([^\s/@]+@)?([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?(/\S*)?")
_VARIABLE = re.compile(r"\$\$|\$([A-Za-z_]\w*)|\$\{([^}]*)\}")

REQUEST_TOKENS = 32_000
_KEEP_TOKENS = 10_000
_APIS = ("openai", "anthropic")


class StartError(Exception):
    """Why the daemon cannot start, in words for whoever started it."""


class FolderPattern(str):
    """An absolute path, which may have wildcards, or `!` before it."""

    __slots__ = ()


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class StorageSettings(_Section, frozen=True):
    fsync: bool = True


class CacheSettings(_Section, frozen=True):
    max_mb: Annotated[float, Meta(ge=0, le=2**30)] = 256


class NotesSettings(_Section, frozen=True):
    start_tokens: _Count = 10_000
    growth_tokens: _Count = 5_000
    tool_calls: _Count = 3
    section_tokens: _Positive = 2_000
    max_tokens: Annotated[int, Meta(ge=100, le=2**40)] = 12_000
    stale_seconds: _Seconds = 60
    workers: Annotated[int, Meta(ge=1, le=64)] = 2
    template: Path | None = None
    prompt: Path | None = None
    vocabulary: Path | None = None


class CompactSettings(_Section, frozen=True):
    keep_tokens: _Count = _KEEP_TOKENS
    keep_messages: _Count = 5
    max_keep_tokens: _Count = 40_000

    def __post_init__(self) -> None:
        # Lowering only the upper bound is no contradiction: it outranks the default.
        if self.keep_tokens > self.max_keep_tokens and self.keep_tokens != _KEEP_TOKENS:
            raise ValueError(f"`keep_tokens` ({self.keep_tokens}) is more than `max_keep_tokens`")


class ModelSettings(_Section, frozen=True):
    """The defaults that are None depend on the provider, or on the task."""

    provider: str
    name: str = ""
    tasks: tuple[Literal["notes", "memory"], ...] | None = None
    base_url: str | None = None
    api_key_env: _Text | None = None
    environment: dict[str, str] = {}
    daily_tokens: _Count | None = None
    request_tokens: _Positive = REQUEST_TOKENS
    answer_tokens: _Positive | None = None
    backoff_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 10
    quiet_seconds: _Seconds = 1200
    timeout_seconds: _Seconds = 600

    @property
    def is_agent(self) -> bool:
        return self.provider not in _APIS

    @property
    def chosen_tasks(self) -> tuple[str, ...]:
        if self.tasks is None:
            return ("memory",) if self.is_agent else ("notes",)
        return self.tasks

    @property
    def daily_cap(self) -> int:
        if self.daily_tokens is None:
            return 200_000 if self.is_agent else 2_000_000
        return self.daily_tokens

    def __post_init__(self) -> None:
        providers = [*_APIS, *(agent.name for agent in AGENTS if agent.has("headless"))]
        if self.provider not in providers:
            raise ValueError(f"`provider` must be one of {', '.join(providers)}")
        if self.is_agent and (self.base_url or self.api_key_env):
            raise ValueError("an agent uses its own login; remove `base_url` and `api_key_env`")
        if not self.is_agent and not self.name:
            raise ValueError("an API needs the model's `name`")
        # Errors name this variable, so a key pasted here would end up in them.
        if self.api_key_env and not re.fullmatch(r"[A-Za-z_]\w*", self.api_key_env, re.ASCII):
            raise ValueError("`api_key_env` is the name of a variable, not the key itself")
        if self.base_url is not None and not _HTTP_URL.fullmatch(self.base_url):
            raise ValueError('`base_url` must be a URL such as "http://127.0.0.1:8080/v1"')


class ProjectSettings(_Section, frozen=True):
    exclude: tuple[FolderPattern, ...] = ()


class LimitSettings(_Section, frozen=True):
    connections: _Positive = 2048
    waiters: _Positive = 1024
    buffered_mb: Annotated[int, Meta(ge=1, le=2**20)] = 256
    stall_seconds: _Seconds = 60
    work_seconds: _Seconds = 5
    work_mb: Annotated[int, Meta(ge=32, le=2**20)] = 512


class LogSettings(_Section, frozen=True):
    level: Literal["debug", "info", "warning", "error"] = "info"


class Settings(_Section, frozen=True):
    storage: StorageSettings = field(default_factory=StorageSettings)
    cache: CacheSettings = field(default_factory=CacheSettings)
    notes: NotesSettings = field(default_factory=NotesSettings)
    compact: CompactSettings = field(default_factory=CompactSettings)
    projects: ProjectSettings = field(default_factory=ProjectSettings)
    limits: LimitSettings = field(default_factory=LimitSettings)
    log: LogSettings = field(default_factory=LogSettings)
    model: ModelSettings | None = None


def load_settings(file: Path) -> Settings:
    """Paths may start with `~`, may hold variables, and are relative to the file's folder."""

    def to_path(kind: type, value: object) -> Path | FolderPattern:
        if not isinstance(value, str) or not value.strip("! ") or "\0" in value:
            raise TypeError("Expected a path")
        if kind is not FolderPattern:
            return file.absolute().parent / _expand(value)
        sign = "!" if value.startswith("!") else ""
        pattern = _expand(value.removeprefix(sign).strip())
        if PureWindowsPath(pattern).drive and not pattern.startswith("/"):
            return FolderPattern(sign + pattern)
        base = "/" if pattern.startswith("**") else file.absolute().parent
        return FolderPattern(sign + os.path.join(base, pattern))

    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        return msgspec.convert(table, Settings, dec_hook=to_path)
    except OSError as error:
        raise StartError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise StartError(f"{file}: this is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        raise StartError(f"{file}: {str(error).replace('`$.', '`')}") from None


def _expand(path: str) -> str:
    """What cannot be expanded is a fault: left as it is, it would quietly match nothing."""

    def value_of(variable: re.Match[str]) -> str:
        name = variable[1] or variable[2]
        if name is None:
            return "$"
        if value := os.environ.get(name) or (name == "HOME" and os.path.expanduser("~")):
            return value
        raise ValueError(f"${name} is not set for the daemon; write the path out, or $$ for a $")

    expanded = os.path.expanduser(_VARIABLE.sub(value_of, path))
    if expanded.startswith("~"):
        raise ValueError(f"{expanded.partition('/')[0]} is nobody's home; did you mean ~/ ?")
    return expanded
