"""What `sessionmemd demo` runs: its steps, a daemon of its own, and a sample session."""

from pathlib import Path

SAMPLE = Path(__file__).with_name("sample.jsonl")
