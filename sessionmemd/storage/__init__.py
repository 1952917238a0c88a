"""The disk: one interface for every write, and the durable steps built on it."""
