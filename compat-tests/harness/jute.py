"""ZooKeeper's serialisation primitives, and the two records that most messages share."""

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Acl(NamedTuple):
    perms: int
    scheme: str | None
    id: str | None


class Stat(NamedTuple):
    czxid: int
    mzxid: int
    ctime: int
    mtime: int
    version: int
    cversion: int
    aversion: int
    ephemeralOwner: int
    dataLength: int
    numChildren: int
    pzxid: int


STAT_LAYOUT = struct.Struct(">qqqqiiiqiiq")


def i32(value: int) -> bytes:
    return value.to_bytes(4, signed=True)


def i64(value: int) -> bytes:
    return value.to_bytes(8, signed=True)


def boolean(value: bool) -> bytes:
    return bytes([value])


def buffer(value: bytes | None) -> bytes:
    return i32(-1) if value is None else i32(len(value)) + value


def string(value: str | None) -> bytes:
    return buffer(None if value is None else value.encode(errors="surrogateescape"))


def vector[T](values: Sequence[T] | None, encode: Callable[[T], bytes]) -> bytes:
    return i32(-1) if values is None else i32(len(values)) + b"".join(map(encode, values))


def acl(entry: Acl) -> bytes:
    return i32(entry.perms) + string(entry.scheme) + string(entry.id)


class Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.offset = 0
        self.stats: list[tuple[int, Stat]] = []  # Each with its offset, for masking captures.

    @property
    def remaining(self) -> int:
        return len(self.data) - self.offset

    def take(self, count: int) -> bytes:
        if not 0 <= count <= self.remaining:
            raise ValueError(f"no {count} bytes at offset {self.offset} of {self.data[:200].hex()}")
        self.offset += count
        return self.data[self.offset - count : self.offset]

    def i32(self) -> int:
        return int.from_bytes(self.take(4), signed=True)

    def i64(self) -> int:
        return int.from_bytes(self.take(8), signed=True)

    def byte(self) -> int:
        return self.take(1)[0]

    def buffer(self) -> bytes | None:
        length = self.i32()
        return None if length == -1 else self.take(length)

    def string(self) -> str | None:
        value = self.buffer()
        return None if value is None else value.decode(errors="surrogateescape")

    def vector[T](self, item: Callable[[], T]) -> list[T] | None:
        count = self.i32()
        return None if count == -1 else [item() for _ in range(count)]

    def acl(self) -> Acl:
        return Acl(self.i32(), self.string(), self.string())

    def stat(self) -> Stat:
        offset = self.offset
        stat = Stat(*STAT_LAYOUT.unpack(self.take(STAT_LAYOUT.size)))
        self.stats.append((offset, stat))
        return stat
