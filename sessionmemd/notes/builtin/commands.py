"""Commands: those that built, tested or ran something, and worked."""

from msgspec import Struct

from sessionmemd.notes.builtin import ranking
from sessionmemd.notes.builtin.prose import GAP, code
from sessionmemd.notes.builtin.shell import COMMIT, Script
from sessionmemd.notes.layout import Item, Part

_SHARE = 3.5
_COMMANDS = 48


class Command(Struct, array_like=True):
    work: str
    folder: str
    source: str
    at: int
    passes: int = 0
    failing: bool = False
    tally: str = ""

    def worth(self, now: int) -> float:
        # A script in a temporary folder was written to be thrown away.
        worth = 0.1 if "/tmp/" in self.work else self.passes**0.5
        return ranking.faded(worth, 2 * (now - self.at))


class Commands(Struct):
    by_key: dict[str, Command] = {}

    def succeed(self, script: Script, tally: str, source: str, at: int) -> None:
        # A command that is shown in part can't be run again, and a commit needs no recipe.
        if GAP in script.work or script.work == COMMIT:
            return
        earlier = self.by_key.get(_key(script))
        passes = earlier.passes + 1 if earlier else 1
        self.by_key[_key(script)] = Command(
            script.work, script.folder, source, at, passes, tally=tally
        )
        ranking.prune(self.by_key, _COMMANDS, lambda command: command.worth(at))

    def fail(self, script: Script) -> None:
        if command := self.by_key.get(_key(script)):
            command.failing = True

    def items(self, root: str, now: int) -> list[Item]:
        # With the root taken off, two spellings of a folder can turn out to be one.
        by_age = sorted(self.by_key.values(), key=lambda command: command.at)
        latest = {spelled(command.work, command.folder, root): command for command in by_age}
        ranks = ranking.ranks(list(latest.values()), lambda command: command.worth(now), _SHARE)
        items = []
        for (text, command), rank in zip(latest.items(), ranks, strict=True):
            if command.failing:
                items.append(
                    Item(f"{text} (worked, but its last run failed)", rank, command.source)
                )
            else:
                parts = (Part(f": {command.tally}", rank),) if command.tally else ()
                items.append(Item(text, rank, command.source, parts))
        return sorted(items, key=lambda item: -item.rank)


def spelled(work: str, folder: str, root: str) -> str:
    """Return a command as one would type it in the folder `root`."""
    place = f"{folder}/".removeprefix(root).removesuffix("/") if folder else ""
    if " " in place:
        place = f'"{place}"'
    return code(f"cd {place} && {work}" if place else work)


def _key(script: Script) -> str:
    return f"{script.folder}\n{script.work}"
