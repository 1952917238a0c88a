"""Writing a plugin into an agent's folder. It is whole in itself, so it outlives an uninstall."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from sessionmemd.integration.hook_settings import TIMEOUT_SECONDS
from sessionmemd.integration.settings_files import edit, read_text
from sessionmemd.integration.wiring import PROGRAM_ARGUMENTS, SetupStep, WiringError

_HEADING = "// Written by `sessionmemd setup`, which overwrites any change.\n"


def plugin_text(agent: str, source: Path, facts: Mapping[str, object]) -> str:
    """Return the module `source`, after the prelude and a constant `SETUP` that has the `facts`."""
    hook = [*PROGRAM_ARGUMENTS, "hook", agent]
    setup = {"python": sys.executable, "hook": hook, "hookSeconds": TIMEOUT_SECONDS, **facts}
    prelude = read_text(Path(__file__).with_name("plugin_prelude.js"))
    return f"{_HEADING}const SETUP = {json.dumps(setup)};\n\n{prelude}\n{read_text(source)}"


def is_from_setup(file: Path) -> bool:
    return read_text(file).startswith(_HEADING.strip())


def add_plugin(file: Path, text: str) -> list[SetupStep]:
    if read_text(file) and not is_from_setup(file):
        raise WiringError(f"{file} is not the plugin that `setup` writes; move it away first")
    return edit(file, "write our plugin", lambda _: text)


def remove_plugin(file: Path) -> list[SetupStep]:
    return edit(file, "remove our plugin", lambda _: "") if is_from_setup(file) else []
