"""A seeded random program: which client does what next."""

import itertools
import random
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from harness import identities, requests
from harness.differential import exclusions
from harness.differential.comparison import Comparison, Coverage
from harness.differential.generator import CREDENTIALS, Generator
from harness.differential.side import Side
from harness.replies import Error, EventType, Reply
from harness.requests import Op, Request
from harness.server import Server

# Nothing may happen by the clock, since the two sides' clocks are not in step.
SETTINGS = {"minSessionTimeout": 600_000, "maxSessionTimeout": 900_000}
PROPERTIES = {
    **identities.SUPER_PROPERTIES,
    **exclusions.PROPERTIES,
    "zookeeper.forceSync": "no",
    "zookeeper.enforceQuota": "true",
    "zookeeper.extendedTypesEnabled": "true",
    "znode.container.checkIntervalMs": 2**31 - 1,
}
CLIENTS = 5
# Always the super user, so that no ACL can lock a part of the tree for good.
JANITOR = 0
ODDNESS = 0.04

_WATCHING = {Op.EXISTS, Op.GET_DATA, Op.GET_CHILDREN, Op.GET_CHILDREN2, Op.ADD_WATCH}
# Each of these costs the connection and spares the session.
_FATAL = (
    requests.check("/"),
    requests.auth("nonesuch", b"x"),
    requests.auth("digest", None),
    requests.truncated(identities.login("x"), 6),
    *map(Request, (0, -1, 10, 999)),
)
_QUOTA_LIMITS = (
    b"count=3,bytes=50",
    b"count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=4",
    b"count=2,bytes=-1=;byteHardLimit=120;countHardLimit=-1",
    b"count=-1,bytes=-1=;byteHardLimit=400;countHardLimit=12",
)


@dataclass
class _Client:
    slot: int
    server: int = 0
    watched: list[str] = field(default_factory=list)


