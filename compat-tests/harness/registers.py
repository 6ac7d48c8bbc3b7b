"""Clients on every server that use a few nodes as registers, and record what they see."""

import itertools
import random
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Self

from harness.client import Client
from harness.history import ANY_VERSION, Operation
from harness.replies import Error
from harness.requests import Op, on_path, read, set_data
from harness.server import Server
from harness.waiting import wait_until

# The share of reads for each client of a server. One only reads, so that no stuck write keeps
# it from asking a deposed leader.
_READ_SHARES = 0.3, 0.3, 1.0
_PATIENCE_SECONDS = 3
_PACE_SECONDS = 0.01


class Record(NamedTuple):
    operation: Operation
    server: Server
    epoch: int | None  # That of the reply, or for a read, of the reply to its sync.


class Registers:
    """Runs from `with` to its end. `keys` may be replaced meanwhile."""

    def __init__(self, servers: Sequence[Server], keys: Sequence[str], seed: int) -> None:
        self.keys = keys
        self.records: list[Record] = []
        self._versions: dict[str, int] = {}
        self._values = itertools.count(1)
        self._done = threading.Event()
        clients = list(itertools.product(servers, _READ_SHARES))
        self._pool = ThreadPoolExecutor(len(clients))
        self._clients = [
            self._pool.submit(self._work, server, share, random.Random(f"{seed}/{n}"))
            for n, (server, share) in enumerate(clients)
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._pool.shutdown()
        for client in self._clients:
            client.result()

    def wait_for_writes(self, servers: Sequence[Server], count: int) -> None:
        """Waits until that many new writes have succeeded through each of the servers."""
        first, now = len(self.records), time.monotonic_ns()

        def is_done(server: Server) -> bool:
            operations = (each.operation for each in self.records[first:] if each.server is server)
            new = [op for op in operations if op.is_write and op.outcome == "ok" and op.start > now]
            return len(new) >= count

        for server in servers:
            wait_until(partial(is_done, server), f"writes through {server}", 0.1)

    def _work(self, server: Server, read_share: float, rng: random.Random) -> None:
        while not self._done.wait(10 * _PACE_SECONDS):
            with suppress(OSError), Client(server, patience=_PATIENCE_SECONDS) as client:
                while not self._done.wait(rng.uniform(0, 2 * _PACE_SECONDS)):
                    key = rng.choice(self.keys)
                    if rng.random() < read_share:
                        self.read(server, client, key)
                    else:
                        expected = rng.choice([ANY_VERSION, self._versions.get(key, 0)])
                        self.write(server, client, key, expected)

    def read(self, server: Server, client: Client, key: str) -> None:
        start = time.monotonic_ns()
        client.send(on_path(Op.SYNC, key), read(Op.GET_DATA, key))
        synced, reply = client.next_reply(), client.next_reply()
        assert synced.error == reply.error == Error.OK, f"{server}: {synced}, {reply}"
        data, stat = reply.body
        operation = Operation(key, False, int(data), start, time.monotonic_ns(), stat.version)
        self.records.append(Record(operation, server, synced.zxid >> 32))

    def write(self, server: Server, client: Client, key: str, expected: int = ANY_VERSION) -> None:
        value, start = next(self._values), time.monotonic_ns()
        operation = Operation(key, True, value, start, start, expected=expected, outcome="unknown")
        epoch = None
        try:
            reply = client.call(set_data(key, b"%d" % value, expected))
            assert reply.error in (Error.OK, Error.BAD_VERSION), f"{server}: {reply}"
            epoch = reply.zxid >> 32
            operation = operation._replace(end=time.monotonic_ns(), outcome="refused")
            if reply.error == Error.OK:
                self._versions[key] = version = reply.body[0].version
                operation = operation._replace(outcome="ok", version=version)
        finally:
            self.records.append(Record(operation, server, epoch))
