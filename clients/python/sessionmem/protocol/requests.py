"""One type for each operation, naming its reply type. docs/protocol.md describes the fields.

Where null has a meaning of its own (`leaf`, `expect_leaf`), an omitted field is UNSET.
"""

from typing import Annotated, Generic, Literal, TypeAlias, TypeVar

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from sessionmem.protocol import replies
from sessionmem.protocol.limits import BRIEF_SECONDS, LEARN_SECONDS, MEMORIES_SECONDS, WAIT_SECONDS

ReplyT = TypeVar("ReplyT", bound=Struct, covariant=True)

LeafChoice: TypeAlias = str | UnsetType | None
Id: TypeAlias = Annotated[str, Meta(min_length=1, max_length=1024)]
Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**53)]
Limit: TypeAlias = Annotated[int, Meta(ge=1, le=2**53)]
Seconds: TypeAlias = Annotated[float, Meta(ge=0, le=WAIT_SECONDS)]
Project: TypeAlias = Annotated[str, Meta(min_length=1, max_length=4096)]
# Whose words a pinned text is.
Author: TypeAlias = Literal["user", "agent"]
# When a session's file was last written, or when its conversation last went on.
Clock: TypeAlias = Literal["modified", "updated"]
# What gets a row of `usage`.
Grouping: TypeAlias = Literal["time", "project", "model", "agent", "session"]


class Request(
    Struct, Generic[ReplyT], tag_field="op", forbid_unknown_fields=True, omit_defaults=True
):
    @property
    def op(self) -> str:
        return str(self.__struct_config__.tag)


class Append(Request[replies.Appended], tag="append"):
    session: str
    entries: list[Raw]
    expect_leaf: LeafChoice = UNSET


class ReadPath(Request[replies.PathUpdate], tag="read-path"):
    session: str
    leaf: LeafChoice = UNSET
    since: str | None = None


class ReadContext(Request[replies.ContextUpdate], tag="read-context"):
    session: str
    leaf: LeafChoice = UNSET
    since: str | None = None


class ReadMessages(Request[replies.MessagePage], tag="read-messages"):
    session: str
    leaf: LeafChoice = UNSET
    around: str | None = None
    limit: Limit | None = None
    cursor: str | None = None
    mask: bool = False


class Secrets(Request[replies.Secrets], tag="secrets"):
    session: str


class NotifySample(Request[replies.Sampled], tag="notify-sample"):
    session: str
    context_tokens: Count | None = None


class WaitForExtraction(Request[replies.Extraction], tag="wait-for-extraction"):
    session: str
    timeout: Seconds = 15


class Extract(Request[replies.Sampled], tag="extract"):
    session: str


class ReadNotes(Request[replies.Notes], tag="read-notes"):
    session: str
    leaf: LeafChoice = UNSET
    max_bytes: Limit | None = None


class Compact(Request[replies.Compaction], tag="compact"):
    session: str
    keep_tokens: Count | None = None
    dry_run: bool = False
    leaf: LeafChoice = UNSET
    id: Id | None = None
    expect_leaf: LeafChoice = UNSET
    max_tokens: Limit | None = None
    headroom: Annotated[float, Meta(ge=0, le=1)] = 0
    keep_unanswered: bool = False
    context_tokens: Count | None = None


class Create(Request[replies.Description], tag="create"):
    session: str
    id: Id | None = None
    cwd: Annotated[str, Meta(min_length=1)] | None = None
    metadata: Raw = Raw()
    project: Project | None = None


class Describe(Request[replies.Description], tag="describe"):
    session: str


class SetLeaf(Request[replies.Leaf], tag="set-leaf"):
    session: str
    leaf: str | None
    id: Id | None = None
    expect_leaf: LeafChoice = UNSET


class GetEntry(Request[replies.LabelledEntry], tag="get-entry"):
    session: str
    id: str


class ListEntries(Request[replies.EntryPage], tag="list-entries"):
    session: str
    after: Count | None = None
    limit: Limit | None = None
    type: str | None = None
    wait: Seconds | None = None
    cursor: str | None = None


