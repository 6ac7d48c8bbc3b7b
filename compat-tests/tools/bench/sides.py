"""The servers that are compared, and the load generator."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import software
from harness.ensemble import Ensemble, Member
from harness.server import Kind, Settings, ZooKeeper

NETTY = {"zookeeper.serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory"}


@dataclass(frozen=True)
class Side:
    kind: Kind
    properties: Settings = field(default_factory=dict)

    @property
    def is_java(self) -> bool:
        return isinstance(self.kind, ZooKeeper)

    @contextmanager
    def running(
        self, voters: int = 1, observers: int = 0, properties: Settings | None = None
    ) -> Iterator[Ensemble]:
        members = [Member(self.kind)] * voters + [Member(self.kind, observer=True)] * observers
        # Java's default queue of 50 would make a storm of connections wait for TCP's retries.
        settings = {"maxSessionTimeout": 600_000, "clientPortListenBacklog": 4096}
        # Not in the system's temporary directory, which may be in memory and make fsync free.
        software.CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="bench-", dir=software.CACHE) as directory:
            flags = {**self.properties, **(properties or {})}
            with Ensemble(Path(directory), members, settings, flags) as servers:
                yield servers.start()


_HEAP = ("-Xms2g", "-Xmx2g")
_PARALLEL = ZooKeeper(jvm_flags=(*_HEAP, "-XX:+UseParallelGC"))
TUNINGS = {
    "defaults": Side(ZooKeeper(jvm_flags=_HEAP)),
    "no-workers": Side(
        _PARALLEL,
        {"zookeeper.nio.numWorkerThreads": 0, "zookeeper.commitProcessor.numWorkerThreads": 0},
    ),
    "netty": Side(_PARALLEL, NETTY),
}


def generate_load(connect_string: str, workload: str, **options: object) -> Any:
    """Runs `rookery bench`, which checks every reply."""
    command = [str(software.rookery_binary()), "bench", "--json"]
    for key, value in {"server": connect_string, "workload": workload, **options}.items():
        command += [f"--{key.replace('_', '-')}", str(value)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
