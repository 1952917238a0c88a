"""A Document as Markdown, as GitHub and CommonMark read it.

What was said stands in block quotes, so that none of it can pass for our headings, and a fence left
open ends with its message. The only HTML is our own: anchors, and `<details>` around tool calls.
"""

import html
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from sessionmemd.cli.export.document import (
    Divider,
    Document,
    FileSteps,
    Link,
    NoteLine,
    NoteSection,
    NoteSpan,
    Panel,
    Speech,
    Step,
    Work,
)
from sessionmemd.cli.export.prose import is_prose, parser_for_models, parser_for_people

# An underscore inside a word is no markup. A final `!` would make an image of a link after it.
_INLINE_MARKUP = re.compile(r"[\\`*\[\]<|~$]|!\Z|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARKUP = re.compile(r"^[ \t]*(?:\d{1,9}(?=[.)](?:\s|$))|(?=[#>=+-]))", re.MULTILINE)
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)
_BACKTICKS = re.compile(r"`+")
# In a model's text: what to pass over (an escape, code, a web link), or else what would be markup.
_LIVE_MARKUP = re.compile(
    r"\\.|(?<!`)(`++).{1,999}?(?<!`)\1(?!`)|<https?://[^\s<>]+>"
    r"|(?P<live><(?=[A-Za-z/!?])|(?<=!)\[|\[(?=[^\[\]]{1,999}\]:))"
)
_LANGUAGE = re.compile(r"[\w+#-]{1,30}")


def render_markdown(document: Document) -> str:
    return "\n\n".join(_Writer().paragraphs(document)) + "\n"


class _Writer:
    def __init__(self) -> None:
        self._for_people = parser_for_people()
        self._for_models = parser_for_models()
        self._as_a_viewer = MarkdownIt("commonmark").enable("table")

    def paragraphs(self, document: Document) -> Iterator[str]:
        yield f"# {_heading(document.title)}"
        yield "\n".join(f"- **{name}:** {_escaped(fact)}" for name, fact in document.facts)
        for section in document.notes:
            yield from _section(section)
        for heading, files in document.files.items():
            yield from _folded(_counted(heading, len(files)), ["\n".join(map(_file, files))])
        if turns := document.turns:
            listed = "\n".join(f"1. {_link(turn)}" for turn in turns)
            yield from _folded(_counted("Turns", len(turns)), [listed])
        yield "## Conversation"
        for block in document.blocks:
            if isinstance(block, Speech):
                yield from self._speech(block)
            elif isinstance(block, Work):
                yield from self._work(block)
            else:
                yield from self._mark(block)
        yield from ("---", f"Exported by sessionmemd. {document.masking_remark}")

    def _speech(self, speech: Speech) -> Iterator[str]:
        link = _target(speech.anchor) + _link(Link(speech.time or "#", speech.anchor))
        link = link if speech.anchor else ""
        yield f"### {_heading(speech.speaker)} {link}".rstrip() if speech.speaker else link
        read = self._by_person if speech.kind == "user" else self._by_model
        yield _quoted(read(speech.text))

    def _work(self, work: Work) -> Iterator[str]:
        steps = [paragraph for step in work.steps for paragraph in self._step(step)]
        files = f" · {html.escape(work.files, quote=False)}" if work.files else ""
        yield from _folded(_summary(work) + files, steps) if work.is_long else steps

    def _step(self, step: Step) -> Iterator[str]:
        body = [paragraph for panel in step.panels for paragraph in self._panel(panel)]
        link = f' <a href="#{step.anchor}">{step.time or "#"}</a>' if step.anchor else ""
        # A browser unfolds the steps around an anchor, so this one stands inside its own.
        yield from _folded(_summary(step) + link, [*filter(None, [_target(step.anchor)]), *body])

    def _panel(self, panel: Panel) -> Iterator[str]:
        if lead := _target(panel.anchor) + (panel.caption and _code(panel.caption)):
            yield lead
        if panel.kind == "prose":
            yield _quoted(self._by_model(panel.text))
        elif panel.text:
            yield _fenced(panel.text, "diff" if panel.kind == "diff" else panel.language)

    def _mark(self, mark: Divider) -> Iterator[str]:
        yield from ("---", f"{_target(mark.anchor)}**{mark.label}**")
        if mark.kind == "error":
            yield _fenced(mark.text)
        elif mark.text:
            yield from _folded("The summary", [_quoted(self._by_model(mark.text))])

    def _by_person(self, text: str) -> str:
        if not is_prose(text):
            return _fenced(text)
        paragraphs = []
        for block in self._for_people.parse(text):
            if block.type == "fence":
                paragraphs.append(_fenced(block.content.removesuffix("\n"), block.info.strip()))
            elif block.children:
                spans = (
                    _code(span.content) if span.type == "code_inline" else _escaped(span.content)
                    for span in block.children
                )
                paragraphs.append(_as_lines("".join(spans)))
        return "\n\n".join(paragraphs)

    def _by_model(self, text: str) -> str:
        """Escape HTML and images outside of code. If a viewer would still see any, fence it all."""
        if not is_prose(text):
            return _fenced(text)
        code = {
            number
            for block in self._for_models.parse(text)
            if block.type in ("fence", "code_block") and block.map
            for number in range(*block.map)
        }
        escaped = "\n".join(
            line if number in code else _LIVE_MARKUP.sub(_defused, line)
            for number, line in enumerate(text.split("\n"))
        )
        found: dict[str, object] = {}
        blocks = self._as_a_viewer.parse(_quoted(escaped), found)
        kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
        is_live = found.get("references") or kinds & {"html_block", "html_inline", "image"}
        return _fenced(text, "markdown") if is_live else escaped


def _defused(match: re.Match[str]) -> str:
    return f"\\{match[0]}" if match["live"] else match[0]


def _escaped(text: str) -> str:
    return _INLINE_MARKUP.sub(r"\\\g<0>", text)


def _heading(text: str) -> str:
    return _escaped(" ".join(text.split())).replace("#", r"\#")


def _as_lines(text: str) -> str:
    """Keep the breaks and indents of a paragraph, and let none of its lines open a block."""
    text = _BLOCK_MARKUP.sub(r"\g<0>\\", text)
    text = _INDENT.sub(lambda indent: "&nbsp;" * len(indent[0].expandtabs(4)), text)
    return text.replace("\n", "  \n")


def _section(section: NoteSection) -> Iterator[str]:
    more = ["\n".join(map(_note, section.more))]
    if not section.lines:
        yield from _folded(_counted(section.heading, len(section.more)), more)
        return
    yield from (f"## {_heading(section.heading)}", "\n".join(map(_note, section.lines)))
    if section.more:
        yield from _folded(f"{len(section.more):,} more", more)


def _note(line: NoteLine) -> str:
    passages = []
    for passage in line:
        words = " ".join([*map(_link, passage.citations), _spans(passage.lead)])
        if passage.rest:
            words += f"…\n  <details><summary>more</summary>\n\n  …{_spans(passage.rest)}"
            words += "\n\n  </details>"
        passages.append(words)
    return "- " + "\n\n  ".join(passages)


def _spans(spans: list[NoteSpan]) -> str:
    parts = []
    for span in spans:
        text = _code(span.text) if span.is_code else _escaped(span.text)
        parts.append(f"[{text}](<{span.address}>)" if span.address else text)
    return _as_lines("".join(parts).strip())


def _file(file: FileSteps) -> str:
    links = (
        _link(Link(step.time or "#", step.anchor)) + (f" ({step.fault})" if step.fault else "")
        for step in file.steps
    )
    return f"- {_code(file.path)}: {', '.join(links)}"


def _link(link: Link) -> str:
    return f"[{_escaped(link.text)}](#{link.anchor})"


def _code(text: str) -> str:
    """One line of code. Three backticks are kept from the start of a line by the closing ones."""
    ticks = "`" * (_longest_backticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}".replace("\n", " ")


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max(_longest_backticks(text) + 1, 3)
    return f"{fence}{language if _LANGUAGE.fullmatch(language) else ''}\n{text}\n{fence}"


def _longest_backticks(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))


def _summary(item: Step | Work) -> str:
    gist = f" <code>{html.escape(item.gist, quote=False)}</code>" if item.gist else ""
    fault = f" <b>({item.fault})</b>" if item.fault else ""
    return f"<b>{html.escape(item.label, quote=False)}</b>{gist}{fault}"


def _counted(heading: str, count: int) -> str:
    return f"<b>{html.escape(heading, quote=False)}</b> ({count:,})"


def _folded(summary: str, paragraphs: list[str]) -> list[str]:
    return [f"<details>\n<summary>{summary}</summary>", *paragraphs, "</details>"]


def _target(anchor: str) -> str:
    return f'<a id="{anchor}"></a>' if anchor else ""
