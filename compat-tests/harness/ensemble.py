"""Several servers of any kinds, configured as one ensemble on loopback."""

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


def parse_member(text: str) -> Member:
    """Reads a kind of server, with `:observer` after it if it does not vote."""
    kind = text.removesuffix(":observer")
    return Member(parse_kind(kind), observer=kind != text)


class Ensemble:
    """`servers[i]` has the id i + 1. A lone member is standalone. Leaving `with` kills all."""

    def __init__(
        self,
        directory: Path,
        members: Sequence[Member],
        settings: Settings | None = None,
        properties: Settings | None = None,
    ) -> None:
        self.servers: list[Server] = []
        self.member_lines: dict[str, str] = {}
        self._cleanup = ExitStack()
        for myid, member in enumerate(members, start=1):
            server = Server(directory / f"server-{myid}", member.kind, properties=properties)
            self.servers.append(self._cleanup.enter_context(server))
            (server.data_dir / "myid").write_text(f"{myid}\n")
            role = "observer" if member.observer else "participant"
            peer_ports = f"{server.ports.reserve()}:{server.ports.reserve()}"
            self.member_lines[f"server.{myid}"] = f"{HOST}:{peer_ports}:{role};{server.address}"
            server.configure({"peerType": "observer" if member.observer else None})
        for server in self.servers:
            server.configure({"initLimit": 10, "syncLimit": 5, **self.member_lines})
            server.configure(settings or {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def connect_string(self) -> str:
        return ",".join(server.address for server in self.servers)

    def start(self) -> Self:
        """Launches every member, and waits until all serve clients."""
        for server in self.servers:
            server.launch()
        for server in self.servers:
            server.wait_for_mode()
        return self

    def in_mode(self, mode: str) -> list[Server]:
        return [server for server in self.servers if server.mode() == mode]

    def leader(self) -> Server:
        return wait_until(lambda: self.in_mode("leader"), "a leader")[0]
