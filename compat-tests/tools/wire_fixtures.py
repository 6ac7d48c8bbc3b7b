"""Records the conversations in fixtures/wire with a real ZooKeeper."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from harness import requests
from harness.client import Client
from harness.identities import digest_acl, login
from harness.jute import Acl, Reader
from harness.replies import Handshake
from harness.requests import (
    ADMIN,
    ALL,
    READ,
    Flags,
    Op,
    Request,
    check,
    create,
    delete,
    multi,
    on_path,
    on_watch,
    read,
    set_acl,
    set_data,
    set_watches,
)
from harness.server import Server, ZooKeeper

CLOSE = Request(Op.CLOSE_SESSION)
VOLATILE_STAT_OFFSETS = {"ctime": 16, "mtime": 24, "ephemeralOwner": 44}
SESSION_ID_AND_PASSWORD = [*range(8, 16), *range(20, 36)]


class Recorder(Client):
    def __init__(self, server: Server, connect: dict[str, Any]) -> None:
        self.entries: list[str | Reader] = ["# handshake"]
        super().__init__(server, **connect)

    def _write(self, frames: bytes) -> None:
        self.entries.append(f"> {frames.hex()}")
        super()._write(frames)

    def _read_frame(self) -> Reader:
        self.entries.append(reader := super()._read_frame())
        return reader

    def transcript(self) -> str:
        lines = (entry if isinstance(entry, str) else self._masked(entry) for entry in self.entries)
        return "".join(f"{line}\n" for line in lines)

    def _masked(self, frame: Reader) -> str:
        is_handshake = frame is self.entries[2]
        volatile = {*SESSION_ID_AND_PASSWORD} if is_handshake and self.session.session_id else set()
        for start, stat in frame.stats:
            for name, offset in VOLATILE_STAT_OFFSETS.items():
                if getattr(stat, name):
                    volatile.update(range(start + offset, start + offset + 8))
        payload = (".." if at in volatile else f"{byte:02x}" for at, byte in enumerate(frame.data))
        return f"< {len(frame.data):08x}{''.join(payload)}"


def _nodes() -> Iterator[Request]:
    yield Request(Op.PING)
    for path in "/", "/zookeeper", "/zookeeper/quota", "/zookeeper/config":
        yield read(Op.GET_DATA, path)
        yield on_path(Op.GET_ACL, path)
    yield create("/a", b"one")
    yield create("/a/größe", None, opcode=Op.CREATE2)
    yield read(Op.GET_DATA, "/a/größe")
    yield read(Op.GET_CHILDREN, "/a")
    yield read(Op.GET_CHILDREN2, "/a")
    yield set_data("/a", b"", 0)
    yield read(Op.GET_DATA, "/a")
    yield delete("/a/größe", 0)
    yield read(Op.EXISTS, "/a")
    yield create("/a/s-", flags=Flags.SEQUENTIAL)
    yield create("/a/", flags=Flags.EPHEMERAL_SEQUENTIAL, opcode=Op.CREATE2)
    yield create("/e", flags=Flags.EPHEMERAL)
    yield create("/c", flags=Flags.CONTAINER, opcode=Op.CREATE_CONTAINER)
    yield create("/t", flags=Flags.TTL, opcode=Op.CREATE_TTL)
    yield create("/t/", flags=Flags.TTL_SEQUENTIAL, opcode=Op.CREATE_TTL)
    yield on_path(Op.GET_EPHEMERALS, "/a")
    yield on_path(Op.GET_ALL_CHILDREN_NUMBER, "/")
    yield on_path(Op.GET_ALL_CHILDREN_NUMBER, "/a")
    yield on_path(Op.SYNC, "/a")
    yield Request(Op.WHO_AM_I)
    yield requests.sasl(b"")
    yield requests.reconfig(leaving="1")
    yield CLOSE


def _errors() -> Iterator[Request]:
    yield create("/e")
    for path in None, "", "a", "a/b", "/e//x", "/no/x/", "/e/", "//x", "/e/..", "/e/\1", "/e/\0":
        yield from (create(path), delete(path), set_data(path, b""))
        yield from (read(Op.EXISTS, path), read(Op.GET_DATA, path))
    yield from (create("/"), delete("/"), delete("/zookeeper/quota"), create("/\U0001f426"))
    yield create("/e/x", flags=Flags.EPHEMERAL)
    yield from (create("/e/x/y"), create("/e/x"), delete("/e"), delete("/e/x", 1))
    yield from (set_data("/e", b"", 1), set_acl("/e", requests.OPEN, 1))
    yield from (create("/f", flags=7), create("/f", flags=Flags.TTL))
    yield create("/f", flags=Flags.TTL, opcode=Op.CREATE_TTL, ttl=0)
    yield create("/f", opcode=Op.CREATE_TTL, ttl=1)
    yield requests.truncated(read(Op.GET_DATA, "/e"), 5)
    yield read(Op.EXISTS, "/e")
    yield CLOSE


def _acls() -> Iterator[Request]:
    yield from (create("/x", acl=None), create("/x", acl=[]))
    for scheme, name in ("world", "me"), ("world", None), ("auth", ""), ("sasl", "u"), ("ip", "x"):
        yield create("/x", acl=[Acl(ALL, scheme, name)])
    yield create("/x", acl=[Acl(ALL, "digest", "nocolon")])
    yield create("/p", b"private", [digest_acl("alice:secret")])
    yield from (read(Op.GET_DATA, "/p"), read(Op.EXISTS, "/p"), on_path(Op.GET_ACL, "/p"))
    yield from (set_data("/p", b""), create("/p/x"), delete("/p/x"), set_acl("/p", requests.OPEN))
    yield create("/r", acl=[digest_acl("alice:secret", ADMIN), Acl(READ, "ip", "127.0.0.0/8")])
    yield on_path(Op.GET_ACL, "/r")
    yield login("alice:secret")
    yield from (on_path(Op.GET_ACL, "/r"), read(Op.GET_DATA, "/p"))
    yield set_acl("/p", [Acl(ALL, "auth", None), *requests.OPEN, *requests.OPEN], 0)
    yield on_path(Op.GET_ACL, "/p")
    yield requests.auth("nonesuch", b"x")


def _multis() -> Iterator[Request]:
    yield multi()
    yield multi(
        create("/m", b"1"),
        create("/m/2", opcode=Op.CREATE2),
        create("/c", flags=Flags.CONTAINER, opcode=Op.CREATE_CONTAINER),
        create("/t", flags=Flags.TTL, opcode=Op.CREATE_TTL),
        create("/m/s", flags=Flags.EPHEMERAL_SEQUENTIAL),
        set_data("/m", None, 0),
        check("/m", 1),
        delete("/m/2"),
    )
    yield multi(create("/never"), check("/m", 7), delete("/c"))
    yield multi(create("/never"), read(Op.GET_DATA, "/m"))
    yield multi(create("/never", flags=9))
    reads = read(Op.GET_DATA, "/m"), read(Op.GET_DATA, "/never"), read(Op.GET_CHILDREN, "/m")
    yield multi(*reads, opcode=Op.MULTI_READ)
    yield multi(read(Op.EXISTS, "/m"), opcode=Op.MULTI_READ)
    yield multi(delete("/c"), opcode=Op.MULTI_READ)
    yield CLOSE


def _watches() -> Iterator[Request]:
    yield from (read(Op.EXISTS, "/w", True), read(Op.GET_CHILDREN, "/", True), create("/w"))
    yield from (read(Op.GET_DATA, "/w", True), set_data("/w", b"1"), set_data("/w", b"2"))
    yield from (read(Op.GET_DATA, "/w", True), read(Op.GET_CHILDREN2, "/w", True), delete("/w"))
    yield from (on_watch(Op.ADD_WATCH, "/p", 0), on_watch(Op.ADD_WATCH, "/r", 1))
    yield on_watch(Op.ADD_WATCH, "/p", 2)
    for path in "/p", "/r":
        yield multi(create(path), create(f"{path}/x"), set_data(f"{path}/x", b""))
        yield from (delete(f"{path}/x"), set_acl(path, requests.OPEN), set_data(path, b""))
    for mode in range(7):
        yield on_watch(Op.CHECK_WATCHES, "/p", mode)
    yield from (on_watch(Op.REMOVE_WATCHES, "/r", 5), on_watch(Op.REMOVE_WATCHES, "/r", 3))
    yield set_data("/r", b"unwatched")
    yield set_watches(1, ["/r", "/gone"], ["/r", "/later"], ["/r", "/gone"])
    yield set_watches(99, ["/r"], [], ["/r"], ["/later"], ["/deep"])
    yield from (create("/later"), create("/deep"), delete("/r"))
    yield create("/deep/mine", flags=Flags.EPHEMERAL)
    yield CLOSE


def _record(script: list[Request], connect: dict[str, Any], scratch: Path, target: Path) -> None:
    """Every script ends with something that makes the server close the connection."""
    with (
        Server(scratch, ZooKeeper(), {"extendedTypesEnabled": "true"}) as server,
        Recorder(server.start(), connect) as recorder,
    ):
        for request in script:
            recorder.entries.append(f"# {request}")
            recorder.call(request)
        with suppress(ConnectionError):
            raise AssertionError(f"unexpected frame: {recorder.receive()}")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(recorder.transcript() + "# the server closes the connection\n")


_UNKNOWN_SESSION = Handshake(0, 0, 0x0100_0000_0000_0001, bytes(16), None)

MAKERS: dict[str, Callable[[Path, Path], None]] = {
    "handshake-short": partial(_record, [CLOSE], {"read_only_byte": False, "timeout": 1}),
    "handshake-long": partial(_record, [CLOSE], {"timeout": 1_000_000}),
    "handshake-expired": partial(_record, [], {"resume": _UNKNOWN_SESSION}),
    "nodes": partial(_record, list(_nodes()), {}),
    "errors": partial(_record, list(_errors()), {}),
    "acls": partial(_record, list(_acls()), {}),
    "multis": partial(_record, list(_multis()), {}),
    "watches": partial(_record, list(_watches()), {}),
    "lone-check": partial(_record, [check("/")], {}),
    "unknown-opcode": partial(_record, [Request(999)], {}),
}
