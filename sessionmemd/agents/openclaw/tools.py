"""The MCP server for one call of a tool. The argument is the turn, as the hook is told it.

A server in OpenClaw's settings could not tell who is asking, and would show everyone's history.
The owner is confined too: a result stays in a session in which others may speak next.
"""

import json
import sys

from sessionmemd.agents.openclaw.hooks import Turn
from sessionmemd.integration.mcp import server

if __name__ == "__main__":
    turn = Turn(json.loads(sys.argv[1]))
    if turn.has_memory and not turn.is_incognito:
        server.main(turn.project, is_confined=True)
