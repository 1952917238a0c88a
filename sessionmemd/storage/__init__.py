"""The disk: one interface to it, and the durable steps built on it."""
