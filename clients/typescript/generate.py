"""Writes the MCP server's tools as pi's extension offers them."""

import json
from pathlib import Path

from sessionmemd.integration.mcp.tools import TOOLS, describe

FILE = Path(__file__).parent / "src/pi/tools.json"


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


if __name__ == "__main__":
    FILE.write_text(json.dumps(list_tools(), indent=2) + "\n")
