"""Finds the line that matters in what a command printed. Only that line is masked."""

import re

from sessionmemd.extract.sentences import clip, safe
from sessionmemd.masking import visible

_LINE_BYTES = 200
_LINE_CHARS = 400
_END_CHARS = 4000

# Lines that name a cause: compilers and linters, exceptions, test assertions, the system.
_CAUSE = re.compile(
    r"(?:\S+ (?:- )?)?(?:fatal )?error(?: TS\d+| CS\d+|\[\w+\])?: (?!could not compile|test failed)"
    r"|(?:Uncaught |Caused by: )?[\w.]*(?:Error|Exception)(?: \[\w+\])?: \S"
    r"|\*\* \(\w+\) |E {2,}\S|panic: |fatal: |thread '.*' .*panicked at |\S+\.go:\d+:\d+: "
    r"|.*: (?:command not found|No such file or directory|Permission denied)$"
)
# Lines that only say that something failed.
_FAILURE = re.compile(
    r"FAIL(?:ED)?\b|--- FAIL: |not ok \d|[✖✗] (?!0 )|\[?ERROR\b|Segmentation fault|error: "
    r"|make(?:\[\d+\])?: \*\*\* |npm (?:ERR!|error) (?:Missing|command (?!failed))"
    r"|(?:.*\W)?[1-9]\d* (?:failed|failing|failures?|errors?)\b(?! (?!in )\w)"
)
# Few lines have any of these, and the others need not meet the slower patterns.
_CUES = (
    *("rror", "RROR", "xception", "FAIL", "fail", "atal", "panic", "such", "denied", ".go:"),
    *("✖", "✗", "**", "fault", "not ", "E  "),
)
# Rust and Go give the place, or the cause, on the line below.
_SEQUEL = re.compile(r"--> \S+|\S+_test\.go:\d+: .*")
_FAILED_TEST = re.compile(r"^(?:FAILED \S{1,200}::|FAIL: )(\w{1,100})", re.MULTILINE)
_STATUS_LINE = re.compile(
    r"(?:Command|Process) exited with code|Exit code|Wall time|Output:|Chunk ID|\(no output\)"
    r"|Original token count|Command: |Script completed|\(Bash completed|Shell cwd was reset"
)
_INTERRUPTED = re.compile(
    r"aborted|interrupted by user|user doesn't want|rejected by user|<tool_use_error>|\^C"
    r"|(?:write_stdin|exec_command) failed"
)
_GO_PASSED = re.compile(r"^ok +\t", re.MULTILINE)
_NONE_FAILED = re.compile(r"(?:^|[,;|] ) ?0 fail(?:ed|ures|ing)?\b", re.MULTILINE)
_SOME_FAILED = re.compile(r"\b[1-9]\d* (?:fail|error)|FAIL|exited with code [1-9]")
_TALLY = re.compile(
    r"\b\d+ (?:tests? )?(?:passed|passing)\b|^Ran \d+ tests?|^Tests run: \d"
    r"|^\d+ (?:examples?|tests?), |^. pass \d+"
)


def ends_of(output: str) -> str:
    """Return the first and the last whole lines of `output`, which the other functions read."""
    if len(output) > 2 * _END_CHARS:
        head = output[:_END_CHARS].rpartition("\n")[0]
        output = head + "\n" + output[-_END_CHARS:].partition("\n")[2]
    # Only the whole of a private key tells what its lines are.
    return safe(output, len(output)) if "PRIVATE KEY" in output else visible(output)


def excerpt(line: str) -> str:
    return clip(safe(line, _LINE_CHARS * 4), _LINE_BYTES)


def command_error(output: str, *, failed: bool) -> str:
    """Return the error with which a command failed, or "" if it worked.

    A pipe hides the exit status and some dialects have none, so the output has a say too.
    """
    lines = _lines(output)
    failure = _first(_FAILURE, lines)
    # Tests that pass may still log errors.
    if failure and not failed and _NONE_FAILED.search(output) and not counts_failures(output):
        return ""
    if not (failed or failure) and (tally(output) or _GO_PASSED.search(output)):
        return ""
    error = _first(_CAUSE, lines) or failure
    if error and (test := _FAILED_TEST.search(output)) and test[1] not in error:
        return f"{excerpt(test[1])}: {error}"
    return (error or last_words(output) or "no output") if failed else error


def counts_failures(output: str) -> bool:
    """Say whether a runner's own verdict is bad. An "error:" may be only what a test logged."""
    return bool(_SOME_FAILED.search(output))


def error_line(output: str) -> str:
    """Return the first line that reports an error, or "" if none does."""
    lines = _lines(output)
    return _first(_CAUSE, lines) or _first(_FAILURE, lines)


def was_interrupted(output: str) -> bool:
    """Say whether the call was stopped or never ran, and so neither worked nor failed."""
    return bool(_INTERRUPTED.search(output[:200]) or output.endswith("Command aborted"))


def tally(output: str) -> str:
    """Return a test runner's closing count, or ""."""
    for line in reversed(output.splitlines()[-12:]):
        words = " ".join(line.strip("= ").split())
        if _TALLY.search(words[:_LINE_CHARS]):
            return excerpt(words)
    return ""


def _lines(output: str) -> list[tuple[str, str]]:
    """Return each line that may report an error, with the line after it."""
    cues = [cue for cue in _CUES if cue in output]
    lines = output.splitlines() if cues else []
    hits = sorted({n for cue in cues for n, line in enumerate(lines) if cue in line})
    return [(lines[n].strip(), "".join(lines[n + 1 : n + 2]).strip()) for n in hits]


def _first(pattern: re.Pattern[str], lines: list[tuple[str, str]]) -> str:
    for line, following in lines:
        if pattern.match(line[:_LINE_CHARS]):
            goes_on = line.endswith(":") or _SEQUEL.fullmatch(following)
            return excerpt(f"{line} {following}" if goes_on else line).removeprefix("E ")
    return ""


def last_words(output: str) -> str:
    """Return the last line that the command itself printed, or ""."""
    for line in reversed(output.splitlines()):
        if any(map(str.isalpha, line)) and not _STATUS_LINE.match(line):
            return excerpt(line)
    return ""
