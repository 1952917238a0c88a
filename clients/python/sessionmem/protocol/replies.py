"""What each operation answers. docs/protocol.md describes the fields."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct

JsonObject: TypeAlias = dict[str, Any]
Decision: TypeAlias = Literal["started", "queued", "skipped"]
Outcome: TypeAlias = Literal["idle", "done", "failed", "stale", "timeout"]
ImportOutcome: TypeAlias = Literal["new", "grown", "unchanged", "skipped"]
Role: TypeAlias = Literal["user", "injected", "assistant", "tool", "system", "summary"]
MemoryKind: TypeAlias = Literal["rule", "decision", "fact", "howto", "trap", "open"]
MemoryAuthor: TypeAlias = Literal["user", "agent", "quote", "model"]
MemoryState: TypeAlias = Literal["current", "replaced", "forgotten"]


class Done(Struct, frozen=True):
    pass


class Appended(Struct, frozen=True):
    ids: list[str]
    leaf: str | None


class PathUpdate(Struct, frozen=True):
    entries: list[JsonObject]
    leaf: str | None
    cursor: str
    delta: bool


class Context(Struct, frozen=True):
    """What a model is sent. `ids[n]` names the entry that gave `messages[n]`."""

    messages: list[JsonObject]
    ids: list[str]
    leaf: str | None
    model: JsonObject | None
    thinking_level: str | None


class ContextUpdate(Context, frozen=True):
    cursor: str
    delta: bool


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: Any


class Result(Struct, frozen=True):
    call_id: str
    text: str
    is_error: bool


class Message(Struct, frozen=True):
    """A message in no dialect. `role` is `user` only for a person's own words."""

    id: str
    role: Role
    time: float | None
    text: str
    calls: list[Call]
    results: list[Result]
    images: int = 0


class MessagePage(Struct, frozen=True, omit_defaults=True):
    """`forgotten` has the ids of the session's entries that no page shows."""

    messages: list[Message]
    next: str | None
    forgotten: list[str] = []


class Secrets(Struct, frozen=True):
    """The values that masking hides wherever they stand in one session."""

    secrets: list[str]


class Sampled(Struct, frozen=True):
    decision: Decision
    reason: str
    context_tokens: int


class Extraction(Struct, frozen=True):
    outcome: Outcome
    through: str | None
    last_error: str | None


class Notes(Struct, frozen=True):
    notes: str
    through: str | None
    file: str


class Compaction(Struct, frozen=True, omit_defaults=True):
    summary: str | None
    first_kept: str | None
    tokens_before: int
    tokens_after: int
    id: str | None
    carried: list[JsonObject] = []


class Stats(Struct):
    message_count: int = 0
    cached_tokens: int = 0
    uncached_tokens: int = 0
    total_tokens: int = 0
    cost_total: float = 0.0


class Damage(Struct, frozen=True):
    """One fault in a transcript. If mending it takes a `guess`, only `repair` does that."""

    kind: str
    line: int
    message: str
    guess: bool = False


class Description(Struct, frozen=True):
    header: JsonObject | None
    file: str
    name: str | None
    leaf: str | None
    entry_count: int
    stats: Stats
    damage: list[Damage]
    excluded: bool = False


class Leaf(Struct, frozen=True):
    leaf: str | None


class LabelledEntry(Struct, frozen=True):
    entry: JsonObject
    label: str | None


class EntryPage(Struct, frozen=True):
    entries: list[JsonObject]
    next: int
    cursor: str | None = None
    restarted: bool = False


class Listed(Struct, frozen=True):
    session: str
    modified: float
    bytes: int
    title: str | None = None
    agent: str | None = None
    project: str | None = None
    parent: str | None = None
    started: float | None = None
    updated: float | None = None
    message_count: int = 0
    total_tokens: int = 0
    cost_total: float | None = None


class SessionPage(Struct, frozen=True):
    sessions: list[Listed]
    next: str | None


class Project(Struct, frozen=True):
    """`sessions` leaves out subagents'. `merged` names the projects that were merged into it."""

    project: str
    folders: list[str]
    remotes: list[str]
    sessions: int
    updated: float | None
    merged: list[str]
    excluded: bool


class Projects(Struct, frozen=True):
    projects: list[Project]


class Merged(Struct, frozen=True):
    project: str
    changed: bool


class ProjectContents(Struct, frozen=True):
    """`sessions`, `subagents` and `memories` leave out those that are in the trash."""

    project: str
    folders: list[str]
    sessions: list[str]
    subagents: list[str]
    memories: int
    trashed_sessions: int
    trashed_memories: int


class Exclusions(Struct, frozen=True):
    problems: list[str]


class UsageRow(Struct):
    """`cost_total` is None if none was recorded, and leaves out the `unpriced_tokens`.

    `cost_estimate` is what the `estimated_tokens` among those would cost at API prices.
    """

    key: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    total_tokens: int = 0
    cost_total: float | None = None
    unpriced_tokens: int = 0
    cost_estimate: float | None = None
    estimated_tokens: int = 0


class UsageReport(Struct, frozen=True):
    rows: list[UsageRow]


