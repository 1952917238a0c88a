"""Notes on each conversation, kept in the background, and the compaction built on them."""
