"""Elections with a peer that the test plays."""

import socket

import pytest

from harness import election
from harness.jute import buffer
from harness.ports import HOST
from harness.server import Rookery
from harness.waiting import PATIENCE_SECONDS, wait_until


def test_a_leader_that_replaces_its_link_is_still_followed(new_cluster, subject):
    if subject != Rookery():
        pytest.skip("ZooKeeper takes no notice of a closed election link")
    ensemble = new_cluster([subject] * 2)
    server = ensemble.servers[0]
    server.launch()
    follower, leader = (ensemble.peers[each] for each in ensemble.servers)

    def dial():
        stream = socket.create_connection((HOST, follower.election_port), PATIENCE_SECONDS)
        stream.sendall(election.opening(leader.myid, leader.election_port))
        return stream

    wait_until(lambda: "Listening for votes" in server.log(), "the election port")
    with dial() as link:
        link.sendall(buffer(election.vote(leader.myid, 1)))
        election.wait_for_state(link, election.FOLLOWING)
    wait_until(lambda: "is not going to lead" in server.log(), "the follower to give up")
    with dial() as link:
        election.wait_for_state(link, election.LOOKING)
        link.sendall(buffer(election.vote(leader.myid, 1, election.LEADING)))
        election.wait_for_state(link, election.FOLLOWING)
