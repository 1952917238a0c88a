"""One owner per session: its write lock, lease and cached index."""
