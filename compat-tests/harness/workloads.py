"""Writes that fill a data directory with everything its formats can hold."""

import random
from collections.abc import Iterator
from contextlib import suppress

from harness.client import Client
from harness.identities import SUPER_PROPERTIES, digest_acl, login
from harness.jute import Acl
from harness.replies import Error, Handshake
from harness.requests import (
    OPEN,
    READ,
    Flags,
    Op,
    Request,
    check,
    create,
    delete,
    multi,
    set_acl,
    set_data,
)
from harness.server import Server, ZooKeeper
from harness.waiting import wait_until

# Short ticks and sweeps, so that expiry and reaping need no long wait.
SETTINGS = {"tickTime": 100, "maxSessionTimeout": 600_000}
PROPERTIES = {
    **SUPER_PROPERTIES,
    "zookeeper.extendedTypesEnabled": "true",
    "znode.container.checkIntervalMs": 100,
}
SESSION_TIMEOUT = 300_000


def every_transaction(server: Server, root: str) -> list[Handshake]:
    """Logs each type of transaction that a standalone server has. Returns the open sessions."""
    with (
        Client(server, timeout=SESSION_TIMEOUT) as client,
        Client(server, timeout=SESSION_TIMEOUT + 1) as other,
    ):
        client.run([login("alice:secret"), create(root, b"root")])
        client.run(_plain_writes(root))
        client.run(_quota_writes(root))
        _failing_writes(client, root)
        if not (isinstance(server.kind, ZooKeeper) and server.kind.release.startswith("3.4.")):
            _extended_writes(client, root)
        other.must(create(f"{root}/other", b"other", flags=Flags.EPHEMERAL))
        _end_sessions(server, client, root)
        return [client.session, other.session]


def _plain_writes(root: str) -> Iterator[Request]:
    yield create(f"{root}/null", None)
    yield create(f"{root}/empty", b"")
    yield create(f"{root}/binary", bytes(range(0, 256, 5)))
    yield create(f"{root}/größe-節点", "größe".encode())
    yield create(f"{root}/größe-節点/ключ", b"set to null")
    yield set_data(f"{root}/größe-節点/ключ", None)
    yield set_data(f"{root}/binary", b"\0\xff\x42", 0)
    yield create(f"{root}/gone")
    yield delete(f"{root}/gone", 0)
    yield create(f"{root}/item-", flags=Flags.SEQUENTIAL)
    yield create(f"{root}/member-", b"live", flags=Flags.EPHEMERAL_SEQUENTIAL)
    yield create(f"{root}/mine", acl=[Acl(READ, "auth", ""), Acl(READ, "ip", "127.0.0.1")])
    yield create(f"{root}/shared", acl=[digest_acl(f"first:{root}"), *OPEN])
    yield set_acl(f"{root}/shared", [digest_acl(f"second:{root}", READ)], 0)
    yield multi()
    yield multi(
        create(f"{root}/multi", b"1"),
        create(f"{root}/multi/brief"),
        create(f"{root}/multi/live", flags=Flags.EPHEMERAL),
        set_data(f"{root}/multi", b"2", 0),
        check(f"{root}/multi", 1),
        delete(f"{root}/multi/brief"),
    )


def _quota_writes(root: str) -> Iterator[Request]:
    quota = f"/zookeeper/quota{root}"
    yield create(quota, None)
    yield create(f"{quota}/zookeeper_limits", b"count=1000,bytes=-1")
    yield create(f"{quota}/zookeeper_stats", b"count=0,bytes=0")
    yield create(f"{root}/counted", b"after the quota")


def _failing_writes(client: Client, root: str) -> None:
    assert client.call(create(root)).error == Error.NODE_EXISTS
    assert client.call(set_data(root, b"never", 9)).error == Error.BAD_VERSION
    failing = multi(create(f"{root}/never"), delete(f"{root}/missing"), set_data(root, b"never"))
    assert client.call(failing).body[0][1].error == Error.NO_NODE


def _extended_writes(client: Client, root: str) -> None:
    def container(name: str) -> Request:
        return create(f"{root}/{name}", flags=Flags.CONTAINER, opcode=Op.CREATE_CONTAINER)

    def lasting(name: str) -> Request:
        return create(f"{root}/{name}", b"ttl", flags=Flags.TTL, opcode=Op.CREATE_TTL)

    client.must(create(f"{root}/create2", opcode=Op.CREATE2))
    client.run([container("container"), create(f"{root}/container/child"), lasting("ttl")])
    client.must(multi(container("multi/container"), lasting("multi/ttl")))
    client.run([container("reaped"), create(f"{root}/reaped/x"), delete(f"{root}/reaped/x")])
    client.must(create(f"{root}/brief", flags=Flags.TTL, opcode=Op.CREATE_TTL, ttl=1))
    client.wait_until_gone(f"{root}/reaped")
    client.wait_until_gone(f"{root}/brief")


def _end_sessions(server: Server, client: Client, root: str) -> None:
    with Client(server) as closing:
        closing.run(create(f"{root}/closed-{n}", flags=Flags.EPHEMERAL) for n in range(2))
        closing.must(Request(Op.CLOSE_SESSION))
    with Client(server) as expiring:
        expiring.must(create(f"{root}/expired", flags=Flags.EPHEMERAL))

    def has_expired() -> bool:
        with suppress(ConnectionError), Client(server, expiring.session, timeout=500) as resumed:
            return resumed.session.timeout == 0
        return False

    # Shortened only now, so that a slow machine cannot expire the session before its create. Once
    # may not do: every Java learner reports a new session to the leader, with its first timeout.
    wait_until(has_expired, "the session to expire", interval=1)
    client.wait_until_gone(f"{root}/expired")


def churn(root: str, width: int, seed: int) -> Iterator[Request]:
    """Endless writes that make, change and remake subtrees: hard on a fuzzy snapshot."""
    rng = random.Random(seed)
    yield create(root)
    present: set[str] = set()
    while True:
        path = f"{root}/{rng.randrange(width)}"
        data = rng.randbytes(rng.randrange(6))
        acl = [*OPEN, digest_acl(f"u:{rng.random()}")] if rng.random() < 0.2 else OPEN
        if path not in present:
            present.add(path)
            yield create(path, data, acl, opcode=rng.choice([Op.CREATE, Op.CREATE2]))
            yield create(f"{path}/c", flags=rng.choice([Flags.PERSISTENT, Flags.EPHEMERAL]))
        elif (choice := rng.random()) < 0.3:
            present.remove(path)
            yield multi(delete(f"{path}/c"), delete(path))
        elif choice < 0.5:
            yield multi(delete(f"{path}/c"), set_data(path, data), create(f"{path}/c", data))
        elif choice < 0.6:
            yield set_acl(path, acl)
        else:
            yield set_data(path, data)
