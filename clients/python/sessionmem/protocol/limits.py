"""Limits on one request, the same for every daemon."""

REQUEST_BYTES = 64 * 1024 * 1024
NAME_BYTES = 1024
BATCH_ENTRIES = 100_000
NESTING = 200  # What we store must fit in a reply that jq, which stops at 256, can read.
WAIT_SECONDS = 7 * 24 * 3600
