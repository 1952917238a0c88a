"""Finds the line that matters in what a command printed."""

import re

from sessionmemd.notes.builtin.prose import clip
from sessionmemd.notes.builtin.shell import Script
from sessionmemd.transcript.dialects import ToolResult

_LINE_BYTES = 200
_LINE_CHARS = 400

# Best first: a line that names the cause, then one that only says that something failed.
_ERROR_LINES = (
    re.compile(
        r"(?:\S+ (?:- )?)?(?:fatal )?error(?: TS\d+| CS\d+|\[\w+\])?: "
        r"(?!could not compile|test failed)"
        r"|(?:E +|Uncaught |Caused by: )?[\w.]*(?:Error|Exception)(?: \[\w+\])?: \S"
        r"|FAILED \S+ - |E {3}\S|panic: |fatal: |thread '.*' .*panicked at |\S+\.go:\d+:\d+: "
        r"|.*: (?:command not found|No such file or directory|Permission denied)$"
    ),
    re.compile(
        r"FAIL(?:ED)?\b|--- FAIL: |not ok \d|[✖✗\u00d7] |\[?ERROR\b|Segmentation fault|error: "
        r"|make(?:\[\d+\])?: \*\*\* |npm (?:ERR!|error) (?:Missing|command (?!failed))"
        r"|(?:.*\W)?[1-9]\d* (?:failed|failing|errors?)\b(?! \w)"
    ),
)
_CUES = re.compile(
    r"rror|RROR|xception|FAIL|fail|atal|panic|not |No such|denied|\.go:|^E |[✖✗\u00d7*]|fault"
)
_STATUS_LINE = re.compile(
    r"(?:Command|Process) exited with code|Exit code|Wall time|Output:|Chunk ID|\(no output\)"
)
_INTERRUPTED = re.compile(r"Command aborted|interrupted by user|user doesn't want to proceed")
_TALLY = re.compile(
    r"\b\d+ (?:tests? )?(?:passed|passing)\b|^Ran \d+ tests?|^Tests run: \d|^\d+ examples?, "
    r"|^. pass \d+|^ok +\S+ +[\d(]"
)


def judge(script: Script, result: ToolResult) -> str | None:
    """Return a command's error, "" if it worked, or None if the user stopped it."""
    if was_interrupted(result.text):
        return None
    # A pipe hides the exit status, so the output has a say too.
    error = error_line(result.text) if script.work else ""
    if error or not result.is_error or script.filtered:
        return error
    return _last_words(result.text) or "no output"


def error_line(output: str) -> str:
    """Return the first line that reports an error, or "" if none does."""
    lines = [line.strip()[:_LINE_CHARS] for line in output.splitlines() if _CUES.search(line)]
    for pattern in _ERROR_LINES:
        for line in lines:
            if pattern.match(line):
                return clip(line, _LINE_BYTES)
    return ""


def _last_words(output: str) -> str:
    """Return the last line that a failed command printed itself, or "" if it printed nothing."""
    for line in reversed(output.splitlines()):
        if any(map(str.isalpha, line)) and not _STATUS_LINE.match(line):
            return clip(line, _LINE_BYTES)
    return ""


def was_interrupted(output: str) -> bool:
    """Say whether the user stopped the call, which is then neither a success nor a failure."""
    return bool(_INTERRUPTED.search(output[-300:]))


def tally(output: str) -> str:
    """Return a test runner's closing count, or ""."""
    for line in reversed(output[-2000:].splitlines()):
        words = " ".join(line.strip("= ").split())
        if _TALLY.search(words):
            return clip(words, 100)
    return ""
