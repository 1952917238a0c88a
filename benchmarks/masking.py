"""What does masking cost, and what does it hide in conversations that hold no real secret?

    python -m benchmarks.masking [SHARED_DIR] [--list]

The publishers of the real history took its secrets out, so all that is masked in it is a test's
made-up value or a false alarm. `--list` prints each, to be judged by reading.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.data import require_data
from sessionmemd.formats import read_message
from sessionmemd.formats.fields import decode_object
from sessionmemd.masking import Masker, find_secrets, issuers
from sessionmemd.transcript.secrets import secrets_of


def measure_start() -> None:
    started = time.process_time()
    find_secrets("ghp_" + "a1" * 18)
    print(f"first use: {1000 * (time.process_time() - started):.0f} ms")


def read_conversations(folder: Path) -> Iterator[tuple[Masker, list[str]]]:
    for path in sorted(folder.rglob("*.jsonl")):
        lines = path.read_text(errors="replace").split("\n")
        messages = [read_message("", decode_object(line)) for line in lines]
        known = frozenset[str]().union(*map(secrets_of, messages))
        yield Masker(known), [text for message in messages if (text := message.full_text())]


def count_masks(folder: Path) -> dict[str, Counter[str]]:
    masks: dict[str, Counter[str]] = {"by issuer": Counter(), "by place or label": Counter()}
    masks["as an echo"] = Counter()
    all_cues = set(issuers.cues())
    seconds, chars, count = 0.0, 0, 0
    for masker, texts in read_conversations(folder):
        started = time.process_time()
        found = [masker.find(text) for text in texts]
        seconds += time.process_time() - started
        chars, count = chars + sum(map(len, texts)), count + len(texts)
        for text, spans in zip(texts, found, strict=True):
            if not spans:
                continue
            keys = {start for start, _ in issuers.find_keys(text, all_cues)}
            direct = {start for start, _ in find_secrets(text)}
            for start, end in spans:
                kind = "by place or label" if start in direct else "as an echo"
                masks["by issuer" if start in keys else kind][text[start:end]] += 1
    print(f"{count} messages, {chars / 1e6:.1f} MB of text, {chars / 1e6 / seconds:.0f} MB/s")
    return masks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--list", action="store_true")
    arguments = parser.parse_args()
    require_data(arguments.shared, "history")
    measure_start()
    for kind, values in count_masks(arguments.shared / "history").items():
        print(f"{kind}: {values.total()} masks of {len(values)} values")
        for value, times in values.most_common() if arguments.list else ():
            print(f"  {times:4} {value[:100]!r}")


if __name__ == "__main__":
    main()
