"""Steady loads, measured in requests per second."""

import argparse
import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness import software
from tools.bench.figure import Figure
from tools.bench.sides import NETTY, Side, generate_load

STORES = software.ROOT / "fixtures" / "tls"
TLS_SERVER = NETTY | {
    "zookeeper.client.portUnification": "true",
    "zookeeper.authProvider.x509": "org.apache.zookeeper.server.auth.X509AuthenticationProvider",
    "zookeeper.ssl.keyStore.location": str(STORES / "server.pem"),
    "zookeeper.ssl.trustStore.location": str(STORES / "ca.pem"),
}
TLS_CLIENT = {"key_store": STORES / "client.pem", "trust_store": STORES / "ca.pem"}
WORKLOADS = {
    "get": "getData",
    "mixed": "90% getData, 10% setData",
    "set": "setData",
    "create-delete": "create and delete",
    "multi": "multi of 10 setData",
    "children": "getChildren of 1,000",
}


@dataclass(frozen=True)
class Row:
    workload: str
    connections: int
    in_flight: int
    goal: float = 1
    voters: int = 1
    observers: int = 0
    value_size: int = 100
    uses_tls: bool = False

    def _parts(self) -> list[tuple[str, str]]:
        parts = [
            (self.value_size != 100, f"{self.value_size}b", f"{self.value_size:,} bytes"),
            (self.voters > 1, "three", "three servers"),
            (self.observers > 0, f"observed{self.observers}", f"{self.observers} observing"),
            (self.uses_tls, "tls", "TLS"),
        ]
        return [(name, title) for applies, name, title in parts if applies]

    @property
    def name(self) -> str:
        size = f"{self.connections}x{self.in_flight}"
        return "-".join([self.workload, size, *(name for name, _ in self._parts())])

    @property
    def title(self) -> str:
        size = f"{self.connections:,} x {self.in_flight}"
        return ", ".join([WORKLOADS[self.workload], size, *(title for _, title in self._parts())])


GET, SET = Row("get", 16, 64), Row("set", 16, 64)
MAIN = [
    replace(GET, goal=15),
    Row("mixed", 16, 64, 8),
    replace(SET, goal=5),
    Row("create-delete", 16, 64, 5),
    Row("multi", 16, 16, 5),
    Row("children", 16, 4, 8),
    Row("get", 64, 1, 2.1),
    Row("set", 64, 1, 2),
    Row("get", 1, 1, 2.5),
    Row("set", 1, 1, 1.5),
    replace(GET, goal=10, voters=3),
    Row("mixed", 16, 64, 6, voters=3),
    replace(SET, goal=6, voters=3),
    Row("set", 64, 1, 2.5, voters=3),
    Row("set", 1, 1, 1.5, voters=3),
]
WIDE = [
    *(replace(row, value_size=0) for row in (GET, SET)),
    *(Row(kind, 16, 8, value_size=10_000) for kind in ("get", "set")),
    *(Row(kind, 4, 2, value_size=1_000_000) for kind in ("get", "set")),
    Row("get", 10_000, 1),
    *(replace(row, uses_tls=True) for row in (GET, SET)),
    *(replace(row, voters=3, observers=count) for count in (1, 2) for row in (GET, SET)),
]


def measure(side: Side, rows: Sequence[Row], plan: argparse.Namespace) -> Iterator[Figure]:
    """Rows that can share servers do."""
    shapes = itertools.groupby(rows, lambda row: (row.voters, row.observers, row.uses_tls))
    for (voters, observers, uses_tls), group in shapes:
        with side.running(voters, observers, TLS_SERVER if uses_tls else None) as servers:
            # Servers that share the cores take longer to compile their code.
            warmup = plan.warmup * (2 if voters > 1 else 1) if side.is_java else 0.5
            for row in group:
                yield _measure_row(servers.connect_string, row, warmup, plan)
                warmup = plan.warmup / 2 if side.is_java else 0.5


def _measure_row(servers: str, row: Row, warmup: float, plan: argparse.Namespace) -> Figure:
    options = {
        "connections": row.connections,
        "in_flight": row.in_flight,
        "value_size": row.value_size,
        "nodes": min(10_000, 20_000_000 // max(row.value_size, 1)),
        "seconds": plan.seconds,
        **(TLS_CLIENT if row.uses_tls else {}),
    }
    warmups = [warmup] + [0.3] * (plan.rounds - 1)
    rounds = [generate_load(servers, row.workload, warmup=each, **options) for each in warmups]
    p99 = statistics.median(result["latency_us"]["p99"] for result in rounds) / 1e6
    rates = [result["rate"] for result in rounds]
    return Figure(row.title, "per second", rates, row.goal, p99)
