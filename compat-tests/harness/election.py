"""The messages of the election port."""

import socket

from harness.jute import Reader, i32, i64, string
from harness.ports import HOST

_ONE_ADDRESS = -65536
_LOOKING = 0


def opening(myid: int, port: int) -> bytes:
    return i64(_ONE_ADDRESS) + i64(myid) + string(f"{HOST}:{port}")


def vote(myid: int, round_: int) -> bytes:
    """The body of a frame in which a server with no history votes for itself."""
    return i32(_LOOKING) + i64(myid) + i64(0) + i64(round_) + i64(0) + i32(2) + string("version=0")


def _receive(stream: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count:
        if not (more := stream.recv(count - len(data))):
            raise ConnectionError("the peer closed the connection")
        data += more
    return data


def _receive_frame(stream: socket.socket) -> Reader:
    return Reader(_receive(stream, int.from_bytes(_receive(stream, 4))))


def skip_opening(stream: socket.socket) -> None:
    _receive(stream, 16)
    _receive_frame(stream)


def receive_leader(stream: socket.socket) -> int:
    """The id that the next vote names."""
    frame = _receive_frame(stream)
    _state, leader = frame.i32(), frame.i64()
    return leader
