"""The messages of the election port."""

import socket

from harness.jute import Reader, i32, i64, string
from harness.ports import HOST
from harness.waiting import wait_until

_ONE_ADDRESS = -65536
LOOKING, FOLLOWING, LEADING = range(3)


def opening(myid: int, port: int) -> bytes:
    return i64(_ONE_ADDRESS) + i64(myid) + string(f"{HOST}:{port}")


def vote(myid: int, round_: int, state: int = LOOKING) -> bytes:
    """The body of a frame in which a server with no history votes for itself."""
    return i32(state) + i64(myid) + i64(0) + i64(round_) + i64(0) + i32(2) + string("version=0")


def receive(stream: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count:
        if not (more := stream.recv(count - len(data))):
            raise ConnectionError("the peer closed the connection")
        data += more
    return data


def _receive_frame(stream: socket.socket) -> Reader:
    return Reader(receive(stream, int.from_bytes(receive(stream, 4))))


def skip_opening(stream: socket.socket) -> None:
    receive(stream, 16)
    _receive_frame(stream)


def receive_leader(stream: socket.socket) -> int:
    """The id that the next vote names."""
    frame = _receive_frame(stream)
    _state, leader = frame.i32(), frame.i64()
    return leader


def wait_for_state(stream: socket.socket, state: int) -> None:
    def is_next() -> bool:
        return _receive_frame(stream).i32() == state

    wait_until(is_next, f"a vote in state {state}")
