"""A client that does as little as it can, so that Python is not what is measured."""

import socket
import struct
import threading
from collections.abc import Iterable

from harness import jute
from harness.ports import HOST
from harness.requests import Request
from harness.server import Server

TIMEOUT_MS = 600_000
_HEAD = struct.Struct(">i12xi")


def frames(requests: Iterable[Request]) -> bytes:
    return b"".join(jute.buffer(jute.i32(1) + jute.i32(it.opcode) + it.body) for it in requests)


class Bare:
    """Sends its handshake at once. `greeted` waits for the answer."""

    def __init__(self, server: Server, ticket: bytes = bytes(8) + jute.buffer(bytes(16))) -> None:
        self.socket = socket.socket()
        self.socket.connect((HOST, server.port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.socket.sendall(jute.buffer(bytes(12) + jute.i32(TIMEOUT_MS) + ticket + b"\0"))
        self._input = bytearray()

    def greeted(self) -> bytes:
        """The ticket with which the session can be resumed."""
        answer = self.socket.recv(41, socket.MSG_WAITALL)
        if len(answer) < 41 or answer[8:12] == bytes(4):
            raise ConnectionError("the server refused the session")
        return answer[12:40]

    def receive(self, count: int) -> None:
        """So many replies or events, none of them an error."""
        data, at = self._input, 0
        while count:
            if len(data) - at >= _HEAD.size:
                length, error = _HEAD.unpack_from(data, at)
                assert error == 0, f"a request failed with {error}"
                if at + 4 + length <= len(data):
                    at, count = at + 4 + length, count - 1
                    continue
            del data[:at]
            more, at = self.socket.recv(1 << 16), 0
            if not more:
                raise ConnectionError("the server closed the connection")
            data += more
        del data[:at]

    def exchange(self, requests: bytes, replies: int) -> None:
        sender = threading.Thread(target=self.socket.sendall, args=(requests,))
        sender.start()
        self.receive(replies)
        sender.join()

    def call(self, request: Request) -> None:
        self.socket.sendall(frames([request]))
        self.receive(1)


def connected(server: Server) -> Bare:
    client = Bare(server)
    client.greeted()
    return client
