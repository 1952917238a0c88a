"""`usage`: the sessions' ledgers, added up. No transcript is read while its ledger is sound.

A fork or a resumed session starts with a copy of earlier responses. So sessions are taken oldest
first, also those that the filter leaves out, and a response counts for the first that has it.
"""

import time
from collections import defaultdict
from typing import TypeAlias

from msgspec import structs

from sessionmem.protocol import requests
from sessionmem.protocol.replies import Stats, UsageReport, UsageRow
from sessionmemd.sessions import catalog_row, ledger
from sessionmemd.sessions.catalog import Catalog, Filter
from sessionmemd.sessions.catalog_row import Row
from sessionmemd.sessions.ledger import Charge
from sessionmemd.sessions.prices import Lot, Tariff, estimate
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.running_totals import Account, increases
from sessionmemd.sessions.session import NoSession
from sessionmemd.storage.pacing import Pacer
from sessionmemd.workers.pool import Job, Workers

# Every time zone's days start at a quarter hour, so a client can add these up to its own.
_SLOT_SECONDS = 900
_BATCH = 500
_PRICED_AT_ONCE = 2000

Span: TypeAlias = tuple[float, float]
"""The first and last times of which a running total has the cost."""


async def report_usage(
    registry: Registry, catalog: Catalog, request: requests.Usage
) -> UsageReport:
    await catalog.refresh_all()
    project = request.project and await catalog.resolve_project(request.project)
    wanted = Filter(project, request.agent, request.from_time, request.to_time)
    rows = [row for row in catalog.rows(Filter()) if row.total_tokens or row.cost_total]
    rows.sort(key=_age)
    tally, pacer = _Tally(request), Pacer()
    counted: set[int] = set()
    accounts: dict[str | None, Account] = {}
    # For a session with running totals, and for its subagents, the account that has them.
    covering: dict[str | None, Account] = {}
    priced: dict[str | None, list[Span]] = {}
    for row in rows:
        account = await _read_account(registry, row, pacer)
        if account.totals:
            accounts[row.name] = covering[row.name] = account
        elif row.parent in covering:
            covering[row.name] = covering[row.parent]
            covering[row.name].helpers.append((row.started, account.responses.values()))
        ends = {total.since or 0: total.time or row.updated for total in account.totals}
        priced[row.name] = [*ends.items(), *priced.get(row.parent, ())]
        if wanted.admits(row):
            new = [charge for key, charge in account.responses.items() if key not in counted]
            for start in range(0, len(new), _BATCH):
                tally.add(row, new[start : start + _BATCH], priced[row.name])
                await pacer.yield_if_due()
        counted.update(account.responses)
    admitted = {row.name: row for row in rows if wanted.admits(row)}
    for name, charges in increases(list(accounts.values())):
        if name in admitted:
            tally.add(admitted[name], charges, [])
        await pacer.yield_if_due()
    await tally.estimate(registry.workers)
    return tally.report()


async def without_inherited_costs(
    registry: Registry, catalog: Catalog, rows: list[Row]
) -> list[Row]:
    """Only the few sessions that share a running total with another have their ledgers read."""
    families = (catalog.sharing_total(row) for row in rows)
    members = {each.name: each for family in families if len(family) > 1 for each in family}
    pacer, costs = Pacer(), dict.fromkeys(members, 0.0)
    oldest_first = sorted(members.values(), key=_age)
    for name, charges in increases([await _read_account(registry, r, pacer) for r in oldest_first]):
        costs[name] += sum(charge.cost or 0 for charge in charges)
        await pacer.yield_if_due()
    return [
        structs.replace(row, cost_total=round(costs[row.name], 9)) if row.name in costs else row
        for row in rows
    ]


async def stats_of(registry: Registry, catalog: Catalog, name: str, stats: Stats) -> Stats:
    """Add what `list` shows as spent, for a session of records that the index does not read."""
    await catalog.refresh(name)
    if (row := catalog.get(name)) is None:
        return stats
    if row.running_total:
        await catalog.refresh_all()
    (row,) = await without_inherited_costs(registry, catalog, [row])
    responses = (await _read_account(registry, row, Pacer())).responses.values()
    cached = sum(each.cache_read for each in responses)
    uncached = sum(each.input + each.cache_write for each in responses)
    return Stats(stats.message_count, cached, uncached, row.total_tokens, row.cost_total or 0.0)


def _age(row: Row) -> tuple[float, float, bool, float, str]:
    return row.started, row.created, bool(row.parent), row.updated, row.name


async def _load_ledger(registry: Registry, row: Row) -> bytes:
    if saved := await ledger.load(registry.disk, row.folder, row.ledger_checksum):
        return saved
    with registry.visit(row.name) as session:
        try:
            return await catalog_row.remake_ledger(session)
        except NoSession:
            return ledger.EMPTY


async def _read_account(registry: Registry, row: Row, pacer: Pacer) -> Account:
    """Of the charges for one response, the last holds."""
    account = Account(row.name, {}, [])
    for batch in ledger.read_charges(await _load_ledger(registry, row)):
        account.responses |= {charge.key: charge for charge in batch if charge.since is None}
        account.totals += [charge for charge in batch if charge.since is not None]
        await pacer.yield_if_due()
    return account


class _Tally:
    def __init__(self, request: requests.Usage) -> None:
        self._by = request.by
        self._first = request.from_time if request.from_time is not None else float("-inf")
        self._last = request.to_time if request.to_time is not None else float("inf")
        self._sums: dict[str | float | None, UsageRow] = defaultdict(UsageRow)
        self._unpriced: dict[tuple[str | float | None, Tariff], Lot] = {}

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
                tariff = Tariff.of(charge, when)
                self._unpriced.setdefault((key, tariff), Lot(tariff)).add(charge)

    async def estimate(self, workers: Workers) -> None:
        unpriced = [(self._sums[key], lot) for (key, _), lot in self._unpriced.items()]
        for start in range(0, len(unpriced), _PRICED_AT_ONCE):
            batch = unpriced[start : start + _PRICED_AT_ONCE]
            costs = await workers.run(Job("prices", None), estimate, [lot for _, lot in batch])
            for (sums, lot), cost in zip(batch, costs, strict=True):
                if cost is not None:
                    sums.cost_estimate = round((sums.cost_estimate or 0) + cost, 9)
                    sums.estimated_tokens += lot.tokens

    def report(self) -> UsageReport:
        for key, sums in self._sums.items():
            if isinstance(key, int | float):
                key = time.strftime("%Y-%m-%dT%H:%MZ", time.gmtime(key))
            sums.key = key
            if sums.cost_total is not None:
                sums.cost_total = round(sums.cost_total, 9)
        return UsageReport(sorted(self._sums.values(), key=lambda sums: sums.key or ""))
