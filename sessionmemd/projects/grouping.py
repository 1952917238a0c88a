"""Which places make one project, and what it is called. No folder's name alone joins any two."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from sessionmemd.projects import paths
from sessionmemd.projects.places import Place


class Project(Struct, frozen=True):
    """`name` is a folder that leads to it, or the name that `create` was given. It may change.

    Its sessions and memories are stored under `keys`, which never do.
    """

    name: str
    keys: tuple[str, ...]


class Merge(Struct, frozen=True):
    """The user has put the project with the key `source` into the one with the key `target`."""

    source: str
    target: str


def group(places: Sequence[Place]) -> list[Project]:
    """`places` come oldest first. Each project's first key is that of the place it is named for."""
    groups = {place.key: [place] for place in places}
    for one, other in _links(places):
        larger, smaller = sorted((groups[one], groups[other]), key=len, reverse=True)
        if larger is not smaller:
            larger += smaller
            groups |= {place.key: larger for place in smaller}
    taken = {folder for place in places for folder in place.folders}
    projects = []
    for place in places:
        if (members := groups[place.key])[0] is place:
            ranked = sorted(members, key=_rank) if len(members) > 1 else members
            taken.add(name := _name(ranked[0], taken))
            keys = (key for each in ranked for key in (each.key, *each.former_keys))
            projects.append(Project(name, tuple(keys)))
    return projects


def merge(projects: Iterable[Project], merges: Iterable[Merge]) -> dict[str, Project]:
    """Return the project of each key, once the merges are done. A key of no place is a name."""
    by_key = {key: project for project in projects for key in project.keys}
    for each in merges:
        source = by_key.get(each.source) or Project(each.source, (each.source,))
        target = by_key.get(each.target) or Project(each.target, (each.target,))
        if source != target:
            joined = Project(target.name, target.keys + source.keys)
            by_key |= dict.fromkeys(joined.keys, joined)
    return by_key


def _links(places: Sequence[Place]) -> Iterator[tuple[str, str]]:
    """Yield pairs of keys that belong together."""
    by_folder = {folder: place for place in places for folder in place.folders}
    by_remote: dict[str, Place] = {}
    # The repositories that have had a worktree under each of Conductor's folders.
    tenants: defaultdict[str, dict[str, Place]] = defaultdict(dict)
    for place in filter(lambda place: place.is_repository, places):
        if place.remote:
            yield place.key, by_remote.setdefault(place.remote, place).key
            source = by_folder.get(place.remote)
            if source and source.first_commit == place.first_commit:
                yield place.key, source.key  # It was cloned from that folder.
        for layout in filter(None, map(paths.read_layout, place.folders)):
            if layout.is_exclusive and not layout.is_inside:
                tenants[layout.root][place.remote or place.key] = place
    for place in places:
        if place.is_named and place.root in by_folder:
            yield place.key, by_folder[place.root].key
        if not (place.is_repository or place.is_displaced):
            # A repository was made around a plain folder, or has only now become known.
            around = (by_folder.get(folder) for folder in paths.upwards(place.root))
            if repository := next((each for each in around if each and each.is_repository), None):
                yield place.key, repository.key
    for root, repositories in tenants.items():
        unknown = by_folder.get(root)
        if unknown and not unknown.is_repository and len(repositories) == 1:
            yield unknown.key, next(iter(repositories.values())).key


def _rank(place: Place) -> tuple[bool, bool, bool, int, float]:
    """A project is named for its oldest clone that is still there, else for its topmost folder."""
    is_there = place.stamp is not None and paths.exists(place.root)
    is_a_tools = paths.is_shared_root(place.root)
    return (
        place.is_displaced,
        not is_there,
        is_a_tools,
        0 if is_there else len(place.root),
        place.since,
    )


def _name(place: Place, taken: set[str]) -> str:
    if not place.is_displaced or (place.is_named and place.root not in taken):
        return place.root
    names = (f"{place.root}~{number}" for number in itertools.count(1))
    return next(name for name in names if name not in taken)
