"""A Document as one web page, which has no script and loads nothing.

The template escapes every text. Its Content-Security-Policy allows only its own style sheet, so
that a slip in escaping would still run nothing and fetch nothing.
"""

import base64
import hashlib
import posixpath
from collections.abc import Sequence
from importlib import resources

import jinja2
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from sessionmemd.cli.export.document import Document
from sessionmemd.cli.export.highlighting import Highlighter
from sessionmemd.cli.export.prose import WEB_ADDRESS, is_prose, parser_for_models, parser_for_people

# The page's own headings take the levels above.
_TOP_HEADING = 3


def render_page(document: Document) -> str:
    files = resources.files(__package__)
    style = (files / "page.css").read_text(encoding="utf-8")
    highlighter = Highlighter()
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "dirname": posixpath.dirname,
        "code": highlighter.code,
        "diff": highlighter.diff,
        "by_model": _Prose(parser_for_models(), highlighter).render,
        "by_person": _Prose(parser_for_people(), highlighter).render,
    }
    return environment.from_string((files / "page.html").read_text(encoding="utf-8")).render(
        document=document,
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )


class _Prose:
    def __init__(self, parser: MarkdownIt, highlighter: Highlighter) -> None:
        self._parser = parser
        parser.options["highlight"] = lambda code, language, _: str(
            highlighter.code(code, language)
        )

    def render(self, text: str) -> Markup:
        if not is_prose(text):
            return Markup("<pre>{}</pre>").format(text)
        tokens = self._parser.parse(text)
        for block in tokens:
            _fit_block(block)
            if block.children:
                block.children = _fit_links(block.children)
        return Markup(self._parser.renderer.render(tokens, self._parser.options, {}))


def _fit_block(block: Token) -> None:
    if block.type in ("heading_open", "heading_close"):
        block.tag = f"h{min(int(block.tag[1]) + _TOP_HEADING - 1, 6)}"
    # The policy allows no `style` attribute, which is how a table's columns are aligned.
    if alignment := block.attrs.pop("style", None):
        block.attrs["class"] = str(alignment).removeprefix("text-align:")
    if block.type in ("paragraph_open", "heading_open", "list_item_open"):
        block.attrs["dir"] = "auto"


def _fit_links(tokens: Sequence[Token]) -> list[Token]:
    """An image becomes its description and address, and a link shows where it leads."""
    fitted, tag = [], ""
    for token in tokens:
        if token.type == "image":
            label = escape(f"[image: {token.content or 'untitled'}, {token.attrs['src']}]")
            token = Token("html_inline", "", 0, content=f'<span class="absent">{label}</span>')
        elif token.type == "link_open":
            address = str(token.attrs["href"])
            token.attrs = {"title": address}
            if WEB_ADDRESS.match(address):
                token.attrs |= {"href": address, "rel": "noreferrer"}
            token.tag = tag = "a" if "href" in token.attrs else "abbr"
        elif token.type == "link_close":
            token.tag = tag
        fitted.append(token)
    return fitted
