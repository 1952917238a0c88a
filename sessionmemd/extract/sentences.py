"""Splits Markdown into sentences, each with the heading or introduction that it stands under."""

import re
import string
from collections.abc import Iterator

from msgspec import Struct

from sessionmemd.extract import classify
from sessionmemd.masking import scrub

GAP = "…"
_SENTENCE_BYTES = 420
_LEAD_BYTES = 160
_ENDING_CHARS = 6000
_FRAGMENT_BYTES = 16
_SNIPPET_CHARS = 160
_WORD_CHARS = string.ascii_letters + string.digits + "_-"

_FENCE = re.compile(r"^[ \t]*(?:```|~~~)[^`\n]*$", re.MULTILINE)
_WRAP = re.compile(r"\n(?<=[^\n]{68}[a-z,]\n) {0,4}(?=[a-z]{2})")
_HEADING = re.compile(r"#{1,6} +(.+)|\*\*([^*]{1,80}(?<![.!?]))\*\*:?")
_BULLET = re.compile(r"(?:[-*+•]|\d{1,2}[.)]) +|(?=\([a-e]\) )")
_MARKUP = re.compile(
    r"(`[^`]*`)|\[([^\]\[]{1,200})\]\((?:/[^)]{1,400}|[^)]{1,200}/\d+)\)"
    r"|\*\*([^*]{1,400})\*\*"
)
_SENTENCE_END = re.compile(
    r"[.!?](?<!\b\w\.)(?<!\b\d\d\.)(?<!\.\.)(?<!\b[vMD][sr]\.)(?<!\b(?:etc|Mrs|bzw)\.) "
    r"|[\u3002\uff01\uff1f]"
)


class Sentence(Struct, gc=False):
    text: str
    lead: str = ""
    is_row: bool = False


def safe(text: str, limit: int) -> str:
    """Return `text` masked, and without its middle if it is longer than `limit`."""
    if len(text) <= limit:
        return scrub(text)
    # Masking more than is kept shows it the whole of a credential that the cut goes through.
    ending = min(limit // 4, _ENDING_CHARS)
    head = scrub(text[:limit])[: limit - ending].rstrip(_WORD_CHARS)
    tail = scrub(text[-2 * ending :])[-ending:].lstrip(_WORD_CHARS)
    return f"{head} {GAP}\n{tail}"


def clip(text: str, size: int) -> str:
    """Return `text` on one line, cut after a word to at most `size` bytes."""
    line = " ".join(text.split())
    data = line.encode(errors="replace")
    if len(data) <= size:
        return line
    kept = data[:size].decode(errors="ignore")
    space = kept.rfind(" ", len(kept) * 2 // 3)
    return f"{kept[:space] if space > 0 else kept} {GAP}"


def size_of(text: str) -> int:
    """Return the size in bytes, which follows tokens in any script more closely than length."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def code(text: str) -> str:
    """Return `text` as a Markdown code span."""
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def split_markdown(text: str) -> list[Sentence]:
    """Return the sentences of `text`. Of its code blocks, only the very short ones stay."""
    if text[:1].isalpha() and text.isprintable():
        return [Sentence(sentence) for sentence in split_line(_unmarked(text))]
    found: list[Sentence] = []
    heading = introduction = parent = columns = ""
    is_label = False
    for raw in _lines(text):
        line = raw.strip()
        if titled := _HEADING.fullmatch(line):
            heading, introduction = _as_lead(_unmarked(titled[1] or titled[2])), ""
            is_label, parent = not titled[1], ""
            heading = "" if classify.EMPTY_HEADING.fullmatch(heading.lower()) else heading
        elif line.startswith("|"):
            row = " | ".join(cell.strip() for cell in _unmarked(line).strip("|").split("|"))
            if not columns:
                columns = _as_lead(f"{introduction or heading} ({row})".lstrip())
            elif row.strip("-:| "):
                found.append(Sentence(clip(row, _SENTENCE_BYTES), columns, is_row=True))
            continue
        elif bullet := _BULLET.match(line):
            is_nested = raw.startswith((" ", "\t")) and parent
            lead = parent if is_nested else introduction or heading
            line = _unmarked(line[bullet.end() :])
            parent = parent if is_nested else _as_lead(line)
            found += [Sentence(sentence, lead) for sentence in split_line(line)]
        elif sentences := split_line(_unmarked(line)):
            # A bold line labels only the list under it, and an introduction only what comes next.
            heading = "" if parent and is_label else heading
            lead = heading if parent else introduction or heading
            found += [Sentence(sentence, lead) for sentence in sentences]
            introduces = sentences[-1].endswith((":", "\uff1a"))
            introduction, parent = _as_lead(sentences[-1]) if introduces else "", ""
        columns = ""
    return found


def split_line(line: str) -> list[str]:
    """Return the sentences of one line. One that cannot stand alone stays with its neighbour."""
    found: list[str] = []
    start = 0
    for end in [*(stop.end() for stop in _SENTENCE_END.finditer(line)), len(line)]:
        if end == start or (end < len(line) and line.count("`", start, end) % 2):
            continue
        sentence, start = line[start:end], end
        if found and _belong_together(found[-1], sentence):
            found[-1] += sentence
        else:
            found.append(sentence)
    return [piece for sentence in found for piece in _pieces(sentence.strip())]


def _belong_together(first: str, second: str) -> bool:
    if size_of(first) + size_of(second) > _SENTENCE_BYTES * 2 // 3:
        return False
    is_fragment = min(size_of(first), size_of(second)) < _FRAGMENT_BYTES
    return is_fragment or bool(classify.SEQUEL.match(second[:12].lower()))


def _pieces(sentence: str) -> Iterator[str]:
    """Split a sentence that runs on, after a clause if possible."""
    limit = _SENTENCE_BYTES if sentence.isascii() else _SENTENCE_BYTES * 3 // 4
    while len(sentence) > limit:
        # Only a cut after the gap mark that the rest begins with makes it shorter.
        end = sentence.rfind(", ", limit // 3, limit) + 1 or sentence.rfind(" ", 2, limit) + 1
        if not end:
            yield clip(sentence, _LEAD_BYTES)
            return
        yield f"{sentence[:end].strip()} {GAP}"
        sentence = f"{GAP} {sentence[end:].strip()}"
    if any(map(str.isalnum, sentence)):
        yield sentence


def _lines(text: str) -> list[str]:
    lines: list[str] = []
    for number, block in enumerate(_FENCE.split(text)):
        if number % 2 == 0:
            lines += filter(str.strip, _WRAP.sub(" ", block).splitlines())
        elif lines and lines[-1].rstrip("* ").endswith(":"):
            snippet = block.strip()
            is_short = 0 < len(snippet) <= _SNIPPET_CHARS and "\n" not in snippet
            lines[-1] += f" {code(snippet) if is_short else GAP}"
    return lines


def _unmarked(line: str) -> str:
    """Drop bold marks, and the targets of links to local files and numbered pages."""
    if "**" in line or "](" in line:
        line = _MARKUP.sub(lambda match: match[match.lastindex or 0], line)
    return " ".join(line.split())


def _as_lead(text: str) -> str:
    if (filler := classify.PLEASANTRY.match(classify.plain(text))) and filler.end() < len(text):
        text = text[filler.end() :]
    return clip(text, _LEAD_BYTES).rstrip(":\uff1a.") + ":"
