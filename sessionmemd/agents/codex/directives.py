"""Lines such as `::git-stage{cwd="/app"}`, which the model writes for the Codex app to act on.

Most only repeat what a tool call did, and are dropped. What one tells the reader becomes prose.
"""

import re

_DIRECTIVE = re.compile(r"::[a-z][a-z-]*\{(.*)\}\s*")
_ATTRIBUTE = re.compile(r'(?<!\w)(\w++)=(?:"((?:[^"\\]|\\.)*+)"|([^\s"]++))')
_ESCAPE = re.compile(r'\\(["\\])')


def without_directives(text: str) -> str:
    """One inside a code fence is an example, and stays."""
    if not text.startswith("::") and "\n::" not in text:
        return text
    lines, is_fenced = [], False
    for line in text.split("\n"):
        is_fenced ^= line.lstrip().startswith(("```", "~~~"))
        if is_fenced or not (directive := _DIRECTIVE.fullmatch(line)):
            lines.append(line)
        elif prose := _as_prose(directive[1]):
            lines.append(f"- {prose}")
    return "\n".join(lines).rstrip()


def _as_prose(attributes: str) -> str:
    """A review's comment has a title, a place and a body, and a pull request its address."""
    values = {
        name: _ESCAPE.sub(r"\1", quoted or bare)
        for name, quoted, bare in _ATTRIBUTE.findall(attributes)
    }
    place = ":".join(values[name] for name in ("file", "start") if name in values)
    subject = " ".join(filter(None, (values.get("title"), place and f"(`{place}`)")))
    address = values.get("url") and f"<{values['url']}>"
    return ": ".join(filter(None, (subject, values.get("body"), values.get("summary"), address)))
