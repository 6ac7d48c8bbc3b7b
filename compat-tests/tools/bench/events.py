"""Things that happen once, measured in seconds, and sizes. Each function is one group of rows."""

import re
import resource
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness import software
from harness.applications.kafka import CHROOT, Kafka
from harness.client import Client
from harness.ensemble import Ensemble
from harness.identities import digest_acl, login
from harness.offline import report
from harness.pace import Pace
from harness.requests import Flags, Op, Request, create, delete, on_watch, read, set_data
from harness.security import jaas, logins
from harness.server import Rookery, Server, ZooKeeper
from harness.waiting import wait_until
from tools.bench.bare import Bare, connected, frames
from tools.bench.figure import Figure
from tools.bench.sides import Side, generate_load

MILLION = 1_000_000
Rows = Iterator[Figure]


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def timed(title: str, rounds: int, one_round: Callable[[], float], goal: float = 1) -> Figure:
    return Figure(title, "seconds", [one_round() for _ in range(rounds)], goal)


def warmed(title: str, rounds: int, one_round: Callable[[], float]) -> Figure:
    one_round()
    return timed(title, rounds, one_round)


def fill(server: Server, nodes: int) -> None:
    generate_load(server.address, "fill", nodes=nodes, root="/filled", timeout=120)


def until_serving(server: Server) -> None:
    server.launch()
    wait_until(server.mode, f"{server} to serve", 0.005, patience=300)


def restart(server: Server) -> float:
    server.kill()
    return seconds(lambda: until_serving(server))


def live_heap(server: Server) -> int:
    """The histogram forces a full collection, and ends in the total of what survived."""
    jcmd = software.require("jcmd", "default-jdk-headless")
    histogram = subprocess.check_output([jcmd, str(server.process.pid), "GC.class_histogram"])
    return int(histogram.split()[-1])


def size(side: Side, server: Server) -> int:
    return live_heap(server) if side.is_java else server.memory("VmRSS")


