"""Stock clients that log in, find out who the server takes them for, and leave."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from kazoo.client import KazooClient
from kazoo.exceptions import InvalidACLError, KazooException, NoAuthError
from kazoo.security import make_acl

from harness import software
from harness.ports import HOST
from harness.waiting import wait_until


@dataclass
class Visit:
    """What a client that got in has learnt. Ids are `scheme:id`, sorted."""

    owners: list[str] = field(default_factory=list)  # What its `auth` ACL stood for.
    who_am_i: list[str] = field(default_factory=list)
    readable: list[str] = field(default_factory=list)


class JavaVisitor:
    """Runs programs/Visitor.java, so that one JVM makes all visits."""

    def __init__(self, directory: Path) -> None:
        software.require("javac", "default-jdk-headless")
        self._log = directory / "visitor.log"
        command = software.java(software.REFERENCE_RELEASE)
        command.append(str(software.PROGRAMS / "Visitor.java"))
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, encoding="utf-8"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def visit(
        self, port: int, properties: Mapping[str, str], reading: Sequence[str] = ()
    ) -> Visit | None:
        """None if the client did not get in."""
        assert self._process.stdin and self._process.stdout
        fields = [f"{HOST}:{port}", *reading, *map("=".join, properties.items())]
        print(*fields, sep="\t", file=self._process.stdin, flush=True)
        found = Visit()
        for line in self._process.stdout:
            topic, _, value = line.rstrip("\n").partition(" ")
            if topic in ("left", "refused"):
                return found if topic == "left" else None
            getattr(found, topic).append(value)
            getattr(found, topic).sort()
        raise RuntimeError(f"the client failed:\n{self._log.read_text()[-2000:]}")


def kazoo_visit(port: int, reading: Sequence[str] = (), **options: Any) -> Visit | None:
    """None if the client did not get in. Kazoo has no whoAmI."""
    # Kerberos takes the service's host from this name.
    hosts = f"localhost:{port}"
    client: Any = KazooClient(hosts, timeout=40, connection_retry={"max_tries": 1}, **options)
    try:
        client.start_async()
        # Kazoo tells nobody when it gives up connecting.
        connecting = client._connection._connection_routine
        wait_until(lambda: client.connected or not connecting.is_alive(), "kazoo to connect")
        readable = sorted(path for path in reading if _can_read(client, path))
        return Visit(_owners(client), readable=readable)
    except KazooException:
        return None
    finally:
        client.stop()
        client.close()


def _owners(client: Any) -> list[str]:
    try:
        acl = [make_acl("auth", "", all=True)]
        path = client.create("/visit-", acl=acl, ephemeral=True, sequence=True)
    except InvalidACLError:
        return []
    return sorted(f"{entry.id.scheme}:{entry.id.id}" for entry in client.get_acls(path)[0])


def _can_read(client: Any, path: str) -> bool:
    try:
        client.get(path)
    except NoAuthError:
        return False
    return True
