"""Writes what pi's extension shares with the daemon: the MCP server's tools, and the hosts."""

import json
from pathlib import Path

from sessionmemd.agents import HOSTS
from sessionmemd.integration.mcp.tools import TOOLS, describe

FILE = Path(__file__).parent / "src/pi/tools.json"
HOSTS_FILE = FILE.with_name("hosts.json")


def list_tools() -> list[dict[str, object]]:
    return [
        {
            "name": tool["name"],
            "label": tool["title"],
            "description": tool["description"],
            "parameters": tool["inputSchema"],
        }
        for tool in map(describe, TOOLS.values())
    ]


def list_hosts() -> list[dict[str, str]]:
    return [{"name": host.name, "variable": host.host_variable} for host in HOSTS]


if __name__ == "__main__":
    FILE.write_text(json.dumps(list_tools(), indent=2) + "\n")
    HOSTS_FILE.write_text(json.dumps(list_hosts(), indent=2) + "\n")
