"""The socket: listener, connections and one handler for each operation."""
