"""Server frames, decoded strictly: a byte too many or too few is an error."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

from harness.jute import Reader
from harness.requests import Op

EVENT_XID = -1


class Error(IntEnum):
    OK = 0
    RUNTIME_INCONSISTENCY = -2
    MARSHALLING = -5
    UNIMPLEMENTED = -6
    BAD_ARGUMENTS = -8
    NO_NODE = -101
    NO_AUTH = -102
    BAD_VERSION = -103
    NO_CHILDREN_FOR_EPHEMERALS = -108
    NODE_EXISTS = -110
    NOT_EMPTY = -111
    INVALID_ACL = -114
    AUTH_FAILED = -115
    SESSION_MOVED = -118
    NOT_READ_ONLY = -119
    EPHEMERAL_ON_LOCAL_SESSION = -120
    NO_WATCHER = -121
    RECONFIG_DISABLED = -123
    AUTH_REQUIRED = -124
    QUOTA_EXCEEDED = -125


class EventType(IntEnum):
    CREATED = 1
    DELETED = 2
    DATA_CHANGED = 3
    CHILDREN_CHANGED = 4


class Handshake(NamedTuple):
    protocol: int
    timeout: int
    session_id: int
    password: bytes | None
    read_only: int | None


class Event(NamedTuple):
    zxid: int
    error: int
    type: int
    state: int
    path: str | None


class Reply(NamedTuple):
    xid: int
    zxid: int
    error: int
    body: tuple[Any, ...]


class Result(NamedTuple):
    """One entry in the reply to a multi or multiRead."""

    opcode: int
    done: int
    error: int
    body: tuple[Any, ...]


def _strings(reader: Reader) -> object:
    return reader.vector(reader.string)


def _acls(reader: Reader) -> object:
    return reader.vector(reader.acl)


def _identities(reader: Reader) -> object:
    return reader.vector(lambda: (reader.string(), reader.string()))


def _results(reader: Reader) -> object:
    results: list[Result] = []
    while not (results and results[-1].done):
        opcode, done, error = reader.i32(), reader.byte(), reader.i32()
        body = () if done else (reader.i32(),) if opcode == -1 else _body(opcode, reader)
        results.append(Result(opcode, done, error, body))
    return results


_FIELDS: dict[int, tuple[Callable[[Reader], object], ...]] = {
    Op.CREATE: (Reader.string,),
    Op.CREATE2: (Reader.string, Reader.stat),
    Op.CREATE_CONTAINER: (Reader.string, Reader.stat),
    Op.CREATE_TTL: (Reader.string, Reader.stat),
    Op.EXISTS: (Reader.stat,),
    Op.GET_DATA: (Reader.buffer, Reader.stat),
    Op.SET_DATA: (Reader.stat,),
    Op.GET_ACL: (_acls, Reader.stat),
    Op.SET_ACL: (Reader.stat,),
    Op.GET_CHILDREN: (_strings,),
    Op.GET_CHILDREN2: (_strings, Reader.stat),
    Op.SYNC: (Reader.string,),
    Op.MULTI: (_results,),
    Op.MULTI_READ: (_results,),
    Op.RECONFIG: (Reader.buffer, Reader.stat),
    Op.SASL: (Reader.buffer,),
    Op.GET_EPHEMERALS: (_strings,),
    Op.GET_ALL_CHILDREN_NUMBER: (Reader.i32,),
    Op.ADD_WATCH: (Reader.i32,),
    Op.WHO_AM_I: (_identities,),
}


def _body(opcode: int, reader: Reader) -> tuple[object, ...]:
    return tuple(field(reader) for field in _FIELDS.get(opcode, ()))


def _expect_end(reader: Reader) -> None:
    if reader.remaining:
        raise ValueError(f"{reader.remaining} bytes too many in {reader.data[:200].hex()}")


def decode_handshake(reader: Reader) -> Handshake:
    fields = reader.i32(), reader.i32(), reader.i64(), reader.buffer()
    handshake = Handshake(*fields, read_only=reader.byte() if reader.remaining else None)
    _expect_end(reader)
    return handshake


def decode(reader: Reader, opcode: int) -> Reply | Event:
    """Decodes an event, or the reply to a request with this opcode."""
    xid, zxid, error = reader.i32(), reader.i64(), reader.i32()
    frame: Reply | Event
    if xid == EVENT_XID:
        frame = Event(zxid, error, reader.i32(), reader.i32(), reader.string())
    else:
        # A few errors do come with a body.
        has_body = error == Error.OK or reader.remaining
        frame = Reply(xid, zxid, error, _body(opcode, reader) if has_body else ())
    _expect_end(reader)
    return frame
