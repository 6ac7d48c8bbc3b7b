"""What the members of an ensemble hold, and how they came by it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import takewhile
from threading import Event

from harness import tree, workloads
from harness.client import Client
from harness.replies import Error
from harness.requests import Flags, Op, Request, create
from harness.server import Server
from harness.waiting import wait_until

CONFIG = "/zookeeper/config"
# Short ticks for prompt expiry. initLimit outlasts a test's patience, so that an election which
# goes astray fails the test instead of being retried.
SETTINGS = {"tickTime": 250, "initLimit": 480, "syncLimit": 40, "maxSessionTimeout": 600_000}
PROPERTIES = {**workloads.PROPERTIES, "zookeeper.preAllocSize": 256}

_SYNCS = {
    "DIFF": "sends a DIFF|Getting a diff from",
    "TRUNC": "sends a TRUNC|Truncating log to get in sync",
    "SNAP": "sends a SNAP|Getting a snapshot from",
}


def syncs(server: Server) -> list[str]:
    """How the server was brought up to date, each time since its last launch."""
    pattern = "|".join(f"(?P<{name}>{text})" for name, text in _SYNCS.items())
    return [str(match.lastgroup) for match in re.finditer(pattern, server.latest_log())]


def learners(server: Server) -> set[int]:
    """The ids of all whom the server ever began to bring up to date."""
    pattern = r"(?:Sending server|Synchronizing with Learner sid:) (\d+)"
    return set(map(int, re.findall(pattern, server.log())))


@contextmanager
def session(server: Server) -> Iterator[Client]:
    """A client whose session is closed afterwards, so that its expiry is no later write."""
    with Client(server, timeout=workloads.SESSION_TIMEOUT) as client:
        yield client
        client.must(Request(Op.CLOSE_SESSION))


def write_through(*servers: Server) -> list[str]:
    """Waits for each server to serve, and creates a node through it. Returns the paths."""
    paths: list[str] = []
    for server in servers:
        server.wait_for_mode("leader", "follower", "observer")
        with session(server) as client:
            paths += client.must(create("/written-", b"data", flags=Flags.SEQUENTIAL))
    return paths


@contextmanager
def load(server: Server, writes: Iterable[Request], head_start: int) -> Iterator[None]:
    """Writes in the background, `head_start` times before the block. All must succeed."""
    flowing, done = Event(), Event()

    def write() -> None:
        with session(server) as client:
            replies = client.pipeline(takewhile(lambda _: not done.is_set(), writes))
            for count, reply in enumerate(replies, start=1):
                assert reply.error == Error.OK
                if count == head_start:
                    flowing.set()

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            wait_until(lambda: flowing.is_set() or writer.done(), "the first writes")
            yield
        finally:
            done.set()
        writer.result()


def _dump(server: Server, same_view: bool) -> tree.Tree:
    server.wait_for_mode()
    with session(server) as client:
        client.sync()
        nodes = tree.dump(client)
    config = nodes.pop(CONFIG)
    if same_view:
        # Each server stamps this node with its own clock.
        nodes[CONFIG] = config._replace(stat=config.stat._replace(mtime=0))
    return nodes


def assert_agree(servers: Sequence[Server], same_view: bool = True) -> tree.Tree:
    """Returns the one tree that all hold. Without `same_view`, their member lists may differ."""
    first, *others = (_dump(server, same_view) for server in servers)
    for server, nodes in zip(servers[1:], others, strict=True):
        differences = tree.differences(first, nodes)
        assert not differences, f"from {servers[0]} to {server}: {differences}"
    for server in servers:
        assert not server.digest_mismatches(), f"{server}: {server.digest_mismatches()}"
    return first
