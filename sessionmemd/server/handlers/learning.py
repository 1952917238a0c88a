"""`learn`: the model reads what is new in a project, now."""

from sessionmem.protocol import replies, requests
from sessionmem.protocol.errors import BadRequest
from sessionmemd.server.call import Call


async def learn(call: Call, request: requests.Learn) -> replies.Learned:
    daemon = call.daemon
    with call.waiting():
        if request.project is None:
            if not request.dry_run:
                raise BadRequest("give `project`; only a dry run takes all the projects in use")
            return await daemon.learner.preview(list(await daemon.learner.projects_in_use()))
        await daemon.exclusions.check(request.project)
        project = await daemon.briefing.resolve(request.project)
        if project is None:
            raise BadRequest(f"{request.project} is no project; name one, or a folder inside one")
        if request.dry_run:
            return await daemon.learner.preview([project])
        return await daemon.learner.learn(project, request.timeout)
