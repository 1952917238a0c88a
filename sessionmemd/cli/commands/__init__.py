"""The commands, in the sections that --help lists. Each is named with the module that defines it.

Only the module of the command that runs is imported, and that imports the daemon's modules only as
it runs. So a command starts quickly however many others there are, and so does --help.
"""

import importlib
from collections.abc import Iterator, Mapping
from types import MappingProxyType

import click

SECTIONS = MappingProxyType(
    {
        "Start": (
            ("demo", "demo"),
            ("setup", "setup"),
            ("resume", "resume"),
            ("serve", "serve"),
            ("install-service", "install_service"),
            ("fetch-tokenizer", "serve"),
            ("hook", "setup"),
            ("mcp", "mcp"),
        ),
        "Read": (
            ("ls", "ls"),
            ("projects", "projects"),
            ("show", "conversation"),
            ("tree", "conversation"),
            ("notes", "notes"),
            ("brief", "memory"),
            ("memories", "memory"),
            ("search", "search"),
            ("blame", "blame"),
            ("usage", "usage"),
            ("export", "export"),
        ),
        "Change": (
            ("import", "import_"),
            ("compact", "notes"),
            ("learn", "learn"),
            ("remember", "memory"),
            ("forget", "memory"),
            ("redact", "redact"),
            ("rm", "removal"),
            ("prune", "removal"),
        ),
        "Look after": (
            ("doctor", "setup"),
            ("status", "status"),
            ("stop", "stopping"),
            ("restart", "stopping"),
            ("check", "damage"),
            ("repair", "damage"),
            ("call", "call"),
        ),
    }
)


class LazyCommands(Mapping[str, click.Command]):
    """The commands by name, each imported when it is looked up."""

    def __init__(self) -> None:
        self._modules = dict(row for rows in SECTIONS.values() for row in rows)

    def __getitem__(self, name: str) -> click.Command:
        module = importlib.import_module(f"{__name__}.{self._modules[name]}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)
