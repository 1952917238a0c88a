"""The daemon. Its public surface is the command and the wire protocol, not these modules."""
