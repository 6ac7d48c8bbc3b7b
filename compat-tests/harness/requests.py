"""Client requests, valid or not, as bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from harness import jute
from harness.jute import Acl, boolean, buffer, i32, i64, string, vector


class Op(IntEnum):
    CLOSE_SESSION = -11
    CREATE = 1
    DELETE = 2
    EXISTS = 3
    GET_DATA = 4
    SET_DATA = 5
    GET_ACL = 6
    SET_ACL = 7
    GET_CHILDREN = 8
    SYNC = 9
    PING = 11
    GET_CHILDREN2 = 12
    CHECK = 13
    MULTI = 14
    CREATE2 = 15
    RECONFIG = 16
    CHECK_WATCHES = 17
    REMOVE_WATCHES = 18
    CREATE_CONTAINER = 19
    DELETE_CONTAINER = 20
    CREATE_TTL = 21
    MULTI_READ = 22
    AUTH = 100
    SET_WATCHES = 101
    SASL = 102
    GET_EPHEMERALS = 103
    GET_ALL_CHILDREN_NUMBER = 104
    SET_WATCHES2 = 105
    ADD_WATCH = 106
    WHO_AM_I = 107


class Flags(IntEnum):
    PERSISTENT = 0
    EPHEMERAL = 1
    SEQUENTIAL = 2
    EPHEMERAL_SEQUENTIAL = 3
    CONTAINER = 4
    TTL = 5
    TTL_SEQUENTIAL = 6


CREATES = (Op.CREATE, Op.CREATE2, Op.CREATE_CONTAINER, Op.CREATE_TTL)
READ, WRITE, CREATE, DELETE, ADMIN, ALL = 1, 2, 4, 8, 16, 31
OPEN = (Acl(ALL, "world", "anyone"),)
# Longer than any test, so that no node expires by surprise.
LONG_TTL = 2**40 - 1

Paths = Sequence[str | None] | None


@dataclass(frozen=True)
class Request:
    opcode: int
    body: bytes = b""
    arguments: tuple[object, ...] = ()
    malformed: bool = False  # The server cannot decode it.

    def __repr__(self) -> str:
        name = Op(self.opcode).name.lower() if self.opcode in list(Op) else f"op{self.opcode}"
        return f"{name}({', '.join(ascii(argument)[:400] for argument in self.arguments)})"


def create(
    path: str | None,
    data: bytes | None = b"",
    acl: Sequence[Acl] | None = OPEN,
    flags: int = Flags.PERSISTENT,
    opcode: int = Op.CREATE,
    ttl: int = LONG_TTL,
) -> Request:
    body = string(path) + buffer(data) + vector(acl, jute.acl) + i32(flags)
    arguments = (path, data, "open" if acl == OPEN else acl, int(flags))
    if opcode == Op.CREATE_TTL:
        return Request(opcode, body + i64(ttl), (*arguments, ttl))
    return Request(opcode, body, arguments)


def delete(path: str | None, version: int = -1) -> Request:
    return Request(Op.DELETE, string(path) + i32(version), (path, version))


def check(path: str | None, version: int = -1) -> Request:
    return Request(Op.CHECK, string(path) + i32(version), (path, version))


def set_data(path: str | None, data: bytes | None, version: int = -1) -> Request:
    return Request(Op.SET_DATA, string(path) + buffer(data) + i32(version), (path, data, version))


def set_acl(path: str | None, acl: Sequence[Acl] | None, version: int = -1) -> Request:
    body = string(path) + vector(acl, jute.acl) + i32(version)
    return Request(Op.SET_ACL, body, (path, acl, version))


def read(opcode: int, path: str | None, watch: bool = False) -> Request:
    """exists, getData, getChildren or getChildren2."""
    return Request(opcode, string(path) + boolean(watch), (path, watch))


def on_path(opcode: int, path: str | None) -> Request:
    """getACL, sync, getEphemerals, getAllChildrenNumber or deleteContainer."""
    return Request(opcode, string(path), (path,))


def on_watch(opcode: int, path: str | None, mode: int) -> Request:
    """addWatch, checkWatches or removeWatches."""
    return Request(opcode, string(path) + i32(mode), (path, mode))


def set_watches(zxid: int, *lists: Paths) -> Request:
    """Data, exist and child watches; persistent and recursive ones too make it setWatches2."""
    opcode = Op.SET_WATCHES if len(lists) == 3 else Op.SET_WATCHES2
    body = i64(zxid) + b"".join(vector(paths, string) for paths in lists)
    return Request(opcode, body, (zxid, *lists))


def multi(*operations: Request, opcode: int = Op.MULTI) -> Request:
    body = b"".join(i32(op.opcode) + boolean(False) + i32(-1) + op.body for op in operations)
    return Request(opcode, body + i32(-1) + boolean(True) + i32(-1), operations)


def auth(scheme: str | None, credential: bytes | None) -> Request:
    return Request(Op.AUTH, i32(0) + string(scheme) + buffer(credential), (scheme, credential))


def sasl(token: bytes | None) -> Request:
    return Request(Op.SASL, buffer(token), (token,))


def reconfig(joining: str | None = None, leaving: str | None = None) -> Request:
    body = string(joining) + string(leaving) + string(None) + i64(-1)
    return Request(Op.RECONFIG, body, (joining, leaving))


def truncated(request: Request, length: int) -> Request:
    arguments = (f"first {length} bytes of", request)
    return Request(request.opcode, request.body[:length], arguments, malformed=True)
