"""A bare connection, written apart from the client so that each checks the other."""

import json
import socket


class Wire:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(60)
        self.socket.connect(str(path))
        self._incoming = self.socket.makefile("rb")

    def send(self, op, **fields):
        self.socket.sendall(json.dumps({"op": op, **fields}).encode() + b"\n")

    def receive(self):
        """Return the next reply line, or None if the daemon has closed the connection."""
        line = self._incoming.readline()
        return json.loads(line) if line else None

    def receive_frame(self):
        return json.loads(self._incoming.read(int.from_bytes(self._incoming.read(4))))

    def ask(self, op, **fields):
        self.send(op, **fields)
        return self.receive()

    def ok(self, op, **fields):
        reply = self.ask(op, **fields)
        assert reply["ok"], reply
        return reply

    def refusal(self, op, **fields):
        reply = self.ask(op, **fields)
        assert not reply["ok"], reply
        return reply["error"]

    def close(self):
        self._incoming.close()
        self.socket.close()


def frame(body):
    return len(body).to_bytes(4) + body
