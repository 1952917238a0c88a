"""`usage`: the sessions' ledgers, added up. No transcript is read while its ledger is sound.

A fork or a resumed session starts with a copy of earlier responses. So sessions are taken oldest
first, also those that the filter leaves out, and a response counts for the first that has it.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import TypeAlias

from msgspec import structs

from sessionmem.protocol import requests
from sessionmem.protocol.replies import UsageReport, UsageRow
from sessionmemd.sessions import catalog_row, ledger
from sessionmemd.sessions.catalog import Catalog, Filter
from sessionmemd.sessions.catalog_row import Row
from sessionmemd.sessions.ledger import Charge
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.session import NoSession
from sessionmemd.storage.pacing import Pacer

# Every time zone's days start at a quarter hour, so a client can add these up to its own.
_SLOT_SECONDS = 900
_BATCH = 500

Span: TypeAlias = tuple[float, float]
"""The first and last times of which a running total has the cost."""


async def report_usage(
    registry: Registry, catalog: Catalog, request: requests.Usage
) -> UsageReport:
    await catalog.refresh_all()
    project = request.project and await catalog.resolve_project(request.project)
    wanted = Filter(project, request.agent, request.from_time, request.to_time)
    rows = [row for row in catalog.rows(Filter()) if row.total_tokens or row.cost_total]
    rows.sort(key=lambda row: (row.started, row.created, bool(row.parent), row.updated, row.name))
    tally, pacer = _Tally(request), Pacer()
    counted: set[int] = set()
    running_totals: list[tuple[Row, Charge]] = []
    priced: dict[str | None, list[Span]] = {}
    for row in rows:
        responses, totals = await _read_charges(await _load_ledger(registry, row), pacer)
        running_totals += ((row, total) for total in totals)
        # A session's running totals include its subagents.
        ends = {total.since or 0: total.time or row.updated for total in totals}
        priced[row.name] = [*ends.items(), *priced.get(row.parent, ())]
        if wanted.admits(row):
            new = [charge for key, charge in responses.items() if key not in counted]
            for start in range(0, len(new), _BATCH):
                tally.add(row, new[start : start + _BATCH], priced[row.name])
                await pacer.yield_if_due()
        counted.update(responses)
    for row, increase in _increases(running_totals):
        if wanted.admits(row):
            tally.add(row, [increase], [])
        await pacer.yield_if_due()
    return tally.report()


async def _load_ledger(registry: Registry, row: Row) -> bytes:
    if saved := await ledger.load(registry.disk, row.folder, row.ledger_checksum):
        return saved
    with registry.visit(row.name) as session:
        try:
            return await catalog_row.remake_ledger(session)
        except NoSession:
            return ledger.EMPTY


async def _read_charges(saved: bytes, pacer: Pacer) -> tuple[dict[int, Charge], list[Charge]]:
    """Return the last charge of each response, by its key, and the running totals."""
    responses: dict[int, Charge] = {}
    totals: list[Charge] = []
    for batch in ledger.read_charges(saved):
        responses |= {charge.key: charge for charge in batch if charge.since is None}
        totals += [charge for charge in batch if charge.since is not None]
        await pacer.yield_if_due()
    return responses, totals


def _increases(totals: list[tuple[Row, Charge]]) -> Iterator[tuple[Row, Charge]]:
    """Yield what each running total added. A fork's goes on from where its source's stood."""
    earlier: dict[int, set[float]] = defaultdict(set)
    reached: dict[tuple[str, int], float] = {}
    for row, total in sorted(totals, key=lambda pair: pair[1].time or pair[0].updated):
        cost, known = total.cost or 0, earlier[total.key]
        before = reached.get((row.name, total.key))
        if before is None:
            before = max((each for each in known if each <= cost), default=0)
        if cost != before and cost not in known:
            yield row, structs.replace(total, cost=cost - before)
        known.add(cost)
        reached[row.name, total.key] = cost


class _Tally:
    def __init__(self, request: requests.Usage) -> None:
        self._by = request.by
        self._first = request.from_time if request.from_time is not None else float("-inf")
        self._last = request.to_time if request.to_time is not None else float("inf")
        self._sums: dict[str | float | None, UsageRow] = defaultdict(UsageRow)

    def add(self, row: Row, charges: list[Charge], priced: list[Span]) -> None:
        keys = {"project": row.project, "agent": row.agent, "session": row.name}
        key: str | float | None = keys.get(self._by)
        for charge in charges:
            when = charge.time or row.updated
            if not self._first <= when <= self._last:
                continue
            if self._by == "time":
                key = when - when % _SLOT_SECONDS
            elif self._by == "model":
                key = charge.model or None
            sums = self._sums[key]
            sums.input_tokens += charge.input
            sums.output_tokens += charge.output
            sums.cache_read_tokens += charge.cache_read
            sums.cache_write_tokens += charge.cache_write
            tokens = charge.input + charge.output + charge.cache_read + charge.cache_write
            sums.total_tokens += tokens
            if charge.cost is not None:
                sums.cost_total = (sums.cost_total or 0) + charge.cost
            elif not (priced and any(start <= when <= end for start, end in priced)):
                sums.unpriced_tokens += tokens

    def report(self) -> UsageReport:
        for key, sums in self._sums.items():
            if isinstance(key, int | float):
                key = time.strftime("%Y-%m-%dT%H:%MZ", time.gmtime(key))
            sums.key = key
            if sums.cost_total is not None:
                sums.cost_total = round(sums.cost_total, 9)
        return UsageReport(sorted(self._sums.values(), key=lambda sums: sums.key or ""))