def idle_cpu(server: Server, span: float) -> float:
    def used() -> int:
        threads = Path(f"/proc/{server.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads)

    before = used()
    time.sleep(span)
    return (used() - before) / 1e9 / span


def million(side: Side, rounds: int) -> Rows:
    def worst_write() -> float:
        before, worst = server.snapshots()[-1], 0.0
        while (
            len([it for it in server.snapshots() if it.stat().st_mtime > before.stat().st_mtime])
            < 2
        ):
            load = generate_load(
                server.address, "set", in_flight=1, seconds=2, warmup=0, nodes=1000
            )
            worst = max(worst, load["latency_us"]["max"] / 1e6)
        return worst

    with side.running() as servers:
        (server,) = servers.servers
        yield Figure("Resident, empty", "bytes", [server.memory("VmRSS")])
        yield timed("CPU time in an idle second", rounds, lambda: idle_cpu(server, 1))
        fill(server, MILLION)
        yield Figure(
            "A million nodes: resident, against live heap", "bytes", [size(side, server)], 2
        )
        client, listing = connected(server), read(Op.GET_CHILDREN, "/filled")
        yield warmed(
            "getChildren of a million", rounds, lambda: seconds(lambda: client.call(listing))
        )
        yield warmed(
            "mntr, 100 times",
            rounds,
            lambda: seconds(lambda: [server.word("mntr") for _ in range(100)]),
        )
        yield timed("Worst write while snapshots run", rounds, worst_write, 5)
        yield timed("Restart after SIGKILL", rounds, lambda: restart(server), 6)


def ten_million(side: Side, rounds: int) -> Rows:
    """Per million nodes. ZooKeeper needs a larger heap for this."""
    if isinstance(side.kind, ZooKeeper):
        side = replace(side, kind=replace(side.kind, jvm_flags=(*side.kind.jvm_flags, "-Xmx10g")))
    with side.running() as servers:
        (server,) = servers.servers
        title = "Ten million nodes, per million"
        yield Figure(
            f"{title}: creating", "seconds", [seconds(lambda: fill(server, 10 * MILLION)) / 10]
        )
        yield Figure(f"{title}: size", "bytes", [size(side, server) / 10], 2)
        yield timed(f"{title}: restart", rounds, lambda: restart(server) / 10)


def compressed(side: Side, rounds: int) -> Rows:
    for method in ("gz", "snappy"):
        with side.running(properties={"zookeeper.snapshot.compression.method": method}) as servers:
            (server,) = servers.servers
            fill(server, 300_000)
            title = f"Restart from a {method} snapshot of up to 300,000 nodes"
            yield Figure(title, "seconds", [restart(server) for _ in range(rounds)])


def _lose_leader(servers: Ensemble, stop: Callable[[Server], object]) -> float:
    """Until a client that retries at once has written."""
    leader = servers.start().leader()
    survivors = [server for server in servers.servers if server != leader]

    def write() -> bool:
        with suppress(OSError):
            client = connected(survivors[0])
            client.call(set_data("/filled", b""))
            return True
        return False

    began = time.perf_counter()
    stop(leader)
    wait_until(lambda: not leader.running, "the leader to end", 0.001)
    wait_until(write, "a write", 0.001)
    return time.perf_counter() - began


def failover(side: Side, rounds: int) -> Rows:
    def java_pause(stop: Callable[[Server], object]) -> float:
        leader = servers.start().leader()
        follower = servers.in_mode("follower")[0]
        with Pace(follower) as client:
            client.pipeline("get", 20_000)
            return client.read_through(lambda: (stop(leader), servers.leader()))[0]

    def snap() -> float:
        follower = servers.start().in_mode("follower")[0]
        follower.kill()
        follower.wipe()
        return seconds(lambda: until_serving(follower))

    with side.running(3) as servers:
        fill(servers.leader(), 200_000)
        title = "Leader killed, until the next write"
        yield timed(title, rounds, lambda: _lose_leader(servers, Server.kill), 5)
        for how, stop in [("killed", Server.kill), ("stopped", Server.stop)]:
            title = f"Leader {how}: the stock Java client's pause"
            yield Figure(title, "seconds", [java_pause(stop) for _ in range(rounds)])
        yield timed("An empty follower starts and gets 200,000 nodes", rounds, snap)


def crowd(side: Side, rounds: int) -> Rows:
    def storm() -> float:
        for client in clients:
            client.socket.close()
        began = time.perf_counter()
        clients[:] = [Bare(server, ticket) for ticket in tickets]
        for client in clients:
            client.greeted()
        return time.perf_counter() - began

    def fan_out() -> float:
        watch = frames([read(Op.GET_DATA, "/zookeeper", True)])
        for client in clients:
            client.socket.sendall(watch)
        for client in clients:
            client.receive(1)
        began = time.perf_counter()
        writer.call(set_data("/zookeeper", b""))
        for client in clients:
            client.receive(1)
        return time.perf_counter() - began

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with side.running() as servers:
        (server,) = servers.servers
        writer, clients = connected(server), [Bare(server) for _ in range(10_000)]
        tickets = [client.greeted() for client in clients]
        yield warmed("10,000 clients reconnect", rounds, storm)
        yield warmed("One change reaches 10,000 watchers", rounds, fan_out)
        for client in clients:
            client.socket.close()


def features(side: Side, rounds: int) -> Rows:
    def close_session() -> float:
        owner = connected(server)
        owner.exchange(ephemerals, 100_000)
        return seconds(lambda: owner.call(Request(Op.CLOSE_SESSION)))

    def watched_writes() -> None:
        client.exchange(deep_writes, 20_000)
        for watcher in watchers:
            watcher.receive(20_000)

    def log_in() -> None:
        for _ in range(500):
            with Client(server) as visitor:
                assert logins.log_in(visitor, logins.digest("bob", "secret")).error == 0

    software.CACHE.mkdir(parents=True, exist_ok=True)
    sasl = jaas.write(software.CACHE, Server=jaas.users(bob="secret")) | jaas.NO_FIPS
    with side.running(properties=sasl) as servers:
        (server,) = servers.servers
        client, watchers = connected(server), [connected(server) for _ in range(5)]
        client.call(login("user9:secret"))
        client.call(create("/guarded", acl=[digest_acl(f"user{n}:secret") for n in range(10)]))
        reads = frames([read(Op.GET_DATA, "/guarded")]) * 200_000
        title = "200,000 reads under an ACL of ten digests"
        yield warmed(title, rounds, lambda: seconds(lambda: client.exchange(reads, 200_000)))
        for path in ("/a", "/a/b", "/a/b/c", "/e"):
            client.call(create(path))
        for watcher in watchers:
            watcher.call(on_watch(Op.ADD_WATCH, "/a", 1))
        deep_writes = frames([set_data("/a/b/c", b"")]) * 20_000
        yield warmed(
            "20,000 writes under five recursive watches", rounds, lambda: seconds(watched_writes)
        )
        ephemerals = frames(create(f"/e/{n}", flags=Flags.EPHEMERAL) for n in range(100_000))
        yield timed("Closing a session with 100,000 ephemerals", rounds, close_session)
        yield warmed("500 DIGEST-MD5 logins in turn", rounds, lambda: seconds(log_in))
        with Pace(server) as java:
            for kind in ("get", "set"):
                times = [java.pipeline(kind, 100_000) for _ in range(rounds + 1)]
                yield Figure(f"The stock Java client: 100,000 {kind}Data", "seconds", times[1:])


def offline(side: Side, rounds: int) -> Rows:
    """Both sides read files that Rookery wrote, so that they are the same size."""

    def command(own: list[object], tool: str, theirs: list[object]) -> list[str]:
        if isinstance(side.kind, ZooKeeper):
            java = software.java(side.kind.release, side.kind.jvm_flags)
            return [*java, f"org.apache.zookeeper.server.{tool}", *map(str, theirs)]
        return [str(software.rookery_binary()), *map(str, own)]

    def run(arguments: list[str]) -> float:
        return seconds(lambda: subprocess.run(arguments, stdout=subprocess.DEVNULL, check=True))

    with Side(Rookery(), {"zookeeper.snapCount": MILLION}).running() as servers:
        (server,) = servers.servers
        fill(server, 200_000)
        server.stop()
        report("backup", server.config_file, server.directory / "copy", "-n", 0)
        (log,) = server.data_dir.glob("*/log.*")
        (image,) = server.directory.glob("copy/*/snapshot.*")
        for title, arguments in {
            "Listing a log of 200,000 creates": command(
                ["log", "--data", log], "persistence.TxnLogToolkit", [log]
            ),
            "Listing a snapshot of 200,000 nodes": command(
                ["snapshot", "--data", image], "SnapshotFormatter", ["-d", image]
            ),
            "Summarising it": command(
                ["snapshot", "--summary", image], "SnapshotRecursiveSummary", [image, "/", 1]
            ),
        }.items():
            yield Figure(title, "seconds", [run(arguments) for _ in range(rounds)])


def kafka(side: Side, rounds: int) -> Rows:
    def elections() -> int:
        logs = (broker.log() for broker in cluster.brokers.values())
        return sum(len(re.findall("Starting the controller scheduler", log)) for log in logs)

    def fail_over() -> None:
        before = elections()
        client.call(delete(f"{CHROOT}/controller"))
        wait_until(lambda: elections() > before, "another controller", 0.05)

    with side.running(3) as servers, Kafka(servers.servers[0].directory, servers) as cluster:
        cluster.start()
        for topic in range(20):
            cluster.create_topic(f"topic-{topic}", 100, 1)
        client = connected(servers.leader())
        yield warmed(
            "Kafka's controller moves, with 2,000 partitions", rounds, lambda: seconds(fail_over)
        )


GROUPS: dict[str, Callable[[Side, int], Rows]] = {
    "million": million,
    "failover": failover,
    "crowd": crowd,
    "features": features,
    "compressed": compressed,
    "offline": offline,
    "ten-million": ten_million,
    "kafka": kafka,
}
