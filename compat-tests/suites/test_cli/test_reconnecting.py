"""Sessions that outlive their connections, and those that do not."""

import os
import re
import signal
from contextlib import contextmanager

from harness import zkcli
from harness.client import Client
from harness.requests import Flags, create, delete, set_data
from harness.waiting import wait_until

QUICK_TICKS = {"tickTime": 100, "maxSessionTimeout": 600_000}


def events(output):
    return sorted(re.findall(r"type:(Node\w+) path:(\S+)", output.stdout))


@contextmanager
def stopped(shell):
    shell.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, shell.process.pid, os.WSTOPPED | os.WNOWAIT)
    yield
    shell.process.send_signal(signal.SIGCONT)


def test_another_member_takes_over_identity_and_watches(new_cluster, any_server, open_shell):
    ensemble = new_cluster([any_server] * 3).start()
    leader = ensemble.leader()
    followers = [server for server in ensemble.servers if server is not leader]
    with Client(leader) as other:
        nodes = ["", "/data", "/parent", "/lasting", "/tree", "/spent", "/removed"]
        other.run(create(f"/jail{path}") for path in nodes)
        for follower in followers:
            with Client(follower) as client:
                client.sync()
        shell = open_shell(",".join(server.address for server in followers) + "/jail")
        for line in (
            "addauth digest alice:secret",
            "create -e /mine private auth::r",
            "get -w /data",
            "stat -w /absent",
            "ls -w /parent",
            "addWatch -m PERSISTENT /lasting",
            "addWatch /tree",
            "get -w /spent",
            "set /spent 1",
            "get -w /removed",
            "removewatches /removed",
        ):
            shell.type(line)
        session = re.search(r"ephemeralOwner = (\w+)", shell.type("stat /mine").stdout)[1]
        # A session's id starts with that of the server that made it.
        ensemble.servers[(int(session, 16) >> 56) - 1].kill()
        assert "state:Disconnected" in shell.until("state:SyncConnected type:None")
        assert shell.type("get /mine").stdout.startswith("private\n")

        other.run(create(f"/jail{path}") for path in ("/absent", "/parent/a", "/tree/a"))
        other.run(
            set_data(f"/jail/{name}", b"2") for name in ("data", "lasting", "spent", "removed")
        )
    assert events(shell.type("")) == [
        ("NodeChildrenChanged", "/parent"),
        ("NodeCreated", "/absent"),
        ("NodeCreated", "/tree/a"),
        ("NodeDataChanged", "/data"),
        ("NodeDataChanged", "/lasting"),
    ]


def test_many_watches_hear_what_they_missed(new_server, any_server, open_shell):
    server = new_server(any_server).start()
    paths = [f"/many/{number:04}{'x' * 1100}" for number in range(1200)]
    with Client(server) as client:
        client.run(map(create, ["/many", *paths]))
    shell = open_shell(server.address)
    shell.type("ls -R -w /many")
    with stopped(shell):
        server.kill()
        with Client(server.start()) as client:
            client.run(map(delete, paths))
    shell.until("state:SyncConnected type:None")
    expected = [("NodeChildrenChanged", "/many"), *(("NodeDeleted", path) for path in paths)]
    assert events(shell.type("")) == expected


def test_a_request_fails_while_no_server_answers(new_server, subject, open_shell):
    server = new_server(subject).start()
    shell = open_shell(server.address)
    shell.type("addWatch /")
    server.kill()
    shell.until("state:Disconnected")
    assert shell.type("ls /").stderr == "KeeperErrorCode = ConnectionLoss for /\n"
    assert "Disconnected type:PersistentWatchRemoved" in shell.type("removewatches / -l").stdout
    server.start()
    shell.until("state:SyncConnected")
    created = shell.type("create /unwatched")
    assert (events(created), created.stderr) == ([], "Created /unwatched\n")


def test_watches_can_be_left_behind(new_server, subject, open_shell):
    server = new_server(subject).start()
    shell = open_shell(server.address, properties={"zookeeper.disableAutoWatchReset": "true"})
    shell.type("ls -w /")
    server.kill()
    server.start()
    shell.until("state:SyncConnected")
    created = shell.type("create /unwatched")
    assert (events(created), created.stderr) == ([], "Created /unwatched\n")


def test_pings_keep_a_session_that_a_pause_ends(new_server, any_server, open_shell):
    server = new_server(any_server, QUICK_TICKS).start()
    shell = open_shell(server.address, "-timeout", "1500")
    shell.type("create -e /mine")
    with Client(server) as client:
        with Client(server, timeout=2000) as quiet:
            quiet.must(create("/later", flags=Flags.EPHEMERAL))
        client.wait_until_gone("/later")
        assert client.exists("/mine")
        with stopped(shell):
            client.wait_until_gone("/mine")
    shell.until("state:Expired")
    assert shell.type("ls /").stdout.startswith("Not connected\n")
    assert "[zookeeper]" in shell.type("connect\nls /").stdout


def test_a_silent_server_is_left_and_the_session_given_up(new_server, subject, open_shell):
    server = new_server(subject, QUICK_TICKS).start()
    shell = open_shell(server.address, "-timeout", "1000")
    server.pause()
    assert "state:Disconnected" in shell.until("state:Expired")


def test_the_request_timeout(new_server, subject, open_shell):
    server = new_server(subject).start()
    shell = open_shell(server.address, properties={"zookeeper.request.timeout": 300})
    server.pause()
    print("ls /", file=shell.process.stdin, flush=True)
    shell.until("state:Disconnected")
    server.resume()
    assert shell.type("").stderr == "KeeperErrorCode = Request timed out for /\n"


def test_a_refused_addauth_ends_the_session(shared_server, open_shell):
    shell = open_shell(shared_server.address)
    assert "state:AuthFailed" in shell.type("addauth nonesuch secret").stdout
    assert "[zookeeper]" not in shell.type("ls /").stdout


def test_only_a_session_with_ephemerals_outlasts_the_shell(new_server, subject):
    server = new_server(subject).start()
    start = [*zkcli.rookery(), "-server", server.address]
    assert zkcli.once([*start, "ls", "/"]).status == 0
    assert server.last_zxid() == 2, "one transaction opens a session, and one closes it"
    assert zkcli.once([*start, "create", "-e", "/mine"]).status == 0
    with Client(server) as client:
        assert client.exists("/mine")


def test_read_only_until_a_quorum_is_back(new_cluster, any_server, open_shell):
    local = {"localSessionsEnabled": "true"}
    ensemble = new_cluster([any_server] * 3, local, {"readonlymode.enabled": "true"}).start()
    alone, *others = ensemble.servers
    for server in others:
        server.kill()
    alone.wait_for_mode("read-only")
    assert zkcli.once([*zkcli.rookery(), "-server", alone.address, "ls", "/"]).status == 1
    shell = open_shell(ensemble.connect_string, "-r")
    assert shell.type("create /a").stderr == "Not a read-only call: /a\n"
    assert "[zookeeper]" in shell.type("ls /").stdout
    ensemble.start(*others)
    wait_until(lambda: shell.type("create /a").stderr == "Created /a\n", "a write to succeed")
