"""Partitions without privileges: each member reaches each other one through its own proxies."""

import itertools
import math
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Self

from harness import election
from harness.ensemble import Ensemble, Peer
from harness.ports import HOST
from harness.server import Server

# A proxy cannot refuse a dial, so it retries for a leader that binds late, as the dialler would.
_DIAL_ATTEMPTS, _DIAL_INTERVAL = 20, 0.05

Route = tuple[Server, Server]


class Network:
    """Rewrites every member's zoo.cfg. Bytes that may not pass wait, as they do in TCP."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._servers = list(ensemble.servers)
        self._changed = threading.Condition()
        self._allowances: dict[Route, float] = {}
        self._listeners: list[socket.socket] = []
        self._streams: set[socket.socket] = set()
        self._views: dict[Route, Peer] = {}
        for source, target in itertools.permutations(self._servers, 2):
            peer = ensemble.peers[target]
            self._views[source, target] = replace(
                peer,
                quorum_port=self._listen((source, target), peer.quorum_port, votes=False),
                election_port=self._listen((source, target), peer.election_port, votes=True),
            )
        for server in self._servers:
            ensemble.configure(server, *(v for (s, _), v in self._views.items() if s is server))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _shut(*self._listeners, *self._streams.copy())
        self.heal()

    def cut(self, source: Server, target: Server, after: int = 0) -> None:
        """Stops one direction, once about `after` more bytes have passed."""
        with self._changed:
            self._allowances[source, target] = after

    def is_cut(self, source: Server, target: Server) -> bool:
        return self._allowances.get((source, target), math.inf) <= 0

    def isolate(self, *side: Server) -> None:
        for inside, outside in itertools.product(side, set(self._servers) - set(side)):
            self.cut(inside, outside)
            self.cut(outside, inside)

    def heal(self) -> None:
        with self._changed:
            self._allowances.clear()
            self._changed.notify_all()

    def _listen(self, route: Route, port: int, votes: bool) -> int:
        own_port = route[0].ports.reserve()
        listener = socket.create_server((HOST, own_port))
        self._listeners.append(listener)

        def accept() -> None:
            with listener:
                while True:
                    near, _ = listener.accept()
                    _spawn(self._relay, near, route, port, votes)

        _spawn(accept)
        return own_port

    def _relay(self, near: socket.socket, route: Route, port: int, votes: bool) -> None:
        with near:
            self._wait_to_pass(route, 0)
            with _dial(port) as far:
                if votes:
                    # Java calls back at the address in the opening, which would evade the proxy.
                    caller = self._views[route[1], route[0]]
                    election.skip_opening(near)
                    far.sendall(election.opening(caller.myid, caller.election_port))
                self._streams |= {near, far}
                back = _spawn(self._pump, far, near, (route[1], route[0]))
                self._pump(near, far, route)
                back.join()
                self._streams -= {near, far}

    def _pump(self, source: socket.socket, target: socket.socket, route: Route) -> None:
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while data := source.recv(65536):
                self._wait_to_pass(route, len(data))
                target.sendall(data)
        self._wait_to_pass(route, 0)
        _shut(source, target)

    def _wait_to_pass(self, route: Route, count: int) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.is_cut(*route))
            if route in self._allowances:
                self._allowances[route] -= count


def _dial(port: int) -> socket.socket:
    for _ in range(_DIAL_ATTEMPTS):
        with suppress(ConnectionRefusedError):
            return socket.create_connection((HOST, port))
        time.sleep(_DIAL_INTERVAL)
    raise ConnectionRefusedError


def _shut(*sockets: socket.socket) -> None:
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


def _spawn(work: Callable[..., None], *arguments: object) -> threading.Thread:
    def run() -> None:
        with suppress(OSError):
            work(*arguments)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread
