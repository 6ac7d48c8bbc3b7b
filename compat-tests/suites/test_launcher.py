"""An ensemble of the kind under test, through everything that the launcher can do to it."""

from harness.client import Client
from harness.ensemble import Member
from harness.requests import Op, create, on_path, read
from harness.server import ZooKeeper
from harness.waiting import wait_until


def test_pause_kill_and_swap(new_ensemble, subject):
    members = [Member(subject)] * 3
    ensemble = new_ensemble(members, {"tickTime": 500, "initLimit": 40}).start()
    old = ensemble.leader()
    with Client(old) as client:
        client.must(create("/kept", b"yes"))

    old.pause()
    others = [server for server in ensemble.servers if server is not old]
    wait_until(lambda: any(server.mode() == "leader" for server in others), "a new leader")
    old.resume()
    old.wait_for_mode("follower")

    old.kill()
    assert old.start(ZooKeeper("3.8.6")).status()["Zookeeper version"].startswith("3.8.6")
    with Client(old) as client:
        client.must(on_path(Op.SYNC, "/"))
        assert client.must(read(Op.GET_DATA, "/kept"))[0] == b"yes"
