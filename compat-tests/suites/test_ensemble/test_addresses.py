"""Unusual `server.N` lines."""

from dataclasses import replace

import pytest

from harness.ensemble import Member
from harness.replicas import assert_agree, write_through
from harness.server import ZooKeeper


def restart_each(ensemble):
    for server in ensemble.servers:
        server.kill()
        write_through(server.start())


def test_multiple_addresses(new_cluster, subject):
    kinds = [subject, ZooKeeper(), subject]
    members = [Member(kind, hosts=("127.0.0.2", "127.0.0.3")) for kind in kinds]
    ensemble = new_cluster(members, properties={"zookeeper.multiAddress.enabled": "true"}).start()
    write_through(*ensemble.servers)
    assert_agree(ensemble.servers)

    # Each in turn comes back on only one of the addresses at which the others know it.
    for server, host in zip(ensemble.servers, ["127.0.0.2", "127.0.0.3", "127.0.0.3"], strict=True):
        ensemble.configure(server, replace(ensemble.peers[server], hosts=(host,)))
    restart_each(ensemble)
    assert_agree(ensemble.servers, same_view=False)


def test_a_name_that_does_not_resolve(new_cluster, subject):
    ensemble = new_cluster([subject, subject, Member(subject, hosts=("nowhere.invalid",))])
    first, second, _ = ensemble.servers
    ensemble.start(first, second)
    write_through(first, second)
    second.kill()
    write_through(second.start(), first)
    assert_agree([first, second])


@pytest.mark.parametrize("members", ["subject subject zookeeper", "zookeeper subject subject"])
def test_wildcard_own_addresses_and_id_zero(new_cluster, kind, members):
    ensemble = new_cluster(map(kind, members.split()), first_id=0)
    for server, peer in ensemble.peers.items():
        ensemble.configure(server, replace(peer, hosts=("0.0.0.0",)))
    restart_each(ensemble.start())
    assert_agree(ensemble.servers, same_view=False)


def test_id_zero_leads(new_cluster, subject):
    ensemble = new_cluster([subject, subject, ZooKeeper()], first_id=0)
    zero, one, two = ensemble.servers
    ensemble.start(zero, one)
    [path] = write_through(zero)
    one.kill()
    zero.kill()
    ensemble.start(zero, two)
    assert zero.mode() == "leader"
    write_through(two)
    assert path in assert_agree([zero, two])
