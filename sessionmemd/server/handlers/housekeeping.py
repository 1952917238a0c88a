"""The store and the daemon as a whole."""

import asyncio
import os
import sys
import time

from sessionmem.protocol import replies, requests
from sessionmem.protocol.codec import OPERATIONS
from sessionmemd import __version__
from sessionmemd.server.call import Call
from sessionmemd.sessions import listing, pruning, spending


async def list_(call: Call, request: requests.List) -> replies.SessionPage:
    return await listing.list_page(call.daemon.registry, call.daemon.catalog, request)


async def usage(call: Call, request: requests.Usage) -> replies.UsageReport:
    return await spending.report_usage(call.daemon.registry, call.daemon.catalog, request)


async def prune(call: Call, request: requests.Prune) -> replies.Pruned:
    daemon = call.daemon
    plan = await pruning.plan_prune(daemon.registry, daemon.catalog, request.older_than, request.by)
    if not request.dry_run:
        await pruning.carry_out(daemon.registry, plan)
    return plan.report()


async def status(call: Call, request: requests.Status) -> replies.Status:
    daemon = call.daemon
    return replies.Status(
        version=__version__,
        ops=list(OPERATIONS),
        tokenizer=daemon.worker.counter.name,
        pid=os.getpid(),
        python=sys.executable,
        data_dir=daemon.disk.absolute(""),
        uptime=round(time.monotonic() - daemon.started, 3),
        connections=len(daemon.channels),
        tasks=len(asyncio.all_tasks()),
        cache=daemon.registry.figures(),
        extraction=daemon.worker.figures(),
        model=daemon.model.figures() if daemon.model else None,
        requests=daemon.metrics.figures(),
        disk=await daemon.disk_use.figures(),
        nameless=await daemon.catalog.find_nameless(),
        set_aside=[
            replies.SetAside(job.session or "", job.task, reason)
            for job, reason in daemon.workers.set_aside().items()
        ],
    )
