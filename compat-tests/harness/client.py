"""A raw-socket client that hides nothing and retries nothing."""

import itertools
import socket
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Self

from harness import jute, replies
from harness.jute import Reader
from harness.ports import HOST
from harness.replies import Error, Event, Handshake, Reply
from harness.requests import Op, Request, on_path, read
from harness.server import Server
from harness.waiting import PATIENCE_SECONDS, wait_until

_FIXED_XIDS: dict[int, int] = {Op.PING: -2, Op.AUTH: -4, Op.SET_WATCHES: -8, Op.SET_WATCHES2: -8}


class Client:
    """One connection. Once the server has closed it, receiving raises ConnectionError."""

    def __init__(
        self,
        server: Server,
        resume: Handshake | None = None,
        timeout: int = 40_000,
        last_zxid: int = 0,
        read_only_byte: bool = True,
        read_only: bool = False,
        patience: float = PATIENCE_SECONDS,
    ) -> None:
        self._socket = socket.create_connection((HOST, server.port), patience)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._input = self._socket.makefile("rb")
        self._xids = itertools.count(1)
        self.unanswered: deque[Request] = deque()
        session_id, password = (resume.session_id, resume.password) if resume else (0, bytes(16))
        hello = jute.i32(0) + jute.i64(last_zxid) + jute.i32(timeout) + jute.i64(session_id)
        hello += jute.buffer(password) + (jute.boolean(read_only) if read_only_byte else b"")
        try:
            self._write(jute.buffer(hello))
            self.session = replies.decode_handshake(self._read_frame())
        except OSError:
            self.disconnect()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        """Drops the connection and leaves the session open."""
        self._input.close()
        self._socket.close()

    def _write(self, frames: bytes) -> None:
        self._socket.sendall(frames)

    def _read_exactly(self, count: int) -> bytes:
        data = self._input.read(count)
        if len(data) < count:
            raise ConnectionError("the server closed the connection")
        return data

    def _read_frame(self) -> Reader:
        return Reader(self._read_exactly(int.from_bytes(self._read_exactly(4))))

    def send(self, *requests: Request) -> None:
        """Sends the requests in one write."""
        frames = b""
        for request in requests:
            xid = _FIXED_XIDS.get(request.opcode) or next(self._xids)
            frames += jute.buffer(jute.i32(xid) + jute.i32(request.opcode) + request.body)
        self.unanswered.extend(requests)
        self._write(frames)

    def receive(self) -> Reply | Event:
        opcode = self.unanswered[0].opcode if self.unanswered else 0
        frame = replies.decode(self._read_frame(), opcode)
        if isinstance(frame, Reply):
            self.unanswered.popleft()
        return frame

    def next_reply(self) -> Reply:
        """Skips events."""
        while isinstance(frame := self.receive(), Event):
            pass
        return frame

    def call(self, request: Request) -> Reply:
        self.send(request)
        return self.next_reply()

    def pipeline(self, requests: Iterable[Request], window: int = 100) -> Iterator[Reply]:
        """Yields each request's reply, with up to `window` requests in flight."""
        for request in requests:
            self.send(request)
            if len(self.unanswered) >= window:
                yield self.next_reply()
        while self.unanswered:
            yield self.next_reply()

    def run(self, requests: Iterable[Request]) -> list[tuple[Any, ...]]:
        """Pipelines requests that must succeed, and returns the bodies of their replies."""
        sent = list(requests)
        answers = list(self.pipeline(sent))
        for request, reply in zip(sent, answers, strict=True):
            assert reply.error == Error.OK, f"{request} failed with {reply.error}"
        return [reply.body for reply in answers]

    def must(self, request: Request) -> tuple[Any, ...]:
        return self.run([request])[0]

    def sync(self) -> None:
        self.must(on_path(Op.SYNC, "/"))

    def exists(self, path: str) -> bool:
        return self.call(read(Op.EXISTS, path)).error != Error.NO_NODE

    def wait_until_gone(self, path: str) -> None:
        wait_until(lambda: not self.exists(path), f"{path} to go")
