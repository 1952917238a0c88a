"""Text from sessions and paths is printed through here, except by `export` to a pipe or a file.

No text is read as markup, and no control character in it reaches the terminal: it is spelt out,
as `\\x1b`. Output is fitted to the width only on a terminal, so a pipe gets whole lines.

rich is imported only where it is needed, because that takes longer than most commands do.
"""

import functools
import os
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, TextIO, TypeAlias

from sessionmem.protocol import jsontext

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

Span: TypeAlias = str | tuple[str, str]
"""Some text, alone or with the name of a rich style."""

# DEL and C1, the direction controls, the line separators, and halves of surrogate pairs.
_BEYOND_C0 = r"\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
# They are compiled only once they are needed, which takes longer than printing a page.
_CONTROLS = rf"[\x00-\x08\x0a-\x1f{_BEYOND_C0}]"
_CONTROLS_IN_JSON = f"[{_BEYOND_C0}]"
_ASCII_GLYPHS = str.maketrans("●○◆│├└─┊→←…·█▉▊▋▌▍▎▏", "*o#|+`-:><~-#####|||")
_NARROWEST_TEXT = 20
_GAP = "  "
# With one of these set, rich may take a pipe for a terminal.
_OVERRIDES = ("FORCE_COLOR", "TTY_COMPATIBLE")


def plain(text: str) -> str:
    """Return `text` as one line that a terminal can only display."""
    if text.isprintable():
        return text
    return re.sub(_CONTROLS, lambda control: ascii(control[0])[1:-1], text)


def split_lines(text: str) -> list[str]:
    return re.split(r"\r?\n", text.strip("\r\n"))


def table_width(rows: Iterable[Sequence[Span]]) -> int:
    """Return the cell at which a further column would start."""
    return sum(width + len(_GAP) for width in _column_widths(map(_cleaned, rows)))


def cut_to(text: str, cells: int) -> str:
    """Return `text` as a plain line of at most so many cells, with "…" if some is left out."""
    line = plain(text).replace("\t", " ")
    return line if _cell_len(line) <= cells else _clip([(line, "")], cells)[0][0]


class Terminal:
    """`width` is None for a pipe or a file."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._encoding = (stream.encoding or "utf-8").lower()
        self._is_styled = False
        self.width: int | None = None
        if stream.isatty() or any(name in os.environ for name in _OVERRIDES):
            self._is_styled = bool(self._console.color_system) and not self._console.no_color
            self.width = self._console.width if self._console.is_terminal else None

    @functools.cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        return Console(file=self._stream, markup=False, emoji=False, highlight=False)

    def line(self, *spans: Span) -> None:
        self._write(_cleaned(spans))

    def clipped(self, *spans: Span) -> None:
        """Print a line that is cut at the terminal's edge."""
        pieces = _cleaned(spans)
        self._write(_clip(pieces, self.width) if self.width else pieces)

    def wrapped(self, lead: str, *spans: Span) -> None:
        """Print `lead` and the spans, which go on below themselves at the terminal's edge."""
        pieces = _cleaned(spans)
        room = max(self.width - len(lead), _NARROWEST_TEXT) if self.width else None
        if room is None or sum(_cell_len(text) for text, _ in pieces) <= room:
            self._write([(plain(lead), ""), *pieces])
            return
        from rich.text import Text

        for row in Text.assemble(*pieces).wrap(self._console, room):
            row.rstrip()
            parts = [(part.text, str(part.style or "")) for part in row.render(self._console)]
            self._write([(plain(lead), ""), *parts])
            lead = " " * len(lead)

    def table(
        self, titles: Sequence[str], rows: Iterable[Sequence[Span]], right: Collection[int] = ()
    ) -> None:
        """Print columns, of which those numbered in `right` align right. No cell is ever cut."""
        cells = [_cleaned((title, "dim") for title in titles), *map(_cleaned, rows)]
        widths = _column_widths(cells)
        for row in cells:
            pieces = []
            for number, (text, style) in enumerate(row):
                padding = (" " * (widths[number] - _cell_len(text)), "")
                cell = [padding, (text, style)] if number in right else [(text, style), padding]
                pieces += [*cell, (_GAP, "")]
            while pieces and not pieces[-1][0].strip():
                pieces.pop()
            self._write(pieces)

    def json(self, value: object) -> None:
        self.json_text(jsontext.encode(value))

    def json_text(self, text: bytes) -> None:
        """JSON is UTF-8, whatever the locale."""
        self._stream.buffer.write(_harmless_json(text) + b"\n")

    def progress(self) -> "Progress":
        """Return a bar that shows on a terminal only, and leaves nothing behind."""
        from rich import progress

        return progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self._console.is_interactive,
        )

    def _write(self, pieces: Iterable[tuple[str, str]]) -> None:
        line = "".join(
            _styled(text, style) if style and self._is_styled else text for text, style in pieces
        )
        if not self._encoding.startswith("utf"):
            spelt = line.translate(_ASCII_GLYPHS).encode(self._encoding, "backslashreplace")
            line = spelt.decode(self._encoding)
        self._stream.write(line + "\n")


def remark(message: str, style: str = "dim") -> None:
    """Tell the user something that is no part of the command's output."""
    sys.stdout.flush()
    Terminal(sys.stderr).line((message, style))


def _harmless_json(text: bytes) -> bytes:
    """Return the same JSON value, with the controls that JSON allows in a string escaped."""
    escaped = re.sub(_CONTROLS_IN_JSON, lambda found: f"\\u{ord(found[0]):04x}", text.decode())
    return escaped.replace("\r", "").encode()


def _cleaned(spans: Iterable[Span]) -> list[tuple[str, str]]:
    pairs = ((span, "") if isinstance(span, str) else span for span in spans)
    return [(plain(text), style) for text, style in pairs]


def _column_widths(rows: Iterable[list[tuple[str, str]]]) -> list[int]:
    return [max(_cell_len(text) for text, _ in column) for column in zip(*rows, strict=True)]


def _styled(text: str, style: str) -> str:
    from rich.color import ColorSystem
    from rich.style import Style

    return Style.parse(style).render(text, color_system=ColorSystem.STANDARD)


def _cell_len(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _clip(pieces: list[tuple[str, str]], width: int) -> list[tuple[str, str]]:
    from rich.cells import cell_len, set_cell_size

    kept: list[tuple[str, str]] = []
    for text, style in pieces:
        text = text.expandtabs(4)
        cells = cell_len(text)
        if cells >= width:
            return [*kept, (set_cell_size(text, width - 1) + "…", style)]
        kept.append((text, style))
        width -= cells
    return kept
