"""The daemon. Its public surface is the command and the wire protocol, not these modules."""

__version__ = "0.2.0"
