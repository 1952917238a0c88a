"""The names that the agent works with: files, and the symbols that it has met in them."""

import posixpath
import re
import string
from collections import Counter
from collections.abc import Iterable
from itertools import chain, filterfalse

from msgspec import Struct

from sessionmemd.extract.item import Item
from sessionmemd.extract.sentences import code
from sessionmemd.masking import find_secrets

_FILES = 300
# Past so many files, those that were not changed are listed by folder.
_FEW_FILES = 20
# A longer list of changed files may be cut short, so it says how many there are.
_SURELY_SHOWN = 4
_SYMBOLS = 900
_SYMBOLS_A_TEXT = 400
_SYMBOL_FILES = 5
_HALF_LIFE = 3000
_KEPT_TAIL_CHARS = 40_000
_CONTEXT_CHARS = 40
_ROOT = "@/"
_SHORTEST_ROOT = 12
_WORTH = {"changed": 3.0, "deleted": 1.0, "read": 1.0}

# What tells a name in code from a word: camelCase, snake_case or an extension.
_SYMBOL = re.compile(
    rb"(?=\w*?(?:[a-z][A-Z]|[^_]_[^_]))(?!(?:\D*+\d){3}|.*\d[a-f]+\d)[A-Za-z_]\w{5,47}"
)
_FILE = re.compile(
    rb" ([A-Za-z_][\w-]{1,40}+\.(?:[cm]?[jt]sx?|py|md|json|rs|go|sh|ya?ml|toml|exs?|rb|java|kt"
    rb"|swift|cs|cpp|php|sql|css|html))(?=\.? )"
)
_NAME_BYTES = (string.ascii_letters + string.digits + "_-.").encode()
_SPACES = bytes(byte if byte in _NAME_BYTES else ord(" ") for byte in range(256))


class Use(Struct, array_like=True, gc=False):
    """How a file was last treated, or in which file a symbol was first met; and how much."""

    label: str
    source: str
    clock: int
    count: float

    # How many characters of conversation there had been by then.
    offset: int = 0

    def worth(self, now: int) -> float:
        return float(self.count**0.5 / (1 + (now - self.clock) / _HALF_LIFE))


