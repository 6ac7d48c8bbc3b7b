"""Three Kafka brokers in ZooKeeper mode, and a client."""

import json
from pathlib import Path
from typing import NamedTuple, Self

from harness import software
from harness.applications import coordination
from harness.applications.daemon import SESSION_TIMEOUT_MS, Application
from harness.applications.driver import JVM_FLAGS, Driver, jars
from harness.applications.work import Work
from harness.ensemble import Ensemble
from harness.processes import write_properties
from harness.server import Settings

CHROOT = "/kafka"
SETTINGS = {
    "zookeeper.session.timeout.ms": SESSION_TIMEOUT_MS,
    "zookeeper.connection.timeout.ms": 120_000,
    "auto.create.topics.enable": "false",
    "auto.leader.rebalance.enable": "false",
    "min.insync.replicas": 2,
    "offsets.topic.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.enable": "false",
    "log.index.size.max.bytes": 65536,
}


class Partition(NamedTuple):
    leader: int
    replicas: list[int]
    in_sync: list[int]


class Kafka(Application):
    def __init__(
        self,
        directory: Path,
        ensemble: Ensemble,
        settings: Settings | None = None,
        properties: Settings | None = None,
    ) -> None:
        super().__init__(directory)
        self.ensemble = ensemble
        self.brokers = {number: self.add_daemon(f"broker-{number}") for number in (1, 2, 3)}
        self.client = Driver(self, "client", jars("kafka"), "KafkaDriver")
        flags = (*JVM_FLAGS, *(f"-D{key}={value}" for key, value in (properties or {}).items()))
        for number, broker in self.brokers.items():
            own = {
                "broker.id": number,
                "listeners": f"PLAINTEXT://{broker.address}",
                "log.dirs": broker.directory / "data",
                "zookeeper.connect": ensemble.connect_string + CHROOT,
            }
            file = broker.directory / "server.properties"
            write_properties(file, {**SETTINGS, **own, **(settings or {})})
            broker.command = [*software.jvm(f"{jars('kafka')}/*", flags), "kafka.Kafka", str(file)]

    def start(self) -> Self:
        for broker in self.brokers.values():
            broker.launch()
        self.client.launch(",".join(broker.address for broker in self.brokers.values()))
        self.client.wait_until_ready()
        self.wait_for_brokers()
        return self

    def wait_for_brokers(self) -> None:
        everyone = list(self.brokers)
        self.wait_until(lambda: len(self.sessions()) == len(everyone), "brokers to register")
        self.wait_until(lambda: sorted(self.client.numbers("brokers")) == everyone, "all brokers")

    def sessions(self) -> dict[str, int]:
        return coordination.sessions(self.ensemble, f"{CHROOT}/brokers/ids")

    def controller(self) -> int | None:
        node = coordination.node(self.ensemble, f"{CHROOT}/controller")
        return int(json.loads(node.data)["brokerid"]) if node and node.data else None

    def controller_epoch(self) -> int:
        node = coordination.node(self.ensemble, f"{CHROOT}/controller_epoch")
        assert node and node.data
        return int(node.data)

    def topics(self) -> set[str]:
        return set(coordination.children(self.ensemble, f"{CHROOT}/brokers/topics"))

    def create_topic(self, topic: str, partitions: int = 3, replicas: int = 3) -> list[Partition]:
        self.client.call("createTopic", topic, partitions, replicas)
        return self.wait_for_partitions(topic, partitions)

    def wait_for_partitions(self, topic: str, count: int) -> list[Partition]:
        return self.wait_until(
            lambda: found if len(found := self.partitions(topic)) == count else None,
            f"{count} partitions of {topic}",
        )

    def partitions(self, topic: str) -> list[Partition]:
        """Those that have a leader, as a broker describes them."""
        return [Partition(*json.loads(line)) for line in self.client.call("partitions", topic)]

    def wait_for_in_sync(self, topic: str, brokers: set[int]) -> None:
        self.wait_until(
            lambda: (
                {frozenset(each.in_sync) for each in self.partitions(topic)} == {frozenset(brokers)}
            ),
            f"{topic} to be in sync on {brokers}",
        )

    def producing(self, topic: str) -> Work:
        return Work(self, lambda number: self.client.call("produce", topic, number))

    def consume(self, topic: str) -> list[int]:
        """What the topic's consumer group has not read yet, in numerical order."""
        return sorted(self.client.numbers("consume", topic))

    def replace_controller(self) -> int:
        """Kills the controller, waits for another to be elected, and returns the dead one."""
        old = self.wait_until(self.controller, "a controller")
        self.brokers[old].kill()
        self.wait_until(lambda: self.controller() not in (old, None), "another controller")
        return old
