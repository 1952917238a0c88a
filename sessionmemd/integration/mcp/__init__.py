"""`sessionmemd mcp`: a Model Context Protocol server on the standard streams.

    server     JSON-RPC and the handshake; start here
    tools      the four tools as a model sees them: names, arguments and annotations
    answers    what each tool asks the daemon, within one project
    history    pages of one session, for `read_history`

Codex gives a server about a second to list its tools, and then starts the turn without them. The
official SDK takes longer than that to import, so this server is our own (see docs/mcp.md), and
loads only `server` and `tools` until a tool is called.
"""
