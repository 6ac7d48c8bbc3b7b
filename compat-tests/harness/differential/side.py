"""One side of the comparison: its connections, and their frames made comparable."""

import itertools
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from harness import jute, tree
from harness.client import Client
from harness.differential import exclusions
from harness.jute import Stat
from harness.replies import Event, Handshake, Reply, Result
from harness.requests import Op, Request
from harness.server import Server
from harness.waiting import wait_until

CLOSED = "the server closed the connection"
Observation = Handshake | Reply | Event | str | Exception

_HASH_ORDERED = {Op.GET_CHILDREN, Op.GET_CHILDREN2, Op.GET_EPHEMERALS, Op.WHO_AM_I}


def _now() -> int:
    return time.time_ns() // 1_000_000


class Side:
    """Shows session ids as 1, 2, ..., zxids as counted from the first, and times as 1."""

    def __init__(self, servers: Sequence[Server], leader: Server | None = None) -> None:
        self.servers = servers
        self._leader = leader
        self._clients: dict[int, Client] = {}
        self._sessions: dict[int, Handshake] = {}
        self._session_numbers = {0: 0}
        self._closing_zxids: set[int] = set()
        self._times: dict[int, int] = {}
        self._started = _now()
        with Client(servers[0]) as first:
            self._zxid_base = first.call(Request(Op.PING)).zxid - 1

    def disconnect(self, slot: int) -> None:
        if client := self._clients.pop(slot, None):
            client.disconnect()

    def disconnect_all(self) -> None:
        for slot in list(self._clients):
            self.disconnect(slot)

    def connect(
        self, slot: int, server: int, resume: bool, wrong_password: bool, **options: Any
    ) -> list[Observation]:
        self.disconnect(slot)
        session = self._sessions[slot] if resume else None
        if session and wrong_password:
            session = session._replace(password=bytes(16))
        for _ in range(exclusions.handshake_attempts(self.servers[server], resume)):
            with suppress(ConnectionError):
                client = self._clients[slot] = Client(self.servers[server], session, **options)
                break
        else:
            return [CLOSED]
        granted = client.session
        number = self._session_numbers.setdefault(granted.session_id, len(self._session_numbers))
        if not granted.session_id:
            return [granted, *self.receive(slot, until_closed=True)]
        self._sessions[slot] = granted
        # Passwords follow from ids, so all that can be compared is that one stays the same.
        stable = session is None or session.password == granted.password
        password = bytes(len(granted.password or b"")) if stable else granted.password
        return [granted._replace(session_id=number, password=password)]

    def send(self, slot: int, requests: Sequence[Request]) -> None:
        self._clients[slot].send(*map(self._with_own_zxid, requests))

    def receive(self, slot: int, until_closed: bool) -> list[Observation]:
        """Every frame up to the last reply that is due, or up to the end of the connection."""
        client = self._clients[slot]
        seen: list[Observation] = []
        try:
            while client.unanswered or until_closed:
                request = client.unanswered[0] if client.unanswered else Request(0)
                frame = client.receive()
                if isinstance(frame, Reply) and exclusions.depends_on_timing(request):
                    self._let_leader_apply(frame.zxid)
                seen.append(self._comparable(frame, request.opcode))
        except ConnectionError:
            seen.append(CLOSED)
        except (TimeoutError, ValueError, IndexError) as error:
            # An exception equals no other, so two sides that fail alike do not pass.
            seen.append(error)
        return self._sort_session_endings(seen)

    def _let_leader_apply(self, zxid: int) -> None:
        """A learner can answer a write before its leader has applied it."""
        if leader := self._leader:
            wait_until(lambda: leader.last_zxid() >= zxid, "the leader to apply", 0.001)

    def dump(self) -> tree.Tree:
        with Client(self.servers[0]) as client:
            nodes = tree.dump(client)
        return {path: node._replace(stat=self._stat(node.stat)) for path, node in nodes.items()}

    def _with_own_zxid(self, request: Request) -> Request:
        if request.opcode not in (Op.SET_WATCHES, Op.SET_WATCHES2) or request.malformed:
            return request
        zxid = jute.Reader(request.body).i64()
        return replace(request, body=jute.i64(zxid + self._zxid_base) + request.body[8:])

    def _comparable(self, frame: Reply | Event, opcode: int) -> Reply | Event:
        frame = frame._replace(zxid=self._zxid(frame.zxid))
        if isinstance(frame, Event):
            return frame
        if opcode == Op.CLOSE_SESSION:
            self._closing_zxids.add(frame.zxid)
        return frame._replace(body=self._body(opcode, frame.body))

    def _body(self, opcode: int, body: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(self._field(opcode, value) for value in body)

    def _field(self, opcode: int, value: object) -> object:
        match value:
            case Stat():
                return self._stat(value)
            case Result():
                return value._replace(body=self._body(value.opcode, value.body))
            case list() if opcode in _HASH_ORDERED:
                return sorted(value)
            case list():
                return [self._field(opcode, item) for item in value]
        return value

    def _stat(self, stat: Stat) -> Stat:
        return stat._replace(
            czxid=self._zxid(stat.czxid),
            mzxid=self._zxid(stat.mzxid),
            pzxid=self._zxid(stat.pzxid),
            ctime=self._time(stat.ctime, stat.czxid),
            mtime=self._time(stat.mtime, stat.mzxid),
            ephemeralOwner=self._session_numbers.get(stat.ephemeralOwner, stat.ephemeralOwner),
        )

    def _zxid(self, zxid: int) -> int:
        return zxid - self._zxid_base if zxid > 0 else zxid

    def _time(self, value: int, zxid: int) -> int:
        """Hides a time only if it is recent, and the same wherever its transaction shows."""
        recent = self._started - 60_000 <= value <= _now() + 60_000
        return 1 if recent and self._times.setdefault(zxid, value) == value else value

    def _sort_session_endings(self, seen: list[Observation]) -> list[Observation]:
        """A closing session's nodes go in hash order."""

        def ending(frame: Observation) -> int | None:
            if isinstance(frame, Event) and frame.zxid in self._closing_zxids:
                return frame.zxid
            return None

        ordered: list[Observation] = []
        for zxid, group in itertools.groupby(seen, ending):
            frames = list(group)
            ordered += frames if zxid is None else sorted(frames, key=repr)
        return ordered
