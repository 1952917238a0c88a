"""The wire protocol, free of IO, so that one implementation serves the daemon and its clients."""
