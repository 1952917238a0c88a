"""Which place a folder is in.

What lies on the disk counts most, then what the agent recorded, then what was at that path before,
and last how the path is laid out.
"""

import os

import anyio
from msgspec import Struct, structs

from sessionmemd.formats.agent import GitState
from sessionmemd.projects import git, paths
from sessionmemd.projects.git import Checkout
from sessionmemd.projects.places import Place, Places
from sessionmemd.projects.remotes import normal_remote


class Location(Struct, frozen=True):
    """`place` may be only a draft. `worktree` is the top folder of the checkout."""

    place: Place
    worktree: str
    branch: str | None = None


class Locator:
    def __init__(self, places: Places) -> None:
        self._places = places
        # By git's shared folder: the revision that was last read, and whose it was.
        self._read: dict[str, tuple[object, str]] = {}
        self._reading = anyio.Lock(fast_acquire=True)

    async def locate(self, folder: str, recorded: GitState) -> Location | None:
        """Return None for the home folder and `/`. A repository on disk is noted as a place."""
        if paths.is_everything(folder):
            return None
        remote = normal_remote(recorded.remote)
        found = await self._look_around(folder, recorded)
        layout = paths.read_layout(folder)
        if found and layout and len(layout.worktree) > len(found.worktree):
            # The worktree is gone, and this is merely a repository around it.
            found = Location(found.place, layout.worktree) if layout.is_inside else None
        if found is None or (remote and not await self._may_be(found, remote, recorded.commit)):
            root, worktree = (layout.root, layout.worktree) if layout else (folder, folder)
            found = Location(self._unseen(root, remote, recorded.commit), worktree)
        return structs.replace(found, branch=recorded.branch or found.branch)

    def keep(self, location: Location) -> Place:
        """Note the place. It takes no folder from a repository that lies there now."""
        place = location.place
        folders = dict.fromkeys([place.root, location.worktree])
        if self._places.get(place.key):
            return self._places.put(place, [f for f in folders if not self._places.at(f)])
        return self._places.put(place, [f for f in folders if not git.checkout_at(f)])

    async def visit(self, checkout: Checkout) -> Place:
        """Return the place of a clone that is on disk, brought up to date."""
        place = self._unchanged(checkout) or await self._identify_whole(checkout)
        return self._places.put(place, [checkout.worktree])

    async def _identify_whole(self, checkout: Checkout) -> Place:
        """It is not cut short, so that an impatient caller's next try is quick."""
        with anyio.CancelScope(shield=True):
            async with self._reading:
                place = await self._identify(checkout, set())
        return place

    def _unchanged(self, checkout: Checkout) -> Place | None:
        revision, key = self._read.get(checkout.shared_dir, (None, ""))
        place = self._places.get(key)
        is_where_it_was = place and place.root == checkout.root and not place.is_displaced
        return place if is_where_it_was and revision == checkout.revision() else None

    async def _look_around(self, folder: str, recorded: GitState) -> Location | None:
        for top in paths.upwards(folder):
            if checkout := git.checkout_at(top):
                branch = checkout.branch() if paths.exists(folder) else None
                return Location(await self.visit(checkout), top, branch)
            place = self._places.at(top)
            if place and place.is_repository and _is_remnant(top, place, recorded):
                layout = paths.read_layout(folder)
                if layout is None or layout.is_inside or len(top) >= len(layout.worktree):
                    return Location(place, top)
        return None

    async def _may_be(self, found: Location, remote: str, commit: str) -> bool:
        """Tell whether a session that recorded this remote can have run in that place."""
        if found.place.remote == remote:
            return True
        checkout = git.checkout_at(found.place.root)
        # If the commit is there, only the remote has changed since.
        return checkout is not None and await git.has_commit(checkout, commit)

    def _unseen(self, root: str, remote: str | None, commit: str) -> Place:
        """Return the place for a folder in which there is no repository to look at."""
        known = self._places.at(root)
        if known and not known.is_repository and not remote:
            return known
        if known and not known.is_repository and _is_one(known):
            return structs.replace(known, remote=remote, head=commit or None)
        for place in self._places:
            is_alike = place.remote == remote and place.stamp is None and not place.is_named
            if is_alike and paths.comparable(place.root) == paths.comparable(root):
                return place
        return structs.replace(self._places.draft(root), remote=remote, head=commit or None)

    async def _identify(self, checkout: Checkout, under_way: set[str]) -> Place:
        if unchanged := self._unchanged(checkout):
            return unchanged
        revision, stamp = checkout.revision(), checkout.stamp()
        under_way.add(checkout.shared_dir)
        same = next((each for each in self._places if stamp and each.stamp == stamp), None)
        remote, head = await git.read_remote(checkout), await git.read_head(checkout)
        first = same.first_commit if same else None
        if head and not first and not (same and same.head):
            first = await git.read_first_commit(checkout)
        seen = Place("", checkout.root, remote=remote, first_commit=first, head=head)
        for relative in self._relatives(seen):
            if relative.shared_dir not in under_way:
                await self._identify(relative, under_way)
        same = same or await self._recognize(checkout, seen)
        place = (same and self._places.get(same.key)) or self._places.draft(checkout.root)
        if place.remote and remote and place.remote != remote:
            self._follow_remote(place, remote)
        if place.root not in (checkout.root, *place.former_roots):
            place = structs.replace(place, former_roots=(*place.former_roots, place.root))
        place = structs.replace(
            place, root=checkout.root, remote=remote, first_commit=first, head=head, stamp=stamp
        )
        place = self._places.put(place, [checkout.root, *checkout.linked_worktrees()])
        self._read[checkout.shared_dir] = (revision, place.key)
        return place

    def _relatives(self, seen: Place) -> list[Checkout]:
        """Return the clones that may be of the same repository. Their remotes may have changed."""
        first = seen.first_commit
        roots = [each.root for each in self._places if first and each.first_commit == first]
        roots += [each.root for each in self._places if each.stamp and not each.head]
        return list(filter(None, map(git.checkout_at, [*roots, seen.remote or ""])))

    async def _recognize(self, checkout: Checkout, seen: Place) -> Place | None:
        """Return the place that a clone with a new stamp carries on: restored, or cloned again."""
        before = self._places.at(seen.root)
        if before and paths.comparable(before.root) != seen.root:
            before = None
        if before and seen.remote and before.remote == seen.remote:
            return before
        if before and before.stamp is None and await git.has_commit(checkout, before.head):
            return before
        was_plain = before is not None and not before.is_repository
        for place in self._places:
            if was_plain and place.root != seen.root:
                continue
            is_missing = _may_go_on_as(place, seen) and not _is_in_place(place, seen.root)
            if is_missing and await git.has_commit(checkout, place.head):
                return place
        return before if was_plain else None

    def _follow_remote(self, changed: Place, remote: str) -> None:
        """The last clone to leave a remote takes along the places that are gone."""
        others = [p for p in self._places if p.remote == changed.remote and p.key != changed.key]
        if not any(_is_in_place(other, changed.root) for other in others):
            for other in others:
                self._places.put(structs.replace(other, remote=remote))


def _may_go_on_as(place: Place, seen: Place) -> bool:
    """A place with no remote is known by its commits. But a template gives many the same first."""
    if place.remote or not seen.first_commit or place.first_commit != seen.first_commit:
        return False
    if place.head != place.first_commit or (seen.head == place.head and not seen.remote):
        return True
    has_its_name = os.path.basename(place.root) == os.path.basename(seen.root)
    return has_its_name and not seen.remote


def _is_one(place: Place) -> bool:
    """Tell whether it is one folder, and not what the worktrees of several may have in common."""
    layout = paths.read_layout(f"{place.root}/worktree")
    return layout is None or layout.is_exclusive


def _is_remnant(top: str, place: Place, recorded: GitState) -> bool:
    """Tell whether a folder with no repository in it still stands for the one that it had."""
    if not paths.exists(top) or place.stamp is None or recorded.branch or recorded.remote:
        return True
    return os.path.isfile(f"{top}/.git") or paths.read_layout(top) is not None


def _is_in_place(place: Place, except_at: str) -> bool:
    if place.is_displaced or place.root == except_at:
        return False
    checkout = git.checkout_at(place.root)
    return checkout is not None and checkout.stamp() == place.stamp