class Imported(Struct, frozen=True):
    """`unknown` counts records of unknown types. Only an automatic import has an `outcome`."""

    session: str
    entry_count: int
    damage: list[Damage]
    agent: str | None = None
    outcome: ImportOutcome | None = None
    unknown: int = 0
    reason: str | None = None


class Checked(Struct, frozen=True):
    damage: list[Damage]


class Answer(Struct, frozen=True):
    """The reply that settled a hit, in the same session. If the hit is that reply, more of it."""

    id: str
    snippet: str


class Hit(Struct, frozen=True):
    """`role` and `time` are the entry's. `title`, `project` and `agent` are its session's."""

    session: str
    id: str
    snippet: str
    role: Role | None = None
    time: float | None = None
    title: str | None = None
    project: str | None = None
    agent: str | None = None
    answer: Answer | None = None


class FoundMemory(Struct, frozen=True):
    """A pin, or a line that a model wrote. `project` is None if it holds everywhere."""

    id: str
    text: str
    kind: MemoryKind
    by: MemoryAuthor
    time: float
    project: str | None = None


class Hits(Struct, frozen=True):
    """`complete` is false if some sessions were still being indexed.

    `corrections` has each word that occurs nowhere, with what was searched for in its place.
    """

    hits: list[Hit]
    complete: bool = True
    corrections: dict[str, str] = {}
    memories: list[FoundMemory] = []


class Change(Struct, frozen=True):
    """`id` and `time` are those of the last of the session's `count` changes."""

    session: str
    id: str
    time: float | None
    request: str | None
    count: int = 1
    title: str | None = None
    project: str | None = None
    agent: str | None = None


class Blamed(Struct, frozen=True):
    """`file` or `commit` is what the target was taken for."""

    changes: list[Change]
    complete: bool = True
    file: str | None = None
    commit: str | None = None


class Source(Struct, frozen=True):
    """An entry that a memory rests on. `quote` is the evidence in it for a model's wording."""

    session: str
    id: str
    quote: str | None = None


class Memory(Struct, frozen=True):
    """One line of a project's list. `time` is when it was last said, or pinned."""

    id: str
    text: str
    kind: MemoryKind
    by: MemoryAuthor
    time: float
    sources: list[Source] = []
    state: MemoryState = "current"
    replaced_by: str | None = None
    everywhere: bool = False


class Memories(Struct, frozen=True):
    memories: list[Memory]
    complete: bool = True


class Learned(Struct, frozen=True):
    """What a model did since the last such reply. `error` says why it stopped short.

    A dry run gives the texts in `requests`, and their size in `tokens`.
    """

    added: int = 0
    replaced: int = 0
    rejected: int = 0
    tokens: int = 0
    complete: bool = False
    sessions_left: int = 0
    error: str | None = None
    requests: list[str] = []


class Brief(Struct, frozen=True):
    """`sessions` are those that it cites as S1, S2 and so on, and `memories` the ids that it shows.

    It may have had to stop short. `cursor` and `marker` are for one who follows the list's changes.
    """

    brief: str
    sessions: list[str]
    complete: bool = True
    memories: list[str] = []
    cursor: str | None = None
    marker: str | None = None


class Remembered(Struct, frozen=True):
    id: str


class Redacted(Struct, frozen=True):
    """How many sessions, entries and other files held the text. `names` are those sessions'."""

    sessions: int
    entries: int
    files: int
    names: list[str]


class Pruned(Struct, frozen=True):
    sessions: list[str]
    in_use: list[str]
    trashed: list[str]
    bytes: int


class CacheFigures(Struct, frozen=True):
    sessions: int
    bytes: int
    max_bytes: int
    hits: int
    misses: int
    evictions: int
    steady_bytes: int = 0


class ExtractionFigures(Struct):
    running: int = 0
    queued: int = 0
    done: int = 0
    failed: int = 0
    stale: int = 0


class ModelFigures(Struct, frozen=True):
    name: str
    tokens_today: int
    daily_tokens: int
    backoff_seconds: float
    provider: str = ""
    tasks: list[str] = []
    last_error: str | None = None


class RequestFigures(Struct, frozen=True):
    """One operation's figures. `errors` counts by code, and the percentiles are in seconds."""

    count: int
    errors: dict[str, int]
    p50: float
    p90: float
    p99: float


class DiskFigures(Struct, frozen=True):
    session_bytes: int
    trash_bytes: int
    search_bytes: int
    free_bytes: int


class SetAside(Struct, frozen=True):
    """Work on a session's text that passed its bound on time or memory, and is not tried again."""

    session: str
    task: str
    reason: str


class Status(Struct, frozen=True):
    version: str
    ops: list[str]
    tokenizer: str
    pid: int
    data_dir: str
    uptime: float
    connections: int
    tasks: int
    cache: CacheFigures
    extraction: ExtractionFigures
    model: ModelFigures | None
    requests: dict[str, RequestFigures]
    disk: DiskFigures
    set_aside: list[SetAside] = []
    # The daemon's interpreter, with which a client can run `python -m sessionmemd`.
    python: str = ""
    nameless: list[str] = []