class List(Request[replies.SessionPage], tag="list"):
    prefix: str | None = None
    cwd: str | None = None
    limit: Limit | None = None
    cursor: str | None = None
    project: Project | None = None
    agent: str | None = None
    from_time: float | None = None
    to_time: float | None = None
    order: Clock = "modified"
    mask: bool = False


class Usage(Request[replies.UsageReport], tag="usage"):
    by: Grouping = "time"
    project: Project | None = None
    agent: str | None = None
    from_time: float | None = None
    to_time: float | None = None


class Projects(Request[replies.Projects], tag="projects"):
    all: bool = False


class MergeProjects(Request[replies.Merged], tag="merge-projects"):
    project: Project
    into: Project | None = None
    undo: bool = False


class DeleteProject(Request[replies.ProjectContents], tag="delete-project"):
    project: Project
    purge: bool = False
    dry_run: bool = False
    undo: bool = False


class Exclusions(Request[replies.Exclusions], tag="exclusions"):
    project: Project | None = None


class Fork(Request[replies.Description], tag="fork"):
    session: str
    to: str
    leaf: LeafChoice = UNSET
    id: Id | None = None


class Delete(Request[replies.Done], tag="delete"):
    session: str
    purge: bool = False
    id: Id | None = None


class Lock(Request[replies.Done], tag="lock"):
    session: str
    timeout: Seconds = 30
    ttl: Annotated[float, Meta(gt=0, le=WAIT_SECONDS)] = 600


class Unlock(Request[replies.Done], tag="unlock"):
    session: str


class Import(Request[replies.Imported], tag="import"):
    file: str
    session: str | None = None
    automatic: bool = False
    agent: str | None = None
    conversation: str | None = None


class Check(Request[replies.Checked], tag="check"):
    session: str


class Repair(Request[replies.Checked], tag="repair"):
    session: str


class Search(Request[replies.Hits], tag="search"):
    query: str
    session: str | None = None
    all_branches: bool = False
    limit: Limit | None = None
    project: str | None = None
    agent: str | None = None
    from_time: float | None = None
    to_time: float | None = None
    role: replies.Role | None = None
    mask: bool = False


class Blame(Request[replies.Blamed], tag="blame"):
    target: Annotated[str, Meta(min_length=1, max_length=4096)]
    cwd: str = "/"
    project: str | None = None
    limit: Limit = 20
    mask: bool = False


class Brief(Request[replies.Brief], tag="brief"):
    project: Project
    max_tokens: Limit = 2000
    exclude: str | None = None
    max_bytes: Limit | None = None
    timeout: Seconds = BRIEF_SECONDS
    standing: bool = False
    reader: str | None = None


class Changes(Request[replies.Brief], tag="changes"):
    project: Project
    since: str | None = None
    reader: str | None = None
    max_bytes: Limit = 10_000
    timeout: Seconds = BRIEF_SECONDS


class Memories(Request[replies.Memories], tag="memories"):
    project: Project | None = None
    all: bool = False
    timeout: Seconds = MEMORIES_SECONDS


class Learn(Request[replies.Learned], tag="learn"):
    project: Project | None = None
    timeout: Seconds = LEARN_SECONDS
    dry_run: bool = False


class Remember(Request[replies.Remembered], tag="remember"):
    text: str
    project: Project | None = None
    id: Annotated[str, Meta(pattern=r"^[\w.:/@-]{1,64}\Z")] | None = None
    by: Author = "user"
    replaces: str | None = None
    everywhere: bool = False
    kind: replies.MemoryKind | None = None


class Forget(Request[replies.Done], tag="forget"):
    id: str
    project: Project | None = None
    session: str | None = None
    undo: bool = False
    by: Author = "user"


class Redact(Request[replies.Redacted], tag="redact"):
    text: str
    dry_run: bool = False


class Prune(Request[replies.Pruned], tag="prune"):
    older_than: Annotated[float, Meta(ge=0)]
    dry_run: bool = False
    by: Clock = "modified"


class Status(Request[replies.Status], tag="status"):
    pass
