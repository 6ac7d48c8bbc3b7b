"""One cluster serves all these tests, and each leaves it whole."""

from contextlib import ExitStack
from threading import Lock

import pytest

from harness.applications import coordination
from harness.applications.coordination import leader_killed, restart_in_turn, three_servers
from harness.applications.kafka import CHROOT, Kafka
from harness.applications.work import Work

ALL = {1, 2, 3}


@pytest.fixture(scope="module")
def kafka(tmp_path_factory, subject):
    directory = tmp_path_factory.mktemp("kafka")
    with three_servers(directory, subject) as ensemble, Kafka(directory, ensemble.start()) as kafka:
        yield kafka.start()


def test_topic_is_replicated_widened_configured_and_deleted(kafka):
    assert {partition.leader for partition in kafka.create_topic("life")} == ALL
    kafka.wait_for_in_sync("life", ALL)

    with kafka.producing("life") as messages, leader_killed(kafka.ensemble):
        kafka.client.call("widen", "life", 5)
        kafka.wait_for_partitions("life", 5)
    assert kafka.consume("life") == messages.done

    # Brokers learn of the change from a sequential node, by watches that they had to set again.
    restart_in_turn(kafka.ensemble)
    kafka.client.call("configure", "life", "retention.ms", 7654321)
    for broker in kafka.brokers.values():
        kafka.wait_until(
            lambda broker=broker: "retention.ms -> 7654321" in broker.log(), f"{broker} to notice"
        )

    kafka.client.call("deleteTopic", "life")
    kafka.wait_until(lambda: "life" not in kafka.topics(), "the topic's node to go")
    kafka.wait_until(lambda: not kafka.partitions("life"), "brokers to forget the topic")


def test_nothing_is_lost_with_the_ensembles_leader(kafka):
    before = kafka.sessions(), kafka.controller(), kafka.controller_epoch()
    kafka.create_topic("steady")
    # If the reply to a partition's creation is lost, the controller tries again, takes NodeExists
    # for a failure, and leaves the partition offline. So no kill falls inside a creation.
    no_kill = Lock()

    def create(number):
        with no_kill:
            kafka.create_topic(f"new-{number}", 1)

    creating = Work(kafka, create, pause=0.2)
    with kafka.producing("steady") as messages, creating:
        for _ in range(2):
            with ExitStack() as outage:
                with no_kill:
                    outage.enter_context(leader_killed(kafka.ensemble))
                creating.wait_for_more()
                messages.wait_for_more()
        early = kafka.consume("steady")

    assert early and sorted(early + kafka.consume("steady")) == messages.done
    assert {f"new-{number}" for number in creating.done} <= kafka.topics()
    assert (kafka.sessions(), kafka.controller(), kafka.controller_epoch()) == before


def test_partitions_are_reassigned(kafka):
    # Each partition loses its leader, and gains the broker that had no replica.
    targets = [
        [*ALL - set(each.replicas), *set(each.replicas) - {each.leader}]
        for each in kafka.create_topic("moving", replicas=2)
    ]
    with kafka.producing("moving") as messages:
        for partition, (first, second) in enumerate(targets):
            kafka.client.call("reassign", "moving", partition, f"{first},{second}")
        with leader_killed(kafka.ensemble):
            kafka.wait_until(
                lambda: [each.replicas for each in kafka.partitions("moving")] == targets,
                "the replicas to move",
            )
    assert kafka.consume("moving") == messages.done


def test_controller_fails_over(kafka):
    epoch = kafka.controller_epoch()
    kafka.create_topic("failover")
    with kafka.producing("failover") as messages:
        # It falls to the ensemble's next leader to expire the dead controller's session.
        with leader_killed(kafka.ensemble):
            dead = kafka.replace_controller()
            kafka.wait_for_in_sync("failover", ALL - {dead})
            kafka.create_topic("after-failover", replicas=2)
            messages.wait_for_more()
        kafka.brokers[dead].launch()
        kafka.wait_for_in_sync("failover", ALL)
        kafka.wait_for_brokers()

    assert kafka.controller_epoch() == epoch + 1
    assert kafka.consume("failover") == messages.done


@pytest.mark.full
def test_stalled_controller_is_deposed_and_rejoins(kafka):
    stalled, sessions = kafka.controller(), kafka.sessions()
    kafka.create_topic("stall")
    with kafka.producing("stall") as messages:
        kafka.brokers[stalled].pause()
        with leader_killed(kafka.ensemble):
            kafka.wait_until(lambda: kafka.controller() not in (stalled, None), "a controller")
            successor = coordination.node(kafka.ensemble, f"{CHROOT}/controller")
            kafka.brokers[stalled].resume()
            kafka.wait_for_brokers()
        kafka.wait_for_in_sync("stall", ALL)

    renewed = {name for name, session in kafka.sessions().items() if session != sessions[name]}
    assert renewed == {str(stalled)}
    assert coordination.node(kafka.ensemble, f"{CHROOT}/controller") == successor
    assert kafka.consume("stall") == messages.done
