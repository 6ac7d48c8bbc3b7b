"""Clients keep their connections through a short election."""

import pytest

from harness import replicas
from harness.client import Client
from harness.pace import Pace
from harness.replies import Event
from harness.requests import Op, create, read, set_data
from harness.server import Server
from harness.waiting import wait_until


@pytest.mark.parametrize("stop", [Server.kill, Server.stop])
def test_the_stock_client_sees_no_disconnection(new_cluster, subject, stop):
    ensemble = new_cluster([subject] * 3).start()
    leader, follower = ensemble.leader(), ensemble.in_mode("follower")[0]
    with Pace(follower) as client:
        assert client.read_through(lambda: (stop(leader), ensemble.leader()))[1] == 0


@pytest.mark.parametrize("leader_kind", ["subject", "zookeeper"])
def test_watches_fire_for_what_was_missed(new_cluster, new_network, kind, subject, leader_kind):
    ensemble = new_cluster([subject, kind(leader_kind), subject], {"syncLimit": 8})
    network = new_network(ensemble)
    follower, leader, _ = ensemble.start_under(ensemble.servers[1]).servers
    with Client(follower) as client, replicas.session(leader) as writer:
        client.run([create("/watched"), read(Op.GET_DATA, "/watched", True)])
        network.cut(leader, follower)
        writer.must(set_data("/watched", b"missed"))
        wait_until(lambda: "Looking for a leader, with a history up to 0x1" in follower.log(), "it")
        network.heal()
        client.send(read(Op.GET_DATA, "/watched"))
        assert isinstance(client.receive(), Event)
        assert client.receive().body[0] == b"missed"
        client.must(set_data("/watched", b"mine"))


def test_clients_are_let_go_if_no_leader_comes(new_cluster, subject):
    ensemble = new_cluster([subject] * 2).start()
    leader, follower = ensemble.leader(), ensemble.in_mode("follower")[0]
    with Client(follower) as client:
        leader.kill()
        wait_until(lambda: not follower.mode(), "the follower to notice")
        with pytest.raises(ConnectionError):
            client.call(read(Op.GET_DATA, "/"))
