"""What tests need from outside the project. Each skips its test, with the reason, if missing."""

import json
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
NODE = ROOT / ".tools/node/bin/node"
TOOL_PATH = os.pathsep.join([str(NODE.parent), os.environ["PATH"]])


def shared_file(name):
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is missing", allow_module_level=True)
    return SHARED / name


def program(name):
    if name == "node":  # Only the pinned one, since the system's may be too old or too new.
        return (
            str(NODE) if NODE.exists() else pytest.skip("Node is not installed; run `make tools`")
        )
    return shutil.which(name, path=TOOL_PATH) or pytest.skip(f"{name} is not installed")


def real_messages(name):
    """The user, assistant and tool messages of a real session."""
    lines = shared_file(f"transcripts/{name}").read_bytes().split(b"\n")
    entries = [json.loads(line) for line in lines if line]
    messages = [entry["message"] for entry in entries if entry["type"] == "message"]
    return [m for m in messages if m["role"] in ("user", "assistant", "toolResult")]
