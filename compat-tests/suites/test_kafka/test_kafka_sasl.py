"""Brokers log in by SASL, and protect their nodes with `zookeeper.set.acl`."""

import pytest

from harness.applications import coordination
from harness.applications.coordination import leader_killed, restart_in_turn
from harness.applications.kafka import CHROOT, Kafka
from harness.jute import Acl
from harness.replicas import session
from harness.replies import Error
from harness.requests import ALL, READ, Op, delete, read
from harness.security import jaas

OWNER = Acl(ALL, "sasl", "kafka")
READERS = Acl(READ, "world", "anyone")


@pytest.mark.full
def test_brokers_own_their_nodes(new_cluster, subject, tmp_path):
    accounts = jaas.write(tmp_path, Server=jaas.users(kafka="secret"))
    login = jaas.write(tmp_path, Client=jaas.user("kafka", "secret"))
    ensemble = new_cluster([subject] * 3, jaas.SASL_ACLS, accounts | jaas.NO_FIPS).start()
    with Kafka(tmp_path, ensemble, {"zookeeper.set.acl": "true"}, login) as kafka:
        kafka.start().create_topic("guarded")
        sessions = kafka.sessions()
        with kafka.producing("guarded") as messages:
            # Brokers have to log in again on the servers that they move to.
            restart_in_turn(ensemble)
            with leader_killed(ensemble):
                kafka.create_topic("after-outage")
                assert kafka.sessions() == sessions
            kafka.brokers[kafka.replace_controller()].launch()
            kafka.wait_for_brokers()
            kafka.create_topic("after-failover")
        assert kafka.consume("guarded") == messages.done

        topics = coordination.nodes(ensemble, f"{CHROOT}/brokers/topics")
        assert f"{CHROOT}/brokers/topics/after-failover/partitions/0/state" in topics
        assert {frozenset(node.acl) for node in topics.values()} == {frozenset({OWNER, READERS})}
        users = f"{CHROOT}/config/users"
        assert coordination.node(ensemble, users).acl == [OWNER]
        with session(ensemble.leader()) as stranger:
            assert stranger.call(read(Op.GET_DATA, f"{CHROOT}/controller")).error == Error.OK
            assert stranger.call(delete(f"{CHROOT}/controller")).error == Error.NO_AUTH
            assert stranger.call(read(Op.GET_CHILDREN, users)).error == Error.NO_AUTH
