"""The snapshot and restore commands."""

import itertools

import pytest

from harness import replicas, tree, web
from harness.client import Client
from harness.requests import Flags, Op, create, multi, read, set_data
from harness.server import ZooKeeper

OWNER = {"Authorization": "digest owner:x"}
UNLIMITED = {"admin.rateLimiterIntervalInMS": 0}


def download(site):
    answer = site.get("/commands/snapshot", OWNER)
    assert answer.status == 200
    assert int(answer.headers["snapshot_size"]) == len(answer.body)
    return answer


def restore(site, snapshot):
    return site.get("/commands/restore", OWNER, body=snapshot)


def nodes(server):
    server.wait_for_mode()
    with replicas.session(server) as client:
        client.sync()
        return {path: it for path, it in tree.dump(client).items() if path != replicas.CONFIG}


def fill(server):
    with replicas.session(server) as client:
        client.run([create("/kept", b"old"), *[create("/kept/n-", flags=Flags.SEQUENTIAL)] * 20])
    return nodes(server)


def spoil(server):
    with replicas.session(server) as client:
        client.run([set_data("/kept", b"new"), create("/later")])
    return server.last_zxid()


def test_a_restore_is_durable_keeps_the_old_files_and_goes_on_above(new_server, subject):
    server = new_server(subject, {"snapshot.compression.method": "gz"})
    site = web.open_admin_port(server)
    before = fill(server.start())
    snapshot = download(site)
    assert int(snapshot.headers["last_zxid"], 16) == server.last_zxid()
    highest = spoil(server)
    for bad in [
        b"",
        b"not a snapshot at all",
        snapshot.body[:-30],
        snapshot.body.replace(b"old", b"odd"),
    ]:
        assert restore(site, bad).status == 400
    assert "/later" in nodes(server)

    answer = restore(site, snapshot.body)
    server.kill()
    assert answer.json["last_zxid"] == int(snapshot.headers["last_zxid"], 16)
    for kind in [ZooKeeper(), subject]:
        server.configure({"admin.enableServer": str(kind == subject).lower()})
        assert nodes(server.start(kind)) == before
        assert server.last_zxid() > highest
        server.stop()
    assert any(
        b"/later" in log.read_bytes() for log in server.data_dir.glob("*/rookery.aside.*/log.*")
    )
    assert not list(server.data_dir.glob("*/rookery.partial.*"))
    server.start()
    assert [restore(site, snapshot.body).status for _ in range(2)] == [200, 429]


def test_snapshots_go_between_the_two_kinds(new_server, subject):
    servers = [new_server(kind, UNLIMITED) for kind in (subject, web.ZooKeeperWithHttp())]
    ours, theirs = map(web.open_admin_port, servers)
    before = fill(servers[0].start())
    servers[1].start()
    assert restore(theirs, download(ours).body).status == 200
    assert nodes(servers[1]) == before
    spoil(servers[1])
    assert restore(ours, download(theirs).body).status == 200
    assert nodes(servers[0]) == nodes(servers[1]) != before


def test_a_snapshot_under_load_holds_no_half_of_a_multi(new_server, subject):
    source, copy = (new_server(subject, UNLIMITED) for _ in range(2))
    sites = [web.open_admin_port(server) for server in (source, copy)]
    with Client(source.start()) as client:
        filler = [create("/n-", bytes(100_000), flags=Flags.SEQUENTIAL)] * 200
        client.run([create("/first"), *filler, create("/last")])
    copy.start()
    pairs = itertools.repeat(multi(set_data("/first", b""), set_data("/last", b"")))
    with replicas.load(source, pairs, 100):
        assert restore(sites[1], download(sites[0]).body).status == 200
    with Client(copy) as client:
        first, last = (client.must(read(Op.EXISTS, path))[0] for path in ("/first", "/last"))
    assert first.version == last.version >= 100


@pytest.mark.parametrize(
    ("third", "through"),
    [("subject", "leader"), ("subject", "follower"), ("zookeeper", "leader")],
)
def test_one_member_restores_the_whole_ensemble(new_cluster, kind, subject, third, through):
    ensemble = new_cluster([subject, subject, kind(third)], UNLIMITED)
    sites = {server: web.open_admin_port(server) for server in ensemble.servers[:2]}
    follower, leader, _ = ensemble.start_under(ensemble.servers[1]).servers
    before = fill(leader)
    snapshot = download(sites[follower]).body
    for _ in range(2):
        highest = spoil(ensemble.leader())
        assert restore(sites[leader if through == "leader" else follower], snapshot).status == 200
        assert [nodes(server) for server in ensemble.servers] == [before] * 3
        assert leader.last_zxid() > highest
    for server in ensemble.servers:
        server.kill()
    ensemble.start()
    assert replicas.write_through(*ensemble.servers)
    assert "/later" not in replicas.assert_agree(ensemble.servers)


def test_a_new_ensemble_goes_on_above_the_snapshots_epoch(new_cluster, subject):
    old, new = (new_cluster([subject] * 3, UNLIMITED) for _ in range(2))
    sites = {server: web.open_admin_port(server) for server in old.servers + new.servers}
    for _ in range(3):
        old.start().leader().stop()
    before = fill(old.start().leader())
    snapshot = download(sites[old.leader()])
    assert restore(sites[new.start().leader()], snapshot.body).status == 200
    for server in new.servers:
        assert nodes(server) == before
        assert server.last_zxid() > int(snapshot.headers["last_zxid"], 16)


def test_a_follower_of_zookeeper_refuses_and_changes_nothing(new_cluster, subject):
    ensemble = new_cluster([subject, ZooKeeper()])
    site = web.open_admin_port(ensemble.servers[0])
    follower, leader = ensemble.start_under(ensemble.servers[1]).servers
    snapshot = download(site).body
    before = fill(leader)
    assert nodes(follower) == before
    assert restore(site, snapshot).status == 409
    assert nodes(follower) == before
