"""The client: what concerns the whole daemon, and the handles of its sessions."""

import os
from typing import Any, Self

from sessionmem._async_session import AsyncSession
from sessionmem._async_transport import AsyncTransport
from sessionmem._endpoint import Endpoint
from sessionmem._hits import HitList
from sessionmem._naming import Project, project_field
from sessionmem.places import absolute_path
from sessionmem.protocol import codec, jsontext, replies, requests
from sessionmem.protocol.limits import BRIEF_SECONDS, LEARN_SECONDS, MEMORIES_SECONDS


class AsyncClient:
    """A way to the daemon. It connects when first used.

    Threads may share a `Client`, and tasks an `AsyncClient`. A forked child may use its parent's.

    `timeout` is how long the daemon may take to answer, on top of any wait that was asked for.
    For `retry_seconds`, a request is sent again if the daemon is away or busy.
    """

    def __init__(
        self,
        socket_path: str | os.PathLike[str] | None = None,
        *,
        timeout: float | None = 120,
        retry_seconds: float = 15,
    ) -> None:
        self._transport = AsyncTransport(Endpoint(socket_path, timeout, retry_seconds))

    def session(self, name: str) -> AsyncSession:
        """Return a handle, whether or not the session exists yet."""
        return AsyncSession(self._transport, name)

    async def list_sessions(
        self,
        *,
        prefix: str | None = None,
        cwd: str | None = None,
        limit: int | None = None,
        cursor: str | None = None,
        project: Project | None = None,
        agent: str | None = None,
        from_time: float | None = None,
        to_time: float | None = None,
        order: requests.Clock = "modified",
        mask: bool = False,
    ) -> replies.SessionPage:
        """Return a page of sessions, newest first. Pass its `next` as `cursor` for more."""
        request = requests.List(
            prefix=prefix,
            cwd=cwd,
            limit=limit,
            cursor=cursor,
            project=project_field(project),
            agent=agent,
            from_time=from_time,
            to_time=to_time,
            order=order,
            mask=mask,
        )
        return await self._transport.request(request)

    async def usage(
        self,
        by: requests.Grouping = "time",
        *,
        project: Project | None = None,
        agent: str | None = None,
        from_time: float | None = None,
        to_time: float | None = None,
    ) -> list[replies.UsageRow]:
        """Add up the tokens and cost that agents recorded. "time" gives quarter hours."""
        request = requests.Usage(by, project_field(project), agent, from_time, to_time)
        reply = await self._transport.request(request)
        return reply.rows

    async def import_file(
        self,
        file: str | os.PathLike[str],
        session: str | None = None,
        *,
        automatic: bool = False,
        agent: str | None = None,
        conversation: str | None = None,
    ) -> replies.Imported:
        """Import an agent's session file, or one `conversation` of its database, or what is new.

        Set `automatic` if no person chose the file: what was removed is then not brought back.
        With `agent`, the file must be that agent's.
        """
        request = requests.Import(str(absolute_path(file)), session, automatic, agent, conversation)
        return await self._transport.request(request)

    async def search(
        self,
        query: str,
        *,
        all_branches: bool = False,
        limit: int | None = None,
        project: Project | None = None,
        agent: str | None = None,
        from_time: float | None = None,
        to_time: float | None = None,
        role: replies.Role | None = None,
        mask: bool = False,
    ) -> HitList:
        """Find plain text in all sessions. `mask` hides secrets, for hits that go to a model."""
        request = requests.Search(
            query,
            all_branches=all_branches,
            limit=limit,
            project=project_field(project),
            agent=agent,
            from_time=from_time,
            to_time=to_time,
            role=role,
            mask=mask,
        )
        return HitList.from_reply(await self._transport.request(request))

    async def blame(
        self,
        target: str | os.PathLike[str],
        *,
        cwd: str | os.PathLike[str] = ".",
        project: Project | None = None,
        limit: int = 20,
        mask: bool = False,
    ) -> replies.Blamed:
        """Return the sessions that changed a file or made a commit, as it is named in `cwd`."""
        request = requests.Blame(
            os.fspath(target), str(absolute_path(cwd)), project_field(project), limit, mask
        )
        return await self._transport.request(request)

    async def brief(
        self,
        project: Project,
        *,
        max_tokens: int = 2000,
        max_bytes: int | None = None,
        exclude: str | None = None,
        timeout: float = BRIEF_SECONDS,
        standing: bool = False,
        reader: str | None = None,
    ) -> replies.Brief:
        """Return what a new conversation in the project should know, without the session `exclude`.

        If sessions are still being read after `timeout` seconds, it stops short and says so.
        `standing` asks for the pins and rules alone. With `reader`, the session that is told, the
        reply has a `cursor` for `changes`.
        """
        request = requests.Brief(
            project_field(project), max_tokens, exclude, max_bytes, timeout, standing, reader
        )
        return await self._transport.request(request)

    async def changes(
        self,
        project: Project,
        since: str | None,
        *,
        reader: str | None = None,
        max_bytes: int = 10_000,
        timeout: float = BRIEF_SECONDS,
    ) -> replies.Brief:
        """Return what has changed in the list since the cursor `since`, and the next cursor."""
        request = requests.Changes(project_field(project), since, reader, max_bytes, timeout)
        return await self._transport.request(request)

    async def memories(
        self,
        project: Project | None = None,
        *,
        all: bool = False,
        timeout: float = MEMORIES_SECONDS,
    ) -> replies.Memories:
        """Return the project's list, or with no project what holds everywhere.

        With `all` it has the replaced and the forgotten lines too.
        """
        request = requests.Memories(project_field(project), all, timeout)
        return await self._transport.request(request)

    async def learn(
        self, project: Project | None, *, timeout: float = LEARN_SECONDS, dry_run: bool = False
    ) -> replies.Learned:
        """Have the model read what is new in the project. After `timeout` it goes on unwatched.

        A dry run returns the texts that would be sent: with no project, for all that are in use.
        """
        return await self._transport.request(
            requests.Learn(project_field(project), timeout, dry_run)
        )

    async def remember(
        self,
        project: Project | None,
        text: str,
        *,
        id: str | None = None,
        by: requests.Author = "user",
        replaces: str | None = None,
        everywhere: bool = False,
        kind: replies.MemoryKind | None = None,
    ) -> str:
        """Pin a text to the project's list, and return its id. A model's words are by "agent".

        `replaces` is the id of a line that it corrects. With `everywhere`, give no project.
        """
        request = requests.Remember(
            text, project_field(project), id, by, replaces, everywhere, kind
        )
        reply = await self._transport.request(request)
        return reply.id

    async def forget(
        self,
        project: Project | None,
        pin_id: str,
        *,
        undo: bool = False,
        by: requests.Author = "user",
    ) -> None:
        """Take any one line off the project's list, or bring it back.

        To forget an entry, ask its session.
        """
        request = requests.Forget(pin_id, project_field(project), undo=undo, by=by)
        await self._transport.request(request)

    async def projects(self, *, all: bool = False) -> list[replies.Project]:
        """List those with sessions or memories, the last used first; with `all`, every one."""
        return (await self._transport.request(requests.Projects(all))).projects

    async def merge_projects(
        self, project: Project, into: Project | None = None, *, undo: bool = False
    ) -> replies.Merged:
        """Make `project` part of `into`, or with `undo` a project of its own again."""
        request = requests.MergeProjects(project_field(project), project_field(into), undo)
        return await self._transport.request(request)

    async def delete_project(
        self, project: Project, *, purge: bool = False, dry_run: bool = False, undo: bool = False
    ) -> replies.ProjectContents:
        """Move its sessions and memories to the trash, or with `undo` bring them back."""
        request = requests.DeleteProject(project_field(project), purge, dry_run, undo)
        return await self._transport.request(request)

    async def redact(self, text: str, *, dry_run: bool = False) -> replies.Redacted:
        """Take a text out of the whole store, and keep it out. The reply says what held it."""
        return await self._transport.request(requests.Redact(text, dry_run))

    async def prune(
        self, older_than: float, *, dry_run: bool = False, by: requests.Clock = "modified"
    ) -> replies.Pruned:
        """Remove for good the trash, and idle sessions last written over so many seconds ago.

        With `by="updated"`, a session's age is that of its last message, not of its file.
        """
        return await self._transport.request(requests.Prune(older_than, dry_run, by))

    async def status(self) -> replies.Status:
        return await self._transport.request(requests.Status())

    async def call(self, op: str, /, **fields: Any) -> replies.JsonObject:
        """Send any operation, and return its reply. It is never resent, nor under a lease."""
        reply = await self.call_raw(jsontext.encode({"op": op, **fields}))
        codec.raise_for_error(reply)
        decoded: replies.JsonObject = jsontext.decode(reply)
        return decoded

    async def call_raw(self, request: bytes) -> bytes:
        """As `call`, from JSON text to JSON text. A refusal is returned, not raised."""
        return await self._transport.send_once(request)

    async def close(self) -> None:
        """Close the idle connections. A later call opens a new one."""
        self._transport.endpoint.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
