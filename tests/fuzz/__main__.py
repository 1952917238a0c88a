"""Fuzz the parsers with atheris, one after another. A failing input is saved, and ends the run.

    python -m tests.fuzz [TARGET...] [--seconds N]

An input fails if the parser raises, hangs or takes too much memory, or if a longer version of it
takes time out of proportion. Add it to FINDINGS in test_parsers.py.
"""

import argparse
import gc
import subprocess
import sys
import time
import zlib
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["sessionmemd", "sessionmem"]):
    from tests.fuzz.targets import FRAGMENTS, TARGETS, examples, stretch

_STRETCHED_ONE_IN = 16
_STRETCHED_CHARS = 8000
_SUSPECT_SECONDS = 0.02
# Four times the text takes a quadratic parser 16 times as long.
_LONGER, _MOST_GROWTH = 4, 11


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(TARGETS)} (default: all)")
    parser.add_argument("--seconds", type=int, default=180, help="for each target")
    parser.add_argument("--folder", type=Path, default=Path(".fuzz"), help="for its inputs")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()!r}")
    if len(options.targets) == 1:
        _fuzz(options.targets[0], options.seconds, options.folder)
    for name in options.targets or TARGETS:  # libFuzzer ends its process, so each gets its own.
        settings = [f"--seconds={options.seconds}", f"--folder={options.folder}"]
        if subprocess.run([sys.executable, "-m", "tests.fuzz", name, *settings]).returncode:
            sys.exit(f"{name} has failed on an input, which is saved in {options.folder}")


def _fuzz(name, seconds, folder):
    corpus, dictionary = folder / name, folder / "fragments"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(examples(name, 100)):
        (corpus / f"example-{number}").write_bytes(text.encode())
    escaped = ("".join(f"\\x{byte:02x}" for byte in each.encode()) for each in FRAGMENTS)
    dictionary.write_text("".join(f'"{each}"\n' for each in escaped))
    limits = [f"-max_total_time={seconds}", "-rss_limit_mb=1024", "-timeout=60"]
    files = [f"-dict={dictionary}", f"-artifact_prefix={folder}/{name}-", str(corpus)]
    atheris.Setup([name, *limits, *files], lambda data: _try(TARGETS[name], data))
    gc.freeze()
    atheris.Fuzz()


def _try(target, data):
    text = data.decode(errors="replace")
    target(text)
    if zlib.crc32(data) % _STRETCHED_ONE_IN:
        return
    short = _time(target, stretch(text, _STRETCHED_CHARS))
    if short > _SUSPECT_SECONDS:
        longer = stretch(text, _LONGER * _STRETCHED_CHARS)
        # A noisy machine is seldom slow three times in a row.
        is_slow = all(_time(target, longer) > _MOST_GROWTH * short for _ in range(3))
        assert not is_slow, f"the time is out of proportion for stretch({text!r}, …)"


def _time(target, text):
    started = time.process_time()
    target(text)
    return time.process_time() - started


if __name__ == "__main__":
    main()
