"""Everything that the differential test does not compare, and why.

Rookery's deliberate differences are the rows of docs/compatibility.md. Three need no rule here:

- Children and the like come in another order: `Side` sorts what ZooKeeper hashes.
- A new leader's replies carry the last real zxid: a session is created before any reply.
- A wrong password leaves the live connection alone: `Program` disconnects before it tries one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.replies import Error
from harness.requests import CREATES, Flags, Op, Request
from harness.server import Server, ZooKeeper

# ZooKeeper's reply cache serves old quota totals, since these change no version.
PROPERTIES = {"zookeeper.maxResponseCacheSize": 0}
QUOTA_ROOT = "/q"
NEVER_SENT = {Op.DELETE_CONTAINER}  # Rookery refuses it from clients.

_WRITES = {*CREATES, Op.DELETE, Op.SET_DATA, Op.SET_ACL, Op.MULTI, Op.RECONFIG}
_ECHOING = {Op.SYNC, Op.SET_WATCHES, Op.SET_WATCHES2}


@dataclass(frozen=True)
class Context:
    ensemble: bool
    pipelined: bool = False


def is_excluded(request: Request, context: Context) -> bool:
    if request.opcode in NEVER_SENT or _is_ttl_create_without_ttl(request):
        return True
    # ZooKeeper fails while it decodes this, and logs the previous zxid a second time.
    if request.opcode == Op.MULTI and _has_create_with_null_acl(request):
        return True
    # Rookery keeps string bytes as they are, where ZooKeeper echoes them encoded again.
    if request.opcode in _ECHOING and any(max(text) > "\ud7ff" for text in _strings(request)):
        return True
    if any(path in _strings(request) for path in ignored_paths(context.ensemble)):
        return True
    # Rookery's learners refuse these themselves. A Java leader may propose a zxid twice.
    if context.ensemble and request.opcode in _WRITES and request.malformed:
        return True
    return context.pipelined and depends_on_timing(request)


def ignored_paths(ensemble: bool) -> list[str]:
    """An ensemble's member list names its ports."""
    return ["/zookeeper/config"] if ensemble else []


def handshake_attempts(server: Server, resume: bool) -> int:
    """A busy ZooKeeper learner may close the connection before it says that a session is gone."""
    return 5 if resume and isinstance(server.kind, ZooKeeper) else 1


def may_restore_watch(exists_error: int) -> bool:
    """Rookery checks READ before a catch-up event, and ZooKeeper does not."""
    return exists_error != Error.NO_AUTH


def _is_ttl_create_without_ttl(request: Request) -> bool:
    """ZooKeeper logs this and then fails to apply it. Rookery answers BadArguments."""
    match request:
        case Request(Op.CREATE_TTL, arguments=(_, _, _, int(flags), int(ttl))):
            return Flags.PERSISTENT <= flags <= Flags.CONTAINER and ttl < 0
    return False


def _has_create_with_null_acl(request: Request) -> bool:
    if request.opcode in CREATES:
        return request.arguments[2] is None
    parts = (part for part in request.arguments if isinstance(part, Request))
    return any(map(_has_create_with_null_acl, parts))


def depends_on_timing(request: Request) -> bool:
    """Whether ZooKeeper's own answers vary with how far its pipeline has got."""
    # It answers these at once, where Rookery keeps the order of requests.
    if request.opcode in (Op.AUTH, Op.SASL):
        return True
    # It checks the writes behind a setACL against the old ACL until the setACL is applied.
    if request.opcode == Op.SET_ACL:
        return True
    # Quotas are checked against applied writes only.
    in_quota = any(text.startswith(QUOTA_ROOT) for text in _strings(request))
    return request.opcode in _WRITES and in_quota


def _strings(value: object) -> Iterator[str]:
    match value:
        case str() if value:
            yield value
        case Request():
            yield from _strings(value.arguments)
        case list() | tuple():
            for item in value:
                yield from _strings(item)
