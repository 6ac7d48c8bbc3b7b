"""Just enough of the snapshot format to tell that a plain one is whole, and how fuzzy."""

from pathlib import Path

from harness import jute
from harness.server import zxid_in_name


def is_sealed(snapshot: Path) -> bool:
    return snapshot.read_bytes().endswith(jute.string("/"))


def late_nodes(snapshot: Path) -> int:
    """How many of its nodes were written after the snapshot began."""
    reader = jute.Reader(snapshot.read_bytes())
    reader.take(16)
    reader.vector(lambda: (reader.i64(), reader.i32()))
    reader.vector(lambda: (reader.i64(), reader.vector(reader.acl)))
    count = 0
    while reader.string() != "/":
        _data, _acl, _czxid, mzxid = reader.buffer(), reader.i64(), reader.i64(), reader.i64()
        count += mzxid > zxid_in_name(snapshot)
        reader.take(44)
    return count
