"""A peer that sends nonsense, sends nothing or stalls costs only its own link."""

import random
import socket
from contextlib import ExitStack, suppress

import pytest

from harness import election
from harness.client import Client
from harness.jute import buffer, i32, i64
from harness.ports import HOST
from harness.replicas import assert_agree, session, syncs, write_through
from harness.requests import create, set_data
from harness.waiting import PATIENCE_SECONDS, wait_until

# Longer than a test will wait, so nothing here passes because a bad link timed out.
NO_TIMEOUTS = {"syncLimit": 2400, "initLimit": 2400}
STRANGER = 99
FOLLOWER_INFO = 11
MIB = 2**20
LARGE = bytes(1_000_000)


def dial(port):
    return socket.create_connection((HOST, port), PATIENCE_SECONDS)


def assert_hangs_up(port, data):
    with dial(port) as stream, suppress(ConnectionError):
        stream.sendall(data)
        while stream.recv(65536):
            pass


def test_garbage(new_cluster, subject, seed):
    ensemble = new_cluster([subject] * 3, NO_TIMEOUTS).start()
    leader, rng = ensemble.leader(), random.Random(seed)
    with ExitStack() as stack:
        clients = [stack.enter_context(session(server)) for server in ensemble.servers]
        for peer in ensemble.peers.values():
            opening = election.opening(STRANGER, peer.election_port)
            introduction = i32(FOLLOWER_INFO) + i64(0)
            for length in i32(-2), i32(2**31 - 1):
                assert_hangs_up(peer.election_port, opening[:16] + length)
                assert_hangs_up(peer.election_port, opening + length)
                assert_hangs_up(peer.quorum_port, introduction + length)
            assert_hangs_up(peer.election_port, i64(-7) + opening[8:])
            assert_hangs_up(peer.quorum_port, introduction + buffer(b"short") + i32(-1))
            assert_hangs_up(peer.quorum_port, i32(777) + i64(0) + buffer(None) + i32(-1))
            for port, prefix in 20 * [(peer.election_port, opening), (peer.quorum_port, b"")]:
                with dial(port) as stream, suppress(ConnectionError):
                    stream.sendall(prefix + buffer(rng.randbytes(rng.randrange(200))))
        # A change of leader would have closed these connections.
        for n, client in enumerate(clients):
            client.must(create(f"/after-{n}"))
    assert ensemble.leader() is leader
    assert_agree(ensemble.servers)


def test_cut_votes(new_cluster, subject):
    ensemble = new_cluster([subject] * 3).start()
    leader = ensemble.peers[ensemble.leader()].myid
    for peer in ensemble.peers.values():
        for length in range(1, len(election.vote(STRANGER, 0))):
            with dial(peer.election_port) as stream:
                stream.sendall(election.opening(STRANGER + length, peer.election_port))
                stream.sendall(buffer(election.vote(STRANGER, 0)[:length]))
                # A greeting and an answer to the cut vote could explain two answers, not three.
                for round_ in 1, 2, 3:
                    stream.sendall(buffer(election.vote(STRANGER, round_)))
                    assert election.receive_leader(stream) == leader


def test_silent_connections_do_not_hold_up_an_election(new_cluster, subject):
    ensemble = new_cluster([subject] * 3, NO_TIMEOUTS).start()
    with ExitStack() as stack:
        for peer in ensemble.peers.values():
            for port in 10 * [peer.election_port, peer.quorum_port]:
                stack.enter_context(dial(port))
                stack.enter_context(dial(port)).sendall(b"\xff\xff")
        old = ensemble.leader()
        old.kill()
        ensemble.leader()
        write_through(old.start(), *ensemble.servers)
    assert_agree(ensemble.servers)


def assert_unhindered(leader, follower):
    """Writes far more than the leader may hold for one learner."""
    before = leader.memory("VmRSS")
    with Client(follower) as client:
        client.must(create("/large"))
        for _ in range(50):
            client.run([set_data("/large", LARGE)] * 10)
    assert leader.memory("VmHWM") - before < 350 * MIB


def test_a_stalled_follower(new_cluster, subject):
    ensemble = new_cluster([subject] * 3, NO_TIMEOUTS).start()
    stalled, follower = ensemble.in_mode("follower")
    leader = ensemble.leader()
    stalled.pause()
    assert_unhindered(leader, follower)
    stalled.resume()
    wait_until(lambda: stalled.last_zxid() == leader.last_zxid(), "it to catch up")
    assert_agree(ensemble.servers)


@pytest.mark.parametrize("learner", ["subject", pytest.param("zookeeper", marks=pytest.mark.full)])
def test_a_follower_stalled_in_a_snap(new_cluster, new_network, subject, kind, learner):
    ensemble = new_cluster([subject, subject, kind(learner)], NO_TIMEOUTS)
    follower, leader, stalled = ensemble.servers
    network = new_network(ensemble)
    ensemble.start(follower, leader)
    # More than the sockets between them can hold.
    with session(leader) as client:
        client.run(create(f"/ballast-{n}", LARGE) for n in range(40))
    network.cut(leader, stalled, after=MIB)
    stalled.launch()
    wait_until(lambda: network.is_cut(leader, stalled) and syncs(stalled), "part of the SNAP")
    stalled.pause()
    network.heal()
    assert syncs(stalled) == ["SNAP"]
    assert_unhindered(leader, follower)
    stalled.resume()
    wait_until(lambda: stalled.last_zxid() == leader.last_zxid(), "it to catch up")
    assert_agree(ensemble.servers, same_view=False)
