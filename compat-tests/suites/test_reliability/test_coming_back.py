"""The steps in docs/reliability.md for bringing an ensemble back."""

import pytest

from harness import offline, web
from harness.client import Client
from harness.identities import digest_acl, login
from harness.replicas import assert_agree, session, write_through
from harness.requests import Flags, create, set_acl
from harness.server import ZooKeeper
from harness.waiting import wait_until

ACL = [digest_acl("owner:secret")]


def fill(server):
    with session(server) as client:
        client.run([create("/guarded", b"secret", ACL), create("/queue")])
        client.run([create("/queue/n-", flags=Flags.SEQUENTIAL)] * 5)


@pytest.mark.parametrize("source", ["files", "url", "zookeeper"])
def test_from_a_backup(new_cluster, subject, tmp_path, source):
    ensemble = new_cluster([ZooKeeper() if source == "zookeeper" else subject, subject, subject])
    first, *others = ensemble.servers
    origin = f"http://127.0.0.1:{web.open_admin_port(first).port}" if source == "url" else None
    fill(ensemble.start().servers[0])
    with Client(first, timeout=300_000) as owner:
        owner.must(create("/lock", flags=Flags.EPHEMERAL))
    offline.report("backup", origin or first.config_file, tmp_path / "backup")
    [later] = write_through(first)
    seen = first.last_zxid()

    for server in ensemble.servers:
        server.kill()
    others[0].wipe()
    for server in ensemble.servers:
        offline.report("restore", tmp_path / "backup", server.config_file, "--replace")
    nodes = assert_agree(ensemble.start().servers)
    assert nodes["/guarded"].acl == ACL and not nodes.keys() & {later, "/lock"}
    with Client(others[0], owner.session, last_zxid=seen) as returning:
        assert returning.session.timeout == 0
    with session(others[1]) as client:
        assert client.must(create("/queue/n-", flags=Flags.SEQUENTIAL)) == ("/queue/n-0000000005",)


def test_from_one_surviving_member(new_cluster, subject):
    ensemble = new_cluster([subject] * 3).start()
    survivor, *lost = ensemble.servers
    fill(survivor)
    before = assert_agree(ensemble.servers, same_view=False)
    for server in ensemble.servers:
        server.kill()
    for server in lost:
        server.wipe()
        server.configure({"db.autocreate": "false"})
        server.launch()
    for server in lost:
        wait_until(lambda server=server: "Cannot reach" in server.latest_log(), "an election")
    assert [server.mode() for server in lost] == [None, None]
    survivor.start()
    for server in lost:
        server.wait_for_mode("follower")
    assert assert_agree(ensemble.start().servers, same_view=False) == before
    write_through(*ensemble.servers)


def test_from_one_surviving_member_alone(new_cluster, subject):
    ensemble = new_cluster([subject] * 3).start()
    survivor = ensemble.servers[0]
    [path] = write_through(survivor)
    for server in ensemble.servers:
        server.kill()
    survivor.configure(dict.fromkeys(peer.key for peer in ensemble.peers.values()))
    with session(survivor.start()) as client:
        assert survivor.mode() == "standalone" and client.exists(path)
        client.must(create("/alone"))
    survivor.stop()
    ensemble.configure(survivor)
    for server in ensemble.servers[1:]:
        server.wipe()
        server.configure({"db.autocreate": "false"})
    assert assert_agree(ensemble.start().servers).keys() >= {path, "/alone"}


def test_a_backup_needs_the_right_to_the_root(new_server, subject, tmp_path):
    server = new_server(subject)
    url = f"http://127.0.0.1:{web.open_admin_port(server).port}"
    with Client(server.start()) as client:
        client.run([login("owner:secret"), set_acl("/", ACL)])
    refused = offline.run("backup", url, tmp_path / "backup")
    assert refused.returncode == 1 and "403 Forbidden: --auth-file must name" in refused.stderr
    (tmp_path / "login").write_bytes(b"\xef\xbb\xbfdigest owner:secret\r\n")
    offline.report("backup", url, tmp_path / "backup", "--auth-file", tmp_path / "login")
