"""Clients that write, read, watch and come and go, and remember what they were told."""

import random
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from harness.client import Client
from harness.replies import Error
from harness.requests import Flags, Op, Request, create, delete, multi, read, set_data
from harness.server import Server

WRITERS = [f"/writer-{n}" for n in range(3)]
MEMBERS = "/members"
# Each writer keeps this many of its latest entries.
KEPT = 200
BATCH = 20
_VALUE = bytes(4000)


class Load:
    def __init__(self, servers: Sequence[Server]) -> None:
        self.acknowledged = dict.fromkeys(WRITERS, 0)
        self.tally: Counter[str] = Counter()
        self.losses: list[str] = []
        self._servers = servers
        self._done = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        with Client(self._servers[0], timeout=2000) as client:
            client.run(create(path) for path in [*WRITERS, MEMBERS])
        with ThreadPoolExecutor(len(WRITERS) + 3) as pool:
            work = [pool.submit(self._visit, self._write, path) for path in WRITERS]
            work += [pool.submit(self._visit, self._watch, path) for path in WRITERS[:2]]
            work.append(pool.submit(self._visit, self._come_and_go, MEMBERS))
            try:
                yield
            finally:
                self._done.set()
        for each in work:
            each.result()

    def _visit(self, work: Callable[[Client, str], None], path: str) -> None:
        while not self._done.wait(0.02):
            server = random.choice(self._servers)
            with suppress(OSError), Client(server, timeout=2000, patience=1.5) as client:
                self.tally["sessions"] += 1
                work(client, path)

    def check(self, client: Client, path: str) -> int:
        """The writer's count, which its version and its entries must bear out."""
        floor = self.acknowledged[path]
        client.sync()
        names, stat = client.must(read(Op.GET_CHILDREN2, path))
        count: int = stat.version
        if count < floor or sorted(map(int, names)) != list(range(max(0, count - KEPT), count)):
            self.losses.append(f"{path} is at {count} with {len(names)} entries, after {floor}")
        return count

    def _write(self, client: Client, path: str) -> None:
        def step(n: int) -> Request:
            oldest = [delete(f"{path}/{n - KEPT}")] if n >= KEPT else []
            return multi(set_data(path, b"", n), create(f"{path}/{n}", _VALUE), *oldest)

        count = self.check(client, path)
        while not self._done.wait(0.03):
            for reply in client.pipeline(map(step, range(count, count + BATCH))):
                # A write of an earlier session may have come between, or this one has expired.
                if reply.error != Error.OK or any(it.error for it in reply.body[0][:-1]):
                    return
                count += 1
                self.acknowledged[path] = count
                self.tally["acknowledged writes"] += 1

    def _watch(self, client: Client, path: str) -> None:
        seen = 0
        while not self._done.wait(0.02):
            client.must(read(Op.GET_CHILDREN, MEMBERS, watch=True))
            for _, stat in client.run([read(Op.GET_DATA, path, watch=True)] * BATCH):
                if stat.version < seen:
                    self.losses.append(f"{path} went back from {seen} to {stat.version}")
                seen = stat.version
            self.tally["reads"] += BATCH + 1

    def _come_and_go(self, client: Client, path: str) -> None:
        client.call(create(f"{path}/m-", flags=Flags.EPHEMERAL_SEQUENTIAL))
        client.call(read(Op.EXISTS, f"/absent-{client.session.session_id}", watch=True))
        # The others are left to expire.
        if random.random() < 0.5:
            client.call(Request(Op.CLOSE_SESSION))
