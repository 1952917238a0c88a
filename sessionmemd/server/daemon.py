"""The daemon's parts, put together. Nothing here knows of signals or of the listening socket."""

import contextlib
import time
from collections.abc import AsyncIterator
from pathlib import Path

import anyio
from anyio.abc import TaskGroup
from msgspec import Struct

from sessionmemd.compaction.compactor import Compactor
from sessionmemd.memory.briefing import Briefing
from sessionmemd.memory.collector import Collector
from sessionmemd.memory.corrections import Corrections
from sessionmemd.memory.evidence import Evidence
from sessionmemd.memory.learning.learner import Learner
from sessionmemd.memory.lists import Lists
from sessionmemd.memory.markers import Markers
from sessionmemd.memory.removal import Remover
from sessionmemd.memory.stored import EVERYWHERE
from sessionmemd.model.caller import Model
from sessionmemd.notes.builder import CheckpointBuilder
from sessionmemd.notes.extractor import Extractor
from sessionmemd.notes.revision.reviser import ModelReviser
from sessionmemd.notes.tokens import TokenCounter
from sessionmemd.notes.worker import Worker
from sessionmemd.projects.directory import Projects
from sessionmemd.projects.exclusions import Exclusions
from sessionmemd.search.blame import Blamer
from sessionmemd.search.finder import Finder
from sessionmemd.search.index import INDEX_FOLDER, Index
from sessionmemd.search.indexer import Indexer
from sessionmemd.search.leftovers import remove_earlier_indexes
from sessionmemd.search.maskers import Maskers
from sessionmemd.search.showing import Snippets
from sessionmemd.server.channel import Budget, Channel
from sessionmemd.server.disk_use import DiskUse
from sessionmemd.server.metrics import Metrics
from sessionmemd.server.pardons import Pardons
from sessionmemd.server.tidying import tidy_up
from sessionmemd.server.waits import Waits
from sessionmemd.sessions import redacting
from sessionmemd.sessions.catalog import Catalog
from sessionmemd.sessions.folders import prepare_data_folder
from sessionmemd.sessions.importing import Importer
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.repository import Recorder
from sessionmemd.settings import Settings
from sessionmemd.storage.disk import Disk
from sessionmemd.workers.bounds import Bounds
from sessionmemd.workers.nursery import Nursery
from sessionmemd.workers.pool import Workers

_MIB = 1024 * 1024
# Beyond those for notes: for the index, briefs and requests, with some stuck until their bound.
_OTHER_WORKERS = 8


class NoteTools(Struct, frozen=True):
    counter: TokenCounter
    extractor: Extractor
    model: Model | None = None
    reviser: ModelReviser | None = None


class Daemon:
    def __init__(
        self,
        tasks: TaskGroup,
        disk: Disk,
        settings: Settings,
        tools: NoteTools,
        nursery: Nursery,
        config: Path | None,
    ) -> None:
        self.disk = disk
        self.settings = settings
        self.model = tools.model
        self.projects = Projects(disk)
        self.recorder = Recorder(disk, self.projects)
        self.exclusions = Exclusions(config, self.projects)
        self.started = time.monotonic()
        bounds = Bounds(settings.limits.work_seconds, settings.limits.work_mb * _MIB)
        self.workers = Workers(nursery, bounds, settings.notes.workers + _OTHER_WORKERS)
        self.registry = Registry(disk, self.workers, int(settings.cache.max_mb * _MIB))
        self.catalog = Catalog(self.registry, self.recorder)
        builder = CheckpointBuilder(
            self.workers, tools.extractor, settings.notes.stale_seconds, settings.notes.workers
        )
        self.worker = Worker(
            tasks, self.registry, settings.notes, tools.counter, builder, tools.reviser
        )
        self.compactor = Compactor(self.worker, settings.compact)
        self.index = Index(Path(disk.absolute(INDEX_FOLDER)), settings.storage.fsync)
        self.indexer = Indexer(self.registry, self.catalog, self.index)
        self.maskers = Maskers(self.registry, self.catalog, self.indexer)
        snippets = Snippets(self.workers, self.catalog, self.maskers)
        self.finder = Finder(self.workers, self.catalog, self.indexer, snippets)
        self.blamer = Blamer(self.catalog, self.indexer, snippets)
        self.lists = Lists(disk, self.projects)
        self.markers = Markers(disk)
        self.collector = Collector(self.registry)
        self.briefing = Briefing(
            self.catalog, self.collector, self.lists, self.markers, tools.counter
        )
        self.importer = Importer(self.registry, self.exclusions.check, self.briefing.expect)
        self.corrections = Corrections(self.lists, self.briefing, self.registry.redactions)
        self.learner = Learner(
            tasks,
            self.registry,
            self.catalog,
            self.lists,
            self.briefing,
            tools.counter,
            tools.model,
            self.exclusions,
        )
        self.remover = Remover(self.registry, self.catalog, self.recorder, self.lists)
        self.channels: set[Channel] = set()
        self.budget = Budget(settings.limits.buffered_mb * _MIB, settings.limits.stall_seconds)
        self.waits = Waits(settings.limits.waiters)
        self.metrics = Metrics()
        self.disk_use = DiskUse(disk)
        self.registry.subscribe(Pardons(self.workers))
        self.registry.subscribe(self.learner)  # Before the lists, so that no late answer gets in.
        self.registry.subscribe(self.catalog)
        self.registry.subscribe(self.worker)
        self.registry.subscribe(self.indexer)
        self.registry.subscribe(self.collector)
        self.registry.subscribe(Evidence(self.registry, self.lists))
        self.registry.subscribe(self.briefing)
        self.lists.subscribe(self.markers.note_change)
        self.projects.places.subscribe(lambda: self.markers.note_change(EVERYWHERE))
        self.registry.subscribe(self.remover)
        self.registry.subscribe(self.recorder)


@contextlib.asynccontextmanager
async def open_daemon(
    disk: Disk, settings: Settings, tools: NoteTools, nursery: Nursery, config: Path | None = None
) -> AsyncIterator[Daemon]:
    """On the way out, background work is cancelled: the next daemon takes it up again."""
    await prepare_data_folder(disk)
    await remove_earlier_indexes(disk)
    async with anyio.create_task_group() as tasks:
        daemon = Daemon(tasks, disk, settings, tools, nursery, config)
        daemon.markers.remove_stale()
        await daemon.recorder.upgrade()
        await daemon.lists.upgrade()
        tasks.start_soon(daemon.waits.watch)
        tasks.start_soon(daemon.workers.end_idle)
        tasks.start_soon(daemon.indexer.run)
        tasks.start_soon(daemon.maskers.run)
        tasks.start_soon(daemon.catalog.run)
        tasks.start_soon(daemon.collector.run)
        tasks.start_soon(daemon.briefing.run)
        tasks.start_soon(daemon.learner.run)
        tasks.start_soon(daemon.registry.erasures.finish_cut_short)
        tasks.start_soon(redacting.finish_cut_short, daemon.registry)
        tasks.start_soon(tidy_up, daemon.registry)
        yield daemon
        await daemon.registry.finish_commits()
        tasks.cancel_scope.cancel()
    daemon.metrics.book()
    daemon.waits.close()
    daemon.registry.close()
    daemon.index.close()
    if tools.model:
        await tools.model.aclose()