class Names(Struct):
    files: dict[str, Use] = {}
    symbols: dict[str, Use] = {}
    offset: int = 0
    # The session's working folder, if it is known.
    cwd: str = ""

    def use_file(self, action: str, path: str, source: str, clock: int) -> None:
        """`action` is "read", "changed" or "deleted"."""
        path = posixpath.normpath(path)
        earlier = self.files.pop(path, None)
        if action == "deleted":
            for inner in [name for name in self.files if name.startswith(f"{path}/")]:
                self.files[inner].label = action
        elif earlier and earlier.label == "changed":
            action = "changed"
        count = _WORTH[action] + (earlier.count if earlier else 0)
        self.files[path] = Use(action, source, clock, count)
        if len(self.files) > 2 * _FILES:
            self.files = dict(_best(self.files, clock)[:_FILES])

    def meet(self, text: str, path: str, use: Use) -> None:
        """Note the names in `text`, which belongs to the file `path` if that is given."""
        times = _count_names(text)
        new = [name for name in times if name not in self.symbols][:_SYMBOLS_A_TEXT]
        for name in _not_secret(new, text):
            self.symbols[name] = Use(posixpath.basename(path), use.source, use.clock, 0)
        for name in times.keys() & self.symbols.keys():
            known = self.symbols[name]
            known.count += use.count * times[name] ** 0.5
            known.source, known.clock, known.offset = use.source, use.clock, self.offset
        if len(self.symbols) > 2 * _SYMBOLS:
            self.symbols = dict(_best(self.symbols, use.clock)[:_SYMBOLS])

    def forget(self, sources: frozenset[str]) -> None:
        self.files = {k: use for k, use in self.files.items() if use.source not in sources}
        self.symbols = {k: use for k, use in self.symbols.items() if use.source not in sources}

    def file_items(self, now: int) -> list[Item]:
        """Return the files, the most used first, each led by what was done to it."""
        root = self._root()
        items = [Item("name", f"`{_ROOT}` stands for {code(root)}.")] if root else []
        # A file that was only read, and far away, is seldom worth its long path.
        files = sorted(_best(self.files, now), key=lambda pair: _is_far(pair[0], pair[1], root))
        whole = "\n".join(self.files) + "\n"
        files = [pair for pair in files if pair[1].label != "read" or f"/{pair[0]}\n" not in whole]
        if not any(path.startswith(root) for path, _ in files[: _FEW_FILES // 2]):
            root, items = "", []
        changed = sum(use.label == "changed" for _, use in files)
        for path, use in files:
            if root and path.startswith(root):
                path = _ROOT + path.removeprefix(root)
            verb = "Deleted or moved" if use.label == "deleted" else use.label.title()
            if use.label == "changed" and changed > _SURELY_SHOWN:
                verb += f" ({changed} in all)"
            folder, slash, name = path.rpartition("/")
            if use.label == "changed" or len(files) <= _FEW_FILES or not slash:
                items.append(Item("name", path, lead=f"{verb}:"))
            else:
                items.append(Item("name", name, lead=f"{verb} in {code(folder + slash)}:"))
        return items

    def symbol_items(self, now: int) -> list[Item]:
        """Return the other names, the most used first, each led by the file where it was met."""
        listed = set(map(posixpath.basename, self.files))

        def worth(name: str) -> float:
            use = self.symbols[name]
            # A compaction keeps the end of the conversation, so its names need no second mention.
            is_kept = self.offset - use.offset < _KEPT_TAIL_CHARS
            worth = use.worth(now) * (0.1 if is_kept else 1) * (3 if "." in name else 1)
            return worth / len(name)

        names = sorted((n for n in self.symbols if n not in listed), key=worth, reverse=True)
        # A line for each file would cost more than the few names in it.
        labels = Counter(self.symbols[name].label for name in names[: _SYMBOLS_A_TEXT // 3])
        leads = {
            label: f"Seen in {label}:" for label, _ in labels.most_common(_SYMBOL_FILES) if label
        }
        return [Item("name", n, lead=leads.get(self.symbols[n].label, "Seen:")) for n in names]

    def _root(self) -> str:
        """Return the working folder or, if no file is in it, the deepest that holds most."""
        cwd = self.cwd.rstrip("/") + "/"
        if len(cwd) > _SHORTEST_ROOT and any(path.startswith(cwd) for path in self.files):
            return cwd
        paths = [path for path in self.files if path.startswith("/")]
        paths = [path for path in paths if self.files[path].label == "changed"] or paths
        folder = posixpath.dirname(sorted(paths)[len(paths) // 2]) if paths else ""
        while len(folder) > _SHORTEST_ROOT:
            if sum(path.startswith(f"{folder}/") for path in paths) > max(1, 0.9 * len(paths)):
                return f"{folder}/"
            folder = posixpath.dirname(folder)
        return ""


def _count_names(text: str) -> dict[str, int]:
    """Return the names in `text`, each with the number of distinct expressions that it is in."""
    # Methods of bytes are many times faster than a pattern, and leave it few words to look at.
    words = text.encode(errors="replace").replace(b"\\n", b" ").translate(_SPACES).split()
    wordy: Iterable[bytes] = filterfalse(bytes.isdigit, dict.fromkeys(words))
    distinct = b" %b " % b" ".join(wordy)
    parts = Counter(distinct.replace(b".", b" ").split())
    mixed = filterfalse(bytes.istitle, filterfalse(bytes.islower, parts))
    joined = filterfalse(bytes.isalnum, filter(bytes.islower, parts))
    symbols = filter(_SYMBOL.fullmatch, chain(mixed, joined))
    files = dict.fromkeys(map(bytes.decode, _FILE.findall(distinct)), 1)
    return files | {symbol.decode(): parts[symbol] for symbol in symbols}


def _not_secret(names: list[str], text: str) -> list[str]:
    """Return the names that masking leaves. It needs to see only where each first stands."""
    if not names or "PRIVATE KEY" in text:
        return []
    spots = ((text.find(name), name) for name in names)
    seen = [text[max(0, at - _CONTEXT_CHARS) : at + len(name) + 12] for at, name in spots]
    joined = "\n".join(seen)
    hidden = " ".join(joined[start:end] for start, end in find_secrets(joined))
    return [name for name in names if name not in hidden]


def _is_far(path: str, use: Use, root: str) -> bool:
    return use.label == "read" and path.startswith("/") and not path.startswith(root)


def _best(uses: dict[str, Use], now: int) -> list[tuple[str, Use]]:
    return sorted(uses.items(), key=lambda pair: -pair[1].worth(now))
