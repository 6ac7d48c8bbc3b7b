"""Random requests, aimed by a rough picture of the tree so that most of them succeed."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from harness import requests
from harness.differential.comparison import outcome
from harness.differential.exclusions import QUOTA_ROOT
from harness.identities import digest_acl
from harness.jute import Acl, Stat
from harness.replies import Error, Reply
from harness.requests import ALL, CREATES, LONG_TTL, OPEN, READ, Flags, Op, Request
from harness.tree import child_path

CREDENTIALS = ("alice:secret", "bob:hunter2", "carol", "alice:wrong")
TREE_SIZE = 60

_NAMES = ("a", "b", "c", "ab", "é", "節 点", ".x", "...")
_SYSTEM_PATHS = ("/zookeeper", "/zookeeper/quota", "/zookeeper/config")
_ODD_PATHS = (None, "", " ", "a", "a/b", "/", "//", "//x", "/no/x/", "/.")
_ODD_SUFFIXES = ("/", "//x", "/.", "/..", "/./x", "/\0", "/\1", "/\x7f", "/\x9f", "/\xa0")
_ODD_CHARACTERS = ("/\ud7ff", "/\ue000", "/\uf900", "/\ufff0", "/\U0001f426", "/\udcff")
_ACL_ENTRIES = (
    *(("world", "anyone"), ("auth", ""), ("auth", None)),
    *(("ip", "127.0.0.1"), ("ip", "127.0.0.0/8"), ("ip", "127.0.0.2"), ("ip", "::1")),
    *(("digest", digest_acl(credential).id) for credential in CREDENTIALS[:3]),
)
_ODD_ACL_ENTRIES = (
    *(("world", "me"), ("world", None), (None, "x"), ("", ""), ("sasl", "u"), ("super", "")),
    *(("digest", name) for name in ("u", "u:", ":p", "u:p:", "u:p:q")),
    *(("ip", name) for name in ("host", "127.0.0", "127.0.0.256", "127.0.0.1/33", "127.0.0.1/0")),
)
_CREATE_FORMS = (
    *[(opcode, Flags.PERSISTENT) for opcode in (Op.CREATE, Op.CREATE2)] * 4,
    *[(opcode, flags) for opcode in (Op.CREATE, Op.CREATE2) for flags in (1, 2, 3)],
    (Op.CREATE_CONTAINER, Flags.CONTAINER),
    (Op.CREATE_TTL, Flags.TTL),
    (Op.CREATE_TTL, Flags.TTL_SEQUENTIAL),
)


def _fits_in_multi(part: Request) -> bool:
    if part.opcode in (Op.CREATE, Op.CREATE2, Op.CREATE_CONTAINER):
        return part.arguments[3] in range(Flags.TTL)
    return part.opcode in (Op.CREATE_TTL, Op.DELETE, Op.SET_DATA, Op.CHECK)


@dataclass
class _Known:
    version: int = 0
    aversion: int = 0
    owner: int | None = None


class Generator:
    """Its picture may be wrong at no cost: only the reference says what an answer should be."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.nodes = {"/": _Known()}
        self.recent = "/"
        # How often a value is one that no sane client sends.
        self.oddness = 0.0

    def learn(self, slot: int, request: Request, reply: Reply) -> None:
        if request.opcode == Op.CLOSE_SESSION:
            self.nodes = {path: node for path, node in self.nodes.items() if node.owner != slot}
        elif outcome(reply) != Error.OK or request.malformed:
            return
        elif request.opcode == Op.MULTI:
            for operation, result in zip(request.arguments, reply.body[0], strict=False):
                assert isinstance(operation, Request)
                self.learn(slot, operation, reply._replace(body=result.body))
        elif request.opcode in CREATES:
            ephemeral = request.arguments[3] in (Flags.EPHEMERAL, Flags.EPHEMERAL_SEQUENTIAL)
            self.nodes[reply.body[0]] = _Known(owner=slot if ephemeral else None)
        elif request.opcode == Op.DELETE:
            self.nodes.pop(str(request.arguments[0]), None)
        elif request.opcode in (Op.SET_DATA, Op.SET_ACL):
            stat: Stat = reply.body[0]
            if node := self.nodes.get(str(request.arguments[0])):
                node.version, node.aversion = stat.version, stat.aversion

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def weighted[T](self, choices: Sequence[tuple[float, T]]) -> T:
        return self.rng.choices(choices, [weight for weight, _ in choices])[0][1]

    def _odd(self) -> bool:
        return self.chance(self.oddness)

    def existing_path(self) -> str:
        # Staying on one path makes neighbouring requests, and the parts of a multi, interact.
        if not self.chance(0.3):
            self.recent = self.rng.choice(list(self.nodes))
        return self.recent

    def new_path(self) -> str:
        parent = self.existing_path()
        if parent.count("/") > 3 or self.chance(0.1):
            parent = "/"
        if self.chance(0.15):
            if QUOTA_ROOT not in self.nodes:
                return QUOTA_ROOT
            parent = self.rng.choice([path for path in self.nodes if path.startswith(QUOTA_ROOT)])
        self.recent = child_path(parent, self.rng.choice(_NAMES))
        return self.recent

    def _or_odd(self, path: str) -> str | None:
        if not self._odd():
            return path
        suffixed = [path.rstrip("/") + suffix for suffix in _ODD_SUFFIXES + _ODD_CHARACTERS]
        return self.rng.choice([*_ODD_PATHS, *suffixed])

    def path(self) -> str | None:
        return self._or_odd(self.new_path() if self.chance(0.06) else self.existing_path())

    def _readable_path(self) -> str | None:
        return self.rng.choice(_SYSTEM_PATHS) if self.chance(0.02) else self.path()

    def _data(self) -> bytes | None:
        size = self.weighted([(10, -1), (10, 0), (79.8, self.rng.randrange(40)), (0.2, 70_000)])
        return None if size < 0 else self.rng.randbytes(size)

    def _version(self, path: str | None, of_acl: bool = False) -> int:
        node = self.nodes.get(path or "", _Known())
        right = node.aversion if of_acl else node.version
        return self.weighted([(55, -1), (38, right), (5, right + 1), (2, -2)])

    def _acl(self) -> Sequence[Acl] | None:
        if self._odd():
            odd = [[Acl(ALL, *self.rng.choice(_ODD_ACL_ENTRIES)), *OPEN]] * 6
            return self.rng.choice([None, [], [Acl(255, "world", "anyone")], [*OPEN, *OPEN], *odd])
        if self.chance(0.75):
            return OPEN
        entries = self.rng.choices(_ACL_ENTRIES, k=self.rng.randint(1, 4))
        return [Acl(self.rng.choice([ALL, READ, self.rng.randrange(32)]), *who) for who in entries]

    def create(self) -> Request:
        opcode, flags = self.rng.choice(_CREATE_FORMS)
        ttl = self.rng.choice([LONG_TTL, 86_400_000])
        if self._odd():
            opcode, flags = self.rng.choice(CREATES), self.rng.randint(-1, 7)
            ttl = self.rng.choice([ttl, -1, 0, LONG_TTL + 1])
        path = self._or_odd(self.new_path())
        return requests.create(path, self._data(), self._acl(), flags, opcode, ttl)

    def delete(self) -> Request:
        path: str | None = self.existing_path()
        if self.chance(0.85):
            path = max((each for each in self.nodes if each.startswith(str(path))), default=path)
        path = self.rng.choice(_SYSTEM_PATHS) if self._odd() else self._or_odd(str(path))
        return requests.delete(path, self._version(path))

    def _create_or_delete(self) -> Request:
        return self.delete() if self.chance(len(self.nodes) / TREE_SIZE / 2) else self.create()

    def set_data(self) -> Request:
        path = self.path()
        return requests.set_data(path, self._data(), self._version(path))

    def _set_acl(self) -> Request:
        path = self.path()
        return requests.set_acl(path, self._acl(), self._version(path, of_acl=True))

    def check(self) -> Request:
        path = self.path()
        return requests.check(path, self._version(path))

    def _read(self, *opcodes: Op) -> Request:
        opcode = self.rng.choice(opcodes)
        absent = opcode == Op.EXISTS and self.chance(0.2)
        path = self.new_path() if absent else self._readable_path()
        return requests.read(opcode, path, watch=self.chance(0.5))

    def _query(self) -> Request:
        opcodes = Op.GET_ACL, Op.GET_ACL, Op.SYNC, Op.GET_EPHEMERALS, Op.GET_ALL_CHILDREN_NUMBER
        return requests.on_path(self.rng.choice(opcodes), self._readable_path())

    def _multi(self) -> Request:
        makers = self._create_or_delete, self._create_or_delete, self.set_data, self.check
        parts = [self.rng.choice(makers)() for _ in range(self.rng.choice([0, 1, 2, 2, 3, 3, 6]))]
        if self._odd():
            parts.append(self.rng.choice([self._read(Op.GET_DATA), self._set_acl()]))
        return replace(requests.multi(*parts), malformed=not all(map(_fits_in_multi, parts)))

    def _multi_read(self) -> Request:
        parts = [self._read(Op.GET_DATA, Op.GET_CHILDREN) for _ in range(self.rng.randrange(4))]
        if self._odd():
            parts.append(self.rng.choice([self._read(Op.EXISTS), self.delete()]))
        return requests.multi(*parts, opcode=Op.MULTI_READ)

    def _add_watch(self) -> Request:
        mode = self.rng.choice([-1, 2] if self._odd() else [0, 1])
        return requests.on_watch(Op.ADD_WATCH, self.path(), mode)

    def _find_watch(self, watched: Sequence[str]) -> Request:
        opcode = self.rng.choice([Op.CHECK_WATCHES, Op.REMOVE_WATCHES])
        path = self.rng.choice(watched[-8:]) if watched else self.existing_path()
        kind = self.rng.choice([0, 6] if self._odd() else [1, 2, 3, 3, 4, 5])
        return requests.on_watch(opcode, path, kind)

    def request(self, watched: Sequence[str]) -> Request:
        """Any request after which the connection stays open."""
        reads = Op.EXISTS, Op.GET_DATA, Op.GET_CHILDREN, Op.GET_CHILDREN2
        makers: list[tuple[float, Callable[[], Request]]] = [
            (22, self._create_or_delete),
            (12, self.set_data),
            (4, self._set_acl),
            (8, self._multi),
            (28, lambda: self._read(*reads)),
            (10, self._query),
            (3, self._multi_read),
            (3, self._add_watch),
            (5, lambda: self._find_watch(watched)),
            (2, lambda: Request(self.rng.choice([Op.PING, Op.WHO_AM_I]))),
            (0.3, lambda: requests.sasl(b"")),
            (0.3, lambda: requests.reconfig(leaving="9")),
        ]
        request = self.weighted(makers)()
        if request.body and request.opcode != Op.SASL and self.chance(self.oddness / 3):
            return requests.truncated(request, self.rng.randrange(len(request.body)))
        if self.chance(self.oddness / 3):
            return replace(request, body=request.body + b"left over")
        return request
