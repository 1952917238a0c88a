"""What a list of sessions shows of each: agent, title, times, counts and usage."""

import re

import msgspec
from msgspec import Struct, structs

from sessionmemd.formats import native
from sessionmemd.formats.agent import AgentFormat, Author, Title, Usage
from sessionmemd.formats.fields import Fields, as_fields, text_field
from sessionmemd.formats.message import Message
from sessionmemd.formats.reading import native_format, read_entry, record_in, time_of
from sessionmemd.formats.wrappers import split_wrappers
from sessionmemd.masking import WITHOUT_PRIVATE, scrub
from sessionmemd.masking.echoes import is_unlike_words
from sessionmemd.masking.filters import PRIVATE

_TITLE_CHARS = 100
# So much of a text is masked for a title. It is far more than any title shows.
_MASKED_CHARS = 8000
_URL = re.compile(r"https?://\S+")
# A setting such as `/model opus` says nothing of what the session is about.
_SHORT_COMMAND = re.compile(r"/[\w:-]+(?: \S+)?")
# The records of one response come close together.
_REMEMBERED_RESPONSES = 4


class Origin(Struct, frozen=True):
    """The agent that wrote a session, and the name of the session that it is a subagent of."""

    agent: str | None
    parent: str | None


def origin_of(header: Fields) -> Origin:
    return Origin(text_field(header, "agent") or None, text_field(header, "parent") or None)


class Wordings(Struct, frozen=True, array_like=True):
    """A title that was masked before it was cut, and the same unmasked. Both lack private text."""

    masked: str
    exact: str


class Overview(Struct):
    """Folds a session's entries in file order, over all branches. It can be stored as JSON.

    `agent` and `cwd` are told by the entries, for a session whose header does not know them.
    """

    agent: str | None = None
    cwd: str | None = None
    # Indexed by `Author`, so that clearing a name brings back the title below it.
    titles: dict[int, Wordings] = {}
    started: float | None = None
    updated: float | None = None
    message_count: int = 0
    total_tokens: int = 0
    cost_total: float | None = None
    recent: dict[str, Usage] = {}

    @property
    def title(self) -> str | None:
        return self.titles[max(self.titles)].masked if self.titles else None

    @property
    def exact_title(self) -> str | None:
        return self.titles[max(self.titles)].exact if self.titles else None

    @property
    def running_total(self) -> str | None:
        """The key of its first running total. A fork shares that with its source."""
        return next((key for key, each in self.recent.items() if each.cost_since is not None), None)

    @property
    def title_may_echo(self) -> bool:
        """Whether the title is worth holding against the secrets of the whole conversation."""
        has_secret = any(each.masked != each.exact for each in self.titles.values())
        return has_secret or any(map(is_unlike_words, (self.title or "").split()))

    def add(self, entry: Fields) -> Usage | None:
        """Take in a decoded entry, and return what it spent."""
        if entry.get("again") is True:
            return None  # It repeats an entry of another branch.
        agent_format, record = record_in(entry)
        time = time_of(entry, agent_format, record)
        if agent_format:
            self.agent = agent_format.agent
            self.cwd = self.cwd or text_field(record, "cwd") or None
        elif self.agent is None and native_format().wrote(record):
            self.agent = native_format().agent
        if entry.get("type") == "message" and _is_message(agent_format, record):
            self._count_message(entry, time)
        elif title := _title_in(entry, agent_format, record):
            self._set_title(title)
        usage = usage_in(entry, agent_format, record)
        if usage is None:
            return None
        self._spend(usage)
        return structs.replace(usage, time=time)

    def _count_message(self, entry: Fields, time: float | None) -> None:
        self.message_count += 1
        if time is not None:
            self.started = min(self.started or time, time)
            self.updated = max(self.updated or time, time)
        if Author.PROMPT in self.titles or (message := read_entry(entry)) is None:
            return
        if message.approved_plan or (message.role == "user" and not message.results):
            text = message.approved_plan.partition("\n")[0] or message.text
            if not _SHORT_COMMAND.fullmatch(text):
                self._set_title(Title(text, Author.PROMPT))
        elif Author.BRIEF not in self.titles and _is_brief(entry, message):
            self._set_title(Title(message.text, Author.BRIEF))

    def _set_title(self, title: Title) -> None:
        text = WITHOUT_PRIVATE.text(title.text[:_MASKED_CHARS])
        if exact := _worded(text, title.author):
            self.titles[int(title.author)] = Wordings(_worded(scrub(text), title.author), exact)
        else:
            self.titles.pop(title.author, None)

    def _spend(self, usage: Usage) -> None:
        replaced = self.recent.pop(usage.key, Usage(usage.key))
        self.total_tokens += usage.total - replaced.total
        if usage.cost is not None:
            self.cost_total = (self.cost_total or 0) + usage.cost - (replaced.cost or 0)
        self.recent[usage.key] = usage
        # A running total of cost has no tokens, and may be replaced much later.
        alike = [key for key, each in self.recent.items() if bool(each.total) == bool(usage.total)]
        if len(alike) > _REMEMBERED_RESPONSES:
            del self.recent[alike[0]]


def usage_in(entry: Fields, agent_format: AgentFormat | None, record: Fields) -> Usage | None:
    if "spent" in entry:
        try:
            return msgspec.convert(entry["spent"], Usage)
        except msgspec.ValidationError:
            return None
    return agent_format.usage(record) if agent_format else native.usage(entry)


def _is_message(agent_format: AgentFormat | None, record: Fields) -> bool:
    """`DaemonStore` stores bookkeeping as messages too."""
    return agent_format is None or agent_format.is_message(record)


def _is_brief(entry: Fields, message: Message) -> bool:
    """A subagent's first words that are not merely a harness's wrappers stand in for a prompt."""
    if not (entry.get("fromAgent") or as_fields(entry.get("message")).get("isSidechain")):
        return False
    return message.role == "injected" and bool(split_wrappers(message.text)[0])


def _title_in(entry: Fields, agent_format: AgentFormat | None, record: Fields) -> Title | None:
    if entry.get("type") == "session_info":
        return Title(text_field(entry, "name"), Author.USER)
    return agent_format.title(record) if agent_format else None


def _worded(text: str, author: Author) -> str:
    text = " ".join(text[: 20 * _TITLE_CHARS].split())
    if author >= Author.AGENT:
        return text
    says_something = _URL.sub("", text).replace(PRIVATE, "").strip()
    return _shortened(text.lstrip("# ")) if says_something else ""


def _shortened(text: str) -> str:
    if len(text) <= _TITLE_CHARS:
        return text
    start = text[: _TITLE_CHARS - 1]
    words = start.rpartition(" ")[0]
    return (words if len(words) > _TITLE_CHARS // 2 else start) + "…"
