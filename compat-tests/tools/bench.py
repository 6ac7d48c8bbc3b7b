"""Runs `rookery bench` against Rookery and Apache ZooKeeper in turn, and prints a table."""

import argparse
import json
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness import software
from harness.ensemble import Ensemble, Member
from harness.server import Kind, Server, Settings, ZooKeeper, subject_kind

VALUE_SIZE = 100
MIB = 2**20


@dataclass(frozen=True)
class Row:
    title: str
    workload: str
    connections: int
    in_flight: int
    nodes: int = 10_000

    @property
    def name(self) -> str:
        return f"{self.workload}-{self.connections}x{self.in_flight}"


ROWS = {
    row.name: row
    for row in (
        Row("getData", "get", 16, 64),
        Row("90% getData, 10% setData", "mixed", 16, 64),
        Row("setData", "set", 16, 64),
        Row("create and delete", "create-delete", 16, 64),
        Row("multi of 10 setData", "multi", 16, 16),
        Row("getChildren of 1,000", "children", 16, 4, nodes=1000),
        Row("getData", "get", 64, 1),
        Row("setData", "set", 64, 1),
        Row("getData", "get", 1, 1),
        Row("setData", "set", 1, 1),
    )
}
FILL = Row("memory", "fill", 16, 64, nodes=1_000_000)


@dataclass(frozen=True)
class Setup:
    kind: Kind
    properties: Settings = field(default_factory=dict)


_HEAP = ("-Xms2g", "-Xmx2g")
_PARALLEL = ZooKeeper(jvm_flags=(*_HEAP, "-XX:+UseParallelGC"))
TUNINGS = {
    "defaults": Setup(ZooKeeper(jvm_flags=_HEAP)),
    "no-workers": Setup(
        _PARALLEL,
        {"zookeeper.nio.numWorkerThreads": 0, "zookeeper.commitProcessor.numWorkerThreads": 0},
    ),
    "netty": Setup(
        _PARALLEL,
        {"zookeeper.serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory"},
    ),
}


@dataclass(frozen=True)
class Speed:
    """Medians over the rounds."""

    rate: float
    p99_us: float
    rates: list[float]


@contextmanager
def running(setup: Setup, count: int) -> Iterator[Ensemble]:
    # Not in the system's temporary directory, which may be in memory and make fsync free.
    software.CACHE.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="bench-", dir=software.CACHE) as directory,
        Ensemble(Path(directory), [Member(setup.kind)] * count, None, setup.properties) as servers,
    ):
        yield servers.start()


def generate_load(servers: Ensemble, row: Row, **more: object) -> Any:
    options = {
        "server": servers.connect_string,
        "workload": row.workload,
        "connections": row.connections,
        "in-flight": row.in_flight,
        "value-size": VALUE_SIZE,
        "nodes": row.nodes,
        **{key.replace("_", "-"): value for key, value in more.items()},
    }
    command = [str(software.rookery_binary()), "bench", "--json"]
    command += [word for key, value in options.items() for word in (f"--{key}", str(value))]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def measure(label: str, setup: Setup, rows: list[Row], plan: argparse.Namespace) -> list[Speed]:
    speeds = []
    with running(setup, plan.servers) as servers:
        for row in rows:
            # Only the first round has code paths that the JVM has not compiled yet.
            cold = plan.warmup if isinstance(setup.kind, ZooKeeper) else 1
            rounds = [
                generate_load(servers, row, seconds=plan.seconds, warmup=warmup)
                for warmup in [cold] + [1] * (plan.rounds - 1)
            ]
            rates = [result["rate"] for result in rounds]
            p99 = statistics.median(result["latency_us"]["p99"] for result in rounds)
            speeds.append(Speed(statistics.median(rates), p99, rates))
            print(f"{label}, {row.name}: {speeds[-1].rate:,.0f} per second", file=sys.stderr)
    return speeds


def compare_speed(rows: list[Row], plan: argparse.Namespace) -> list[dict[str, Any]]:
    ours = measure("Rookery", Setup(subject_kind()), rows, plan)
    theirs = {
        name: measure(f"ZooKeeper ({name})", TUNINGS[name], rows, plan) for name in plan.tunings
    }
    results = []
    for index, row in enumerate(rows):
        _, best = max((speeds[index].rate, name) for name, speeds in theirs.items())
        results.append(
            {
                "row": row.name,
                "rookery": asdict(ours[index]),
                "zookeeper": {name: asdict(speeds[index]) for name, speeds in theirs.items()},
                "best_tuning": best,
                "ratio": ours[index].rate / theirs[best][index].rate,
            }
        )
    return results


def compare_tls(plan: argparse.Namespace) -> list[dict[str, Any]]:
    """Rookery against itself, on one port that takes both."""
    stores = software.ROOT / "fixtures" / "tls"
    properties: Settings = {
        "zookeeper.client.portUnification": "true",
        "zookeeper.ssl.keyStore.location": str(stores / "server.pem"),
        "zookeeper.ssl.trustStore.location": str(stores / "ca.pem"),
    }
    sides: dict[str, dict[str, Path]] = {
        "plain": {},
        "tls": {"key_store": stores / "client.pem", "trust_store": stores / "ca.pem"},
    }
    results = []
    with running(Setup(subject_kind(), properties), 1) as servers:
        for row in (ROWS["get-16x64"], ROWS["set-16x64"]):
            rates: dict[str, list[float]] = {side: [] for side in sides}
            for side in [*sides] * plan.rounds:
                result = generate_load(servers, row, seconds=plan.seconds, warmup=1, **sides[side])
                rates[side].append(result["rate"])
            results.append({"row": row.name, **{s: statistics.median(rates[s]) for s in sides}})
    return results


