"""Several servers of any kinds, configured as one ensemble on loopback."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness.ports import HOST
from harness.server import Kind, Server, Settings, parse_kind
from harness.waiting import wait_until


@dataclass(frozen=True)
class Member:
    kind: Kind
    observer: bool = False
    hosts: tuple[str, ...] = (HOST,)


def parse_member(text: str) -> Member:
    """Reads a kind of server, with `:observer` after it if it does not vote."""
    kind = text.removesuffix(":observer")
    return Member(parse_kind(kind), observer=kind != text)


@dataclass(frozen=True)
class Peer:
    """One `server.N` line."""

    myid: int
    quorum_port: int
    election_port: int
    observer: bool
    client_address: str
    hosts: tuple[str, ...] = (HOST,)

    @property
    def key(self) -> str:
        return f"server.{self.myid}"

    @property
    def value(self) -> str:
        addresses = "|".join(f"{h}:{self.quorum_port}:{self.election_port}" for h in self.hosts)
        return f"{addresses}:{'observer' if self.observer else 'participant'};{self.client_address}"

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


class Ensemble:
    """Ids count up from `first_id`. A lone member is standalone. Leaving `with` kills all."""

    def __init__(
        self,
        directory: Path,
        members: Sequence[Member],
        settings: Settings | None = None,
        properties: Settings | None = None,
        first_id: int = 1,
    ) -> None:
        self.servers: list[Server] = []
        self.peers: dict[Server, Peer] = {}
        self._directory = directory
        self._settings = {"initLimit": 10, "syncLimit": 5, **(settings or {})}
        self._properties = properties
        self._ids = itertools.count(first_id)
        self._cleanup = ExitStack()
        for member in members:
            self.add(member)
        for server in self.servers:
            self.configure(server)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def connect_string(self) -> str:
        return ",".join(server.address for server in self.servers)

    def add(self, member: Member) -> Server:
        """Sets up one more server. It knows the others, whose files stay as they are."""
        myid = next(self._ids)
        directory = self._directory / f"server-{myid}"
        server = Server(directory, member.kind, properties=self._properties)
        self.servers.append(self._cleanup.enter_context(server))
        (server.data_dir / "myid").write_text(f"{myid}\n")
        ports = server.ports.reserve(), server.ports.reserve()
        self.peers[server] = Peer(myid, *ports, member.observer, server.address, member.hosts)
        server.configure({"peerType": "observer" if member.observer else None})
        self.configure(server)
        return server

    def configure(self, server: Server, *own_view: Peer) -> None:
        """Lists all members in the server's zoo.cfg, some of them as it alone sees them."""
        lines = {peer.key: peer.value for peer in (*self.peers.values(), *own_view)}
        server.configure(lines | self._settings)

    def start(self, *servers: Server) -> Self:
        """Launches these members, or all that are not running, and waits until they serve."""
        chosen = servers or [server for server in self.servers if not server.running]
        for server in chosen:
            server.launch()
        for server in chosen:
            server.wait_for_mode()
        return self

    def start_under(self, leader: Server) -> Self:
        """Starts all. The leader must make a quorum with the lower ids, none of them ahead."""
        self.start(*self.servers[: self.servers.index(leader) + 1])
        assert leader.mode() == "leader", f"{leader} was not elected"
        return self.start()

    def in_mode(self, mode: str) -> list[Server]:
        return [server for server in self.servers if server.mode() == mode]

    def leader(self) -> Server:
        return wait_until(lambda: self.in_mode("leader"), "a leader")[0]
