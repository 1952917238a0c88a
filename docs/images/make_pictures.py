"""Redraw tree.svg and page.png from what the commands give for an invented session.

Run it with `.venv/bin/python docs/images/make_pictures.py`. The page needs `chromium`.
"""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.text import Text

from sessionmem import Client
from sessionmemd.cli.demo.private_daemon import private_daemon

SAMPLE = Path(__file__).parents[2] / "tests/support/webhooks.jsonl"
SESSION = "webhooks"
COLUMNS = 110
ABANDONED_BRANCH = (
    ("5be0c4d1", "user", "Would a Redis queue be simpler than this table?"),
    ("d90a77e3", "assistant", "No: an event could then be saved and never queued."),
)
# rich's own frame loads a font from the web.
FRAME = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{
    font: {char_height}px "DejaVu Sans Mono", Menlo, Consolas, monospace;
}}
.{unique_id}-title {{ font: bold 18px sans-serif; }}
{styles}
</style>
{chrome}
<defs>{lines}</defs>
<g transform="translate({terminal_x}, {terminal_y})">
{backgrounds}
<g class="{unique_id}-matrix" xml:space="preserve">{matrix}</g>
</g>
</svg>
"""


def add_history(client: Client) -> None:
    """The sample is one straight line: give it an abandoned branch, a label and a compaction."""
    chat = client.session(SESSION)
    path = chat.path()
    requests = [entry for entry in path if entry.get("message", {}).get("role") == "user"]
    chat.set_leaf(requests[1]["parentId"])
    for entry_id, role, text in ABANDONED_BRANCH:
        chat.append({"type": "message", "id": entry_id, "message": {"role": role, "content": text}})
    chat.set_leaf(path[-1]["id"])
    chat.set_label(requests[-1]["parentId"], "committed")
    client.call("compact", session=SESSION, keep_tokens=2000, id="c41f09ab")


def run(socket: Path, command: str, argument: str) -> list[Text]:
    env = os.environ | {
        "FORCE_COLOR": "1",
        "NO_COLOR": "",
        "TERM": "xterm",
        "COLUMNS": f"{COLUMNS}",
    }
    program = [sys.executable, "-m", "sessionmemd", command, argument, "--socket", str(socket)]
    printed = subprocess.run(program, env=env, stdout=subprocess.PIPE, check=True).stdout
    return list(Text.from_ansi(printed.decode().rstrip("\n")).split("\n"))


def draw(socket: Path, command: str, argument: str) -> None:
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    for line in run(socket, command, argument):
        console.print(line)
    console.save_svg(
        str(Path(__file__).with_name(f"{command}.svg")),
        title=f"sessionmemd {command} {argument}",
        code_format=FRAME,
        font_aspect_ratio=0.602,
        unique_id=command,
    )


def photograph_page(socket: Path) -> None:
    """Show the first edit that replaces a line, unfolded, with the words before it."""
    command = ["export", SESSION, "--format", "html", "--socket", str(socket)]
    html = subprocess.check_output([sys.executable, "-m", "sessionmemd", *command], text=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.set_content(html)
        page.evaluate("""() => {
            let fold = document.querySelector(".diff del").closest("details");
            const work = fold.closest(".work");
            for (; fold; fold = fold.parentElement.closest("details")) fold.open = true;
            work.previousElementSibling.scrollIntoView();
        }""")
        page.screenshot(path=Path(__file__).with_name("page.png"))


def main() -> None:
    with private_daemon() as socket, Client(socket) as client:
        client.import_file(SAMPLE, SESSION)
        add_history(client)
        draw(socket, "tree", SESSION)
        photograph_page(socket)


if __name__ == "__main__":
    main()
