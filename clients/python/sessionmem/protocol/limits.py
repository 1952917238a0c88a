"""Limits on one request, the same for every daemon."""

import re

REQUEST_BYTES = 64 * 1024 * 1024
NAME_BYTES = 1024
NOT_IN_A_NAME = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
BATCH_ENTRIES = 100_000
NESTING = 200  # What we store must fit in a reply that jq, which stops at 256, can read.
BRIEF_SECONDS = 0.45  # How long `brief` waits by default: an agent's start waits for it.
LEARN_SECONDS = 1800
MEMORIES_SECONDS = 20.0  # A list is for reading, and half of it would mislead.
PIN_BYTES = 2000
PINS = 500  # In one project.
WAIT_SECONDS = 7 * 24 * 3600