class Program:
    def __init__(self, comparison: Comparison) -> None:
        self._both = comparison
        self._rng = random.Random(comparison.seed)
        self._generator = Generator(self._rng)
        self._server_count = len(comparison.reference.servers)
        self._ensemble = self._server_count > 1
        self._clients = [_Client(slot) for slot in range(CLIENTS)]
        self._last_server = 0
        self._fatal = itertools.cycle(_FATAL)

    def run(self, steps: int) -> None:
        actions: list[tuple[float, Callable[[_Client], None]]] = [
            (90, self._single),
            (4, self._burst),
            (1.2, self._log_in),
            (0.8, self._change_quota),
            (0.8, self._read_quota),
            (1.2, self._reconnect),
            (0.4, self._get_thrown_out),
            (0.6, self._close_session),
        ]
        for client in self._clients:
            self._connect(client, resume=False)
        while self._both.steps < steps:
            client = self._rng.choice(self._clients)
            self._catch_up(client)
            self._generator.weighted(actions)(client)
        for client in self._clients:
            self._catch_up(client)
            self._both.drain(client.slot)
        self._both.compare_trees(exclusions.ignored_paths(self._ensemble))

    def _catch_up(self, client: _Client) -> None:
        """Another server may have taken writes that this one has not applied yet."""
        if client.server != self._last_server:
            self._both.exchange(client.slot, requests.on_path(Op.SYNC, "/"))
            self._last_server = client.server

    def _send(self, client: _Client, *batch: Request, closes: bool = False) -> list[Reply]:
        replies = self._both.exchange(client.slot, *batch, closes=closes)
        for request, reply in zip(batch, replies, strict=False):
            self._generator.learn(client.slot, request, reply)
            if request.opcode in _WATCHING and not request.malformed:
                path, watch = request.arguments
                if isinstance(path, str) and (watch or request.opcode == Op.ADD_WATCH):
                    client.watched.append(path)
        return replies

    def _draw(self, client: _Client, pipelined: bool) -> Request:
        # A write that ZooKeeper gives up on halfway leaves traces until it has been applied.
        self._generator.oddness = 0 if pipelined else ODDNESS
        context = exclusions.Context(self._ensemble, pipelined)
        while exclusions.is_excluded(request := self._generator.request(client.watched), context):
            pass
        return request

    def _single(self, client: _Client) -> None:
        self._send(client, self._draw(client, pipelined=False))

    def _burst(self, client: _Client) -> None:
        count = self._rng.randint(2, 24)
        self._send(client, *(self._draw(client, pipelined=True) for _ in range(count)))

    def _log_in(self, client: _Client) -> None:
        self._send(client, identities.login(self._rng.choice(CREDENTIALS)))

    def _quota_directory(self) -> str:
        return f"/zookeeper/quota{exclusions.QUOTA_ROOT}{self._rng.choice(['', '', '/a'])}"

    def _change_quota(self, client: _Client) -> None:
        """Does what zkCli's setquota and delquota do, whether or not the quota is there."""
        directory, text = self._quota_directory(), self._rng.choice(_QUOTA_LIMITS)
        limits, stats = f"{directory}/zookeeper_limits", f"{directory}/zookeeper_stats"
        establish = [
            requests.create(directory, None),
            requests.create(limits, text),
            requests.create(stats, b"count=0,bytes=0"),
        ]
        remove = [requests.delete(limits), requests.delete(stats)]
        for request in self._rng.choice([establish, [requests.set_data(limits, text)], remove]):
            self._both.exchange(client.slot, request)

    def _read_quota(self, client: _Client) -> None:
        stats = f"{self._quota_directory()}/zookeeper_stats"
        self._both.exchange(client.slot, requests.read(Op.GET_DATA, stats, watch=True))

    def _handshake(
        self, client: _Client, resume: bool, wrong_password: bool = False, last_zxid: int = 0
    ) -> None:
        client.server = self._rng.randrange(self._server_count)
        self._both.connect(
            client.slot,
            server=client.server,
            resume=resume,
            wrong_password=wrong_password,
            last_zxid=last_zxid,
            timeout=self._rng.choice([-1, 0, 700_000, 2**31 - 1]),
            read_only_byte=self._generator.chance(0.5),
        )

    def _connect(self, client: _Client, resume: bool) -> None:
        self._handshake(client, resume)
        self._last_server = -1 if self._ensemble else 0
        self._catch_up(client)
        client.watched = []
        if client.slot == JANITOR:
            self._send(client, identities.login(identities.SUPER))
        elif self._generator.chance(0.7):
            self._log_in(client)

    def _reconnect(self, client: _Client) -> None:
        zxid = self._both.drain(client.slot).zxid
        if self._generator.chance(0.15):
            self._handshake(client, resume=True, wrong_password=True)
        elif self._generator.chance(0.1):
            self._handshake(client, resume=True, last_zxid=2**62)
        watched = client.watched
        self._connect(client, resume=True)
        self._restore_watches(client, watched, max(zxid - self._rng.choice([0, 10, 100]), 1))

    def _restore_watches(self, client: _Client, watched: list[str], zxid: int) -> None:
        context = exclusions.Context(self._ensemble)
        paths = []
        for path in watched[-8:]:
            if not exclusions.is_excluded(requests.set_watches(zxid, [path], [], []), context):
                (probe,) = self._send(client, requests.read(Op.EXISTS, path))
                paths += [path] if exclusions.may_restore_watch(probe.error) else []
        shares = self._rng.choice([(0.4, 0.3, 0.4), (0.4, 0.3, 0.4, 0.15, 0.15)])
        lists = [[path for path in paths if self._generator.chance(share)] for share in shares]
        if self._generator.chance(ODDNESS):
            self._send(client, requests.set_watches(zxid, None, None, None))
        self._send(client, requests.set_watches(zxid, *lists))
        client.watched = paths

    def _get_thrown_out(self, client: _Client) -> None:
        self._both.drain(client.slot)
        self._both.exchange(client.slot, next(self._fatal), closes=True)
        self._connect(client, resume=True)

    def _close_session(self, client: _Client) -> None:
        self._send(client, Request(Op.CLOSE_SESSION), closes=True)
        if self._generator.chance(0.3):
            self._handshake(client, resume=True)
        self._connect(client, resume=False)


def compare(
    reference: Sequence[Server],
    subject: Sequence[Server],
    seed: int,
    steps: int,
    reference_leader: Server | None = None,
) -> Coverage:
    """Runs one program with its clients spread over the servers. Raises Divergence."""
    with ExitStack() as cleanup:
        comparison = Comparison(Side(reference, reference_leader), Side(subject), seed)
        cleanup.callback(comparison.reference.disconnect_all)
        cleanup.callback(comparison.subject.disconnect_all)
        Program(comparison).run(steps)
    return comparison.coverage


def assert_thorough(coverage: Coverage) -> None:
    assert not set(Op) - exclusions.NEVER_SENT - set(coverage.opcodes), coverage
    assert not set(EventType) - set(coverage.events), coverage
    # RuntimeInconsistency only ever follows another error, inside a multi.
    # The others need a moved, read-only or local session, or a required login. The ensemble and
    # security suites set those up.
    out_of_reach = {
        Error.RUNTIME_INCONSISTENCY,
        Error.SESSION_MOVED,
        Error.NOT_READ_ONLY,
        Error.EPHEMERAL_ON_LOCAL_SESSION,
        Error.AUTH_REQUIRED,
    }
    assert not set(Error) - out_of_reach - set(coverage.errors), coverage
    assert coverage.success_share > 0.6, coverage