def process_sizes(server: Server) -> dict[str, int]:
    return {"resident": server.memory("VmRSS"), "peak": server.memory("VmHWM")}


def live_heap(server: Server) -> int:
    """The histogram forces a full collection, and ends in the total of what survived."""
    jcmd = software.require("jcmd", "default-jdk-headless")
    return int(
        subprocess.check_output([jcmd, str(server.process.pid), "GC.class_histogram"]).split()[-1]
    )


def measure_memory(setup: Setup) -> dict[str, int]:
    with running(setup, 1) as servers:
        (server,) = servers.servers
        empty = process_sizes(server)["resident"]
        generate_load(servers, FILL)
        sizes = {"empty": empty, **process_sizes(server)}
        nodes = int(server.status()["Node count"])
        if nodes < FILL.nodes:
            raise RuntimeError(f"{server} holds only {nodes} nodes")
        if isinstance(setup.kind, ZooKeeper):
            sizes["live_heap"] = live_heap(server)
        return sizes


def table(heading: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(heading) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [heading, rule, *rows])


def speed_table(results: list[dict[str, Any]]) -> str:
    lines = []
    for result in results:
        row, tuning = ROWS[result["row"]], result["best_tuning"]
        sides = result["rookery"], result["zookeeper"][tuning]
        lines.append(
            [
                f"{row.title}, {row.connections} x {row.in_flight}",
                *(f"{side['rate']:,.0f}" for side in sides),
                f"{result['ratio']:.1f}x",
                *(f"{side['p99_us'] / 1000:.2f} ms" for side in sides),
                tuning,
            ]
        )
    heading = ["Workload, connections x in flight", "Rookery per second", "ZooKeeper per second"]
    return table([*heading, "Ratio", "Rookery p99", "ZooKeeper p99", "Best tuning"], lines)


def tls_table(results: list[dict[str, Any]]) -> str:
    lines = [
        [
            f"{ROWS[result['row']].title}, 16 x 64",
            *(f"{result[side]:,.0f}" for side in ("plain", "tls")),
            f"{result['tls'] / result['plain']:.0%}",
        ]
        for result in results
    ]
    return table(["Workload", "Plain per second", "TLS per second", "Kept"], lines)


def memory_table(sides: dict[str, dict[str, int]]) -> str:
    titles = {
        "empty": "Resident, empty",
        "resident": f"Resident, {FILL.nodes:,} nodes of {VALUE_SIZE} bytes",
        "peak": "Peak resident",
        "live_heap": "Live heap",
    }
    lines = [
        [title, *(f"{side[key] / MIB:,.0f} MiB" if key in side else "" for side in sides.values())]
        for key, title in titles.items()
    ]
    return table(["Memory", "Rookery", "ZooKeeper"], lines)


def parse_arguments() -> argparse.Namespace:
    names = [*ROWS, FILL.title, "tls"]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", default=list(ROWS), help=f"of: {', '.join(names)}")
    add("--servers", type=int, choices=[1, 3], default=1, help="memory and tls always use one")
    add("--rounds", type=int, default=3, help="rounds to take the median of (default: 3)")
    add("--seconds", type=int, default=3, help="length of a round (default: 3)")
    add("--warmup", type=int, default=8, help="ZooKeeper's seconds of warm-up a row (default: 8)")
    add("--tuning", action="append", dest="tunings", choices=TUNINGS, help="default: all three")
    add("--json", action="store_true", help="print every figure as JSON instead")
    plan = parser.parse_args()
    if unknown := set(plan.rows) - set(names):
        parser.error(f"no such row: {', '.join(unknown)}")
    if plan.rounds < 1 or plan.seconds < 1:
        parser.error("--rounds and --seconds must be at least 1")
    plan.tunings = plan.tunings or list(TUNINGS)
    return plan


def main() -> None:
    plan = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    report: dict[str, Any] = {"servers": plan.servers, "zookeeper": software.REFERENCE_RELEASE}
    tables = []
    if rows := [ROWS[name] for name in plan.rows if name in ROWS]:
        report["speed"] = compare_speed(rows, plan)
        tables.append(speed_table(report["speed"]))
    if "tls" in plan.rows:
        report["tls"] = compare_tls(plan)
        tables.append(tls_table(report["tls"]))
    if FILL.title in plan.rows:
        report["memory"] = {
            "rookery": measure_memory(Setup(subject_kind())),
            "zookeeper": measure_memory(TUNINGS["defaults"]),
        }
        tables.append(memory_table(report["memory"]))
    print(json.dumps(report, indent=2) if plan.json else "\n\n".join(tables))


if __name__ == "__main__":
    main()
