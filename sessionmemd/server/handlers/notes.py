"""Notes and compaction."""

import anyio

from sessionmem.protocol import replies, requests
from sessionmemd.notes.memory_file import MEMORY_FILE
from sessionmemd.server.call import Call
from sessionmemd.workers.pool import urgently


async def notify_sample(call: Call, request: requests.NotifySample) -> replies.Sampled:
    return await call.daemon.worker.notify(await call.view(request.session), request.context_tokens)


async def extract(call: Call, request: requests.Extract) -> replies.Sampled:
    return await call.daemon.worker.extract(await call.view(request.session))


async def wait_for_extraction(
    call: Call, request: requests.WaitForExtraction
) -> replies.Extraction:
    worker, name = call.daemon.worker, request.session
    waited, timed_out = worker.is_busy(name), False
    if waited:
        with call.waiting(), anyio.move_on_after(request.timeout) as scope:
            await worker.wait_idle(name)
        timed_out = scope.cancelled_caught
    view = await call.view(name)
    return worker.report(view, "timeout" if timed_out else worker.take_outcome(view, waited))


async def read_notes(call: Call, request: requests.ReadNotes) -> replies.Notes:
    view = await call.view(request.session)
    leaf = view.choose_leaf(request.leaf)
    checkpoint = await call.daemon.worker.builder.read(view, leaf, request.max_bytes)
    await call.daemon.worker.show(view.session)
    file = call.daemon.disk.absolute(f"{view.session.folder}/{MEMORY_FILE}")
    return replies.Notes(checkpoint.notes, checkpoint.through, file)


async def compact(call: Call, request: requests.Compact) -> replies.Compaction:
    session = call.session(request.session)
    with urgently():
        compaction = await call.daemon.compactor.compact(session, call.peer, request)
        await call.daemon.worker.show(session)
    return compaction
