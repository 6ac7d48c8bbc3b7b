"""Who may take writes, and what the others do meanwhile."""

import pytest

from harness.client import Client
from harness.ensemble import Member
from harness.replicas import assert_agree, write_through
from harness.replies import Error
from harness.requests import Op, create, on_path, read
from harness.server import ZooKeeper
from harness.waiting import wait_until


def wait_until_idle(*servers):
    wait_until(lambda: not any(server.mode() for server in servers), "service to stop")
    for server in servers:
        with pytest.raises(ConnectionError):
            Client(server)


def test_a_minority_takes_no_writes(new_cluster, new_network, subject):
    ensemble = new_cluster([subject] * 5 + [Member(subject, observer=True)], {"syncLimit": 12})
    network = new_network(ensemble)
    ensemble.start()
    followers = ensemble.in_mode("follower")
    # With the observer they are as many as a quorum.
    minority, majority = [ensemble.leader(), followers[0], ensemble.servers[5]], followers[1:]
    clients = [Client(server) for server in minority]
    network.isolate(*minority)
    for n, client in enumerate(clients):
        client.send(create(f"/minority-{n}"))
    for client in clients:
        with client, pytest.raises(ConnectionError):
            client.next_reply()
    wait_until_idle(*minority)
    wait_until(lambda: any(each.mode() == "leader" for each in majority), "a new leader")
    written = write_through(*majority)
    network.heal()
    nodes = assert_agree(ensemble.servers, same_view=False)
    assert nodes.keys() >= set(written)
    assert not [path for path in nodes if "minority" in path]


def test_read_only_mode(new_cluster, subject):
    local = {"localSessionsEnabled": "true"}
    ensemble = new_cluster([subject] * 3, local, {"readonlymode.enabled": "true"}).start()
    lone, *others = ensemble.servers
    [path] = write_through(lone)
    zxid = lone.last_zxid()
    for server in others:
        server.kill()
    lone.wait_for_mode("read-only")
    assert lone.word("isro") == "ro"
    with pytest.raises(ConnectionError):
        Client(lone)
    with Client(lone, read_only=True) as client:
        assert client.session.read_only == 1
        assert client.must(read(Op.GET_DATA, path))[0] == b"data"
        for request in create("/refused"), on_path(Op.SYNC, "/"):
            assert client.call(request).error == Error.NOT_READ_ONLY
        assert lone.last_zxid() == zxid
        ensemble.start()
        with pytest.raises(ConnectionError):
            client.receive()
    write_through(*ensemble.servers)
    assert lone.word("isro") == "rw"
    assert "/refused" not in assert_agree(ensemble.servers)


def test_a_leader_that_serves_no_clients(new_cluster, subject):
    ensemble = new_cluster([subject] * 3, properties={"zookeeper.leaderServes": "no"})
    first, second, leader = ensemble.servers
    # Such a ZooKeeper leader does not answer srvr, so only the followers are waited for.
    leader.launch()
    ensemble.start(first).start()
    write_through(first, second)
    with pytest.raises(ConnectionError):
        Client(leader)
    assert_agree([first, second])


def test_weights(new_cluster, subject):
    weights = {"group.1": "1:2:3", "weight.1": 3, "weight.2": 1, "weight.3": 1}
    ensemble = new_cluster([subject, subject, ZooKeeper()], weights).start()
    heavy, *light = ensemble.servers
    write_through(*light)
    assert_agree(ensemble.servers)
    heavy.kill()
    wait_until_idle(*light)
    for server in light:
        server.kill()
    [alone] = write_through(heavy.start())
    assert alone in assert_agree(ensemble.start().servers)


def test_groups(new_cluster, subject):
    groups = {"group.1": "1", "group.2": "2", "group.3": "3:4:5"}
    ensemble = new_cluster([subject] * 5, groups).start()
    small, large = ensemble.servers[:2], ensemble.servers[2:]
    write_through(*large)
    for server in small:
        server.kill()
    # Most of the servers, but one group of three.
    wait_until_idle(*large)
    for server in large:
        server.kill()
    written = write_through(*ensemble.start(*small).servers[:2])
    assert assert_agree(ensemble.start().servers).keys() >= set(written)


@pytest.mark.parametrize(
    "members",
    ["subject subject subject", pytest.param("subject zookeeper subject", marks=pytest.mark.full)],
)
def test_growing_by_rolling_restart(new_cluster, subject, kind, members):
    ensemble = new_cluster(map(kind, members.split())).start()
    old = sorted(ensemble.servers, key=lambda server: server.mode() == "leader")
    written = write_through(ensemble.add(Member(subject)).start())
    for server in old:
        server.stop()
        ensemble.configure(server)
        server.start()
        written += write_through(*ensemble.servers)
    # Only if the fourth counts are the three that remain a quorum.
    next(server for server in old if server.mode() == "follower").kill()
    written += write_through(*(server for server in ensemble.servers if server.running))
    assert assert_agree(ensemble.start().servers).keys() >= set(written)
