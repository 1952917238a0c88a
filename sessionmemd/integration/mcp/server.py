"""JSON-RPC over lines, and as much of MCP as a server of tools needs.

Each call of a tool runs in a thread, so one that waits for the daemon holds up no other request.
The server ends with its input, once the calls under way are answered.
"""

import contextlib
import json
import os
import sys
import threading
from typing import Any

from sessionmemd.agents import AGENTS
from sessionmemd.integration.mcp.tools import INSTRUCTIONS, TOOLS, describe
from sessionmemd.sources.guest_list import running_host

# Those that begin with `initialize`, oldest first.
_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
# In this one there is no handshake: each request names its version, and each result its type.
_STATELESS_VERSION = "2026-07-28"
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_SERVER_KEY = "io.modelcontextprotocol/serverInfo"
# This is the version of the tools. Looking up the package's would double the start.
_SERVER = {"name": "sessionmemd", "version": "1"}
_OFFER = {"capabilities": {"tools": {}}, "instructions": INSTRUCTIONS}
_NO_CACHING = {"ttlMs": 0, "cacheScope": "private"}
_LINE_BYTES = 1024 * 1024
_CALLS_AT_ONCE = 16

_PARSE_ERROR = -32700
_INVALID_REQUEST = -32600
_METHOD_NOT_FOUND = -32601
_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603
_UNSUPPORTED_VERSION = -32022


class _RpcError(Exception):
    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


class Server:
    """`project` is a name or a folder. If `is_confined`, no call may ask for all projects.

    With no project it serves the working folder's, unless a host has started its agent.
    """

    def __init__(self, project: str | None, is_confined: bool) -> None:
        self._project = project or _working_folder()
        self._is_chosen = bool(project)
        self._is_confined = is_confined
        self._writing = threading.Lock()
        self._calls = threading.Semaphore(_CALLS_AT_ONCE)

    def run(self) -> None:
        while line := sys.stdin.buffer.readline(_LINE_BYTES + 1):
            if len(line) > _LINE_BYTES:
                while line and not line.endswith(b"\n"):
                    line = sys.stdin.buffer.readline(_LINE_BYTES)
                self._send(_failure(None, _INVALID_REQUEST, "a message may have at most 1 MiB"))
            elif line.strip():
                self._receive(line)

    def _receive(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            self._send(_failure(None, _PARSE_ERROR, "the line is not JSON"))
            return
        if isinstance(message, dict) and message.get("method") == "tools/call":
            self._calls.acquire()
            threading.Thread(target=self._answer_call, args=[message]).start()
        elif isinstance(message, list) and message:  # A batch, which only 2025-03-26 has.
            self._send([reply for reply in map(self._reply_to, message) if reply])
        else:
            self._send(self._reply_to(message))

    def _answer_call(self, message: dict[str, Any]) -> None:
        try:
            self._send(self._reply_to(message))
        finally:
            self._calls.release()

    def _reply_to(self, message: object) -> dict[str, Any] | None:
        """A notification gets no reply, and none needs any action."""
        if not isinstance(message, dict):
            return _failure(None, _INVALID_REQUEST, "a message must be an object")
        if "id" not in message or "result" in message or "error" in message:
            return None
        try:
            result = self._result_of(message.get("method"), message.get("params") or {})
        except _RpcError as error:
            return _failure(message["id"], error.code, str(error), error.data)
        except Exception as error:
            sys.excepthook(*sys.exc_info())  # Agents keep a server's standard error in their logs.
            return _failure(message["id"], _INTERNAL_ERROR, type(error).__name__)
        return {"jsonrpc": "2.0", "id": message["id"], "result": result}

    def _result_of(self, method: object, params: object) -> dict[str, Any]:
        if not isinstance(method, str) or not isinstance(params, dict):
            raise _RpcError(_INVALID_REQUEST, "`method` must be a string, and `params` an object")
        meta = params.get("_meta")
        version = meta.get(_VERSION_KEY) if isinstance(meta, dict) else None
        if method != "server/discover" and (version is None or version in _VERSIONS):
            return self._perform(method, params)
        if version not in (None, _STATELESS_VERSION):
            versions = {"supported": [_STATELESS_VERSION, *_VERSIONS], "requested": version}
            raise _RpcError(_UNSUPPORTED_VERSION, "this version is not supported", versions)
        caching = _NO_CACHING if method in ("server/discover", "tools/list") else {}
        envelope = {"resultType": "complete", "_meta": {_SERVER_KEY: _SERVER}}
        return self._perform(method, params) | caching | envelope

    def _perform(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        match method:
            case "server/discover":
                return {"supportedVersions": [_STATELESS_VERSION, *_VERSIONS], **_OFFER}
            case "initialize":
                return _greet(params.get("protocolVersion"))
            case "ping":
                return {}
            case "tools/list":
                return {"tools": [describe(tool) for tool in TOOLS.values()]}
            case "tools/call":
                return self._call(params.get("name"), params.get("arguments") or {})
        raise _RpcError(_METHOD_NOT_FOUND, f"there is no method {method!r:.100}")

    def _call(self, name: object, arguments: object) -> dict[str, Any]:
        from sessionmemd.integration.mcp.answers import Scope, call_tool

        if not isinstance(name, str) or name not in TOOLS:
            raise _RpcError(_INVALID_PARAMS, f"the tools are {', '.join(TOOLS)}")
        if not isinstance(arguments, dict):
            raise _RpcError(_INVALID_PARAMS, "`arguments` must be an object")
        if not self._is_chosen and (host := _find_host()):
            text, failed = f"No history is available in a session that {host} runs.", True
        else:
            scope = Scope(self._project, self._is_confined)
            text, failed = call_tool(TOOLS[name], arguments, scope)
        return {"content": [{"type": "text", "text": text}], "isError": failed}

    def _send(self, reply: object) -> None:
        if not reply:
            return
        unsent = json.dumps(reply, separators=(",", ":")).encode() + b"\n"
        # No buffer is left to fail again at the exit, if the client has gone.
        with self._writing, contextlib.suppress(BrokenPipeError):
            while unsent:
                unsent = unsent[os.write(sys.stdout.fileno(), unsent) :]


def main(project: str | None = None, is_confined: bool = False) -> None:
    # Agents stop a server by closing its input, but Ctrl-C reaches it too.
    with contextlib.suppress(KeyboardInterrupt):
        Server(project, is_confined).run()


def _greet(wanted: object) -> dict[str, Any]:
    version = wanted if wanted in _VERSIONS else _VERSIONS[-1]
    return {"protocolVersion": version, "serverInfo": _SERVER, **_OFFER}


def _failure(request_id: object, code: int, message: str, data: object = None) -> dict[str, Any]:
    error = {"code": code, "message": message} | ({"data": data} if data else {})
    return {"jsonrpc": "2.0", "id": request_id, "error": error}


def _find_host() -> str:
    """Some agents pass few variables on to a server, so the agent's own count too."""
    import psutil

    inherited = {}
    with contextlib.suppress(psutil.Error, OSError):
        inherited = psutil.Process(os.getppid()).environ()
    return running_host() or running_host(inherited)


def _working_folder() -> str:
    named = (os.environ.get(agent.folder_variable) for agent in AGENTS)
    return next(filter(None, named), None) or os.getcwd()
