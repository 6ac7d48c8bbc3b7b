"""Stock clients in five languages work against three servers.

Each test takes a group of clients through its steps together, so that they share the waiting.
"""

from contextlib import ExitStack

import pytest

from harness import replicas
from harness.clients.builds import BUILDS
from harness.clients.puppet import Puppet
from harness.identities import digest_acl, digest_id
from harness.replies import Error, EventType
from harness.requests import ALL, Flags, Op, create, delete, read, set_data

# The Rust client takes too long to compile for the quick run.
GROUPS = [
    pytest.param([name for name in BUILDS if name != "rust"], id="java-c-go-node"),
    pytest.param(["rust"], id="rust", marks=pytest.mark.full),
]
LACKS_SYNC = {"node"}
LOGIN, LOCKED = "user:secret", "/locked"
LONG_SESSION, SHORT_SESSION = 120_000, 4000


@pytest.fixture
def ensemble(new_cluster, subject):
    return new_cluster([subject] * 3).start()


@pytest.fixture(params=GROUPS)
def connect(request, ensemble, tmp_path):
    """Starts the group. Returns each client with the path of a node that it has made."""
    commands = {name: BUILDS[name]() for name in request.param}
    with ExitStack() as cleanup:

        def start(timeout):
            clients = []
            for name, command in commands.items():
                arguments = [*command, ensemble.connect_string, timeout]
                clients.append(cleanup.enter_context(Puppet(arguments, tmp_path / f"{name}.log")))
            for client in clients:
                assert client.next_state() == "connected"
                client.must("create", f"/{client}", "home", Flags.PERSISTENT)
            return [(client, f"/{client}") for client in clients]

        yield start


def check_nodes(client, home, observer):
    node = f"{home}/node"
    assert client.must("create", node, "first", Flags.PERSISTENT) == [node]
    assert client.refusal("create", node, "again", Flags.PERSISTENT) == Error.NODE_EXISTS
    written = client.must("set", node, "second", 0)
    assert client.refusal("set", node, "stale", 0) == Error.BAD_VERSION
    if str(client) not in LACKS_SYNC:
        client.must("sync", node)
    observer.sync()
    data, stat = observer.must(read(Op.GET_DATA, node))
    assert (data, stat.version) == (b"second", 1)
    assert client.get(node) == (data, stat)
    assert written == list(map(str, stat))

    assert client.must("create", f"{node}/n", "x", Flags.SEQUENTIAL) == [f"{node}/n0000000000"]
    (brief,) = client.must("create", f"{node}/n", "x", Flags.EPHEMERAL_SEQUENTIAL)
    assert brief == f"{node}/n0000000001"
    assert sorted(client.must("children", node)) == ["n0000000000", "n0000000001"]
    assert client.refusal("create", f"{brief}/n", "x", 0) == Error.NO_CHILDREN_FOR_EPHEMERALS
    assert client.refusal("delete", node, 1) == Error.NOT_EMPTY
    assert client.refusal("delete", brief, 1) == Error.BAD_VERSION
    client.must("delete", brief, 0)
    assert client.refusal("get", brief) == Error.NO_NODE


def check_multi(client, home):
    (node,) = client.must("create", f"{home}/multi", "before", Flags.PERSISTENT)
    client.must("create", f"{node}/old", "x", Flags.PERSISTENT)
    assert client.refusal("multi", node, 7) == Error.BAD_VERSION
    assert (client.get(node)[0], client.must("children", node)) == (b"before", ["old"])
    client.must("multi", node, 0)
    assert (client.get(node)[0], client.must("children", node)) == (b"multi", ["new"])


def check_access(client, home):
    (node,) = client.must("create", f"{home}/private", "x", Flags.PERSISTENT)
    assert client.must("acl", node) == [str(ALL), "world", "anyone"]
    assert client.refusal("get", LOCKED) == Error.NO_AUTH
    client.must("auth", LOGIN)
    assert client.get(LOCKED)[0] == b"secret"
    client.must("protect", node)
    assert client.must("acl", node) == [str(ALL), "digest", digest_id(LOGIN)]


def check_watches(client, home):
    node = f"{home}/watched"
    client.must("watch-exists", node)
    client.must("create", node, "x", Flags.PERSISTENT)
    assert client.next_event() == (EventType.CREATED, node)
    client.must("watch-data", node)
    client.must("set", node, "y", -1)
    assert client.next_event() == (EventType.DATA_CHANGED, node)
    client.must("watch-children", home)
    client.must("delete", node, -1)
    assert client.next_event() == (EventType.CHILDREN_CHANGED, home)


def test_operations(connect, ensemble):
    with replicas.session(ensemble.leader()) as observer:
        observer.must(create(LOCKED, b"secret", [digest_acl(LOGIN)]))
        for client, home in connect(LONG_SESSION):
            check_nodes(client, home, observer)
            check_multi(client, home)
            check_access(client, home)
            check_watches(client, home)
            (alive,) = client.must("create", f"{home}/alive", "x", Flags.EPHEMERAL)
            observer.sync()
            assert observer.exists(alive)
            client.finish()
            observer.wait_until_gone(alive)


def test_watches_across_a_reconnect(connect, ensemble):
    clients, owners = connect(LONG_SESSION), {}
    for client, home in clients:
        for name in ("changed", "deleted", "parent", "later"):
            client.must("create", f"{home}/{name}", "x", Flags.PERSISTENT)
        client.must("create", f"{home}/alive", "x", Flags.EPHEMERAL)
        owners[client] = client.get(f"{home}/alive")[1].ephemeralOwner
        client.must("auth", LOGIN)
        client.must("protect", f"{home}/alive")
        for name in ("changed", "deleted", "later"):
            client.must("watch-data", f"{home}/{name}")
        client.must("watch-exists", f"{home}/created")
        client.must("watch-children", f"{home}/parent")
        client.pause()

    # Every connection breaks, and the old leader stays down.
    followers = ensemble.in_mode("follower")
    for server in ensemble.servers:
        server.kill()
    ensemble.start(*followers)
    with replicas.session(ensemble.leader()) as writer:
        for _, home in clients:
            writer.run([set_data(f"{home}/changed", b"y"), delete(f"{home}/deleted")])
            writer.run([create(f"{home}/created"), create(f"{home}/parent/child")])
        for client, _ in clients:
            client.resume()
        for client, home in clients:
            assert client.next_state() == "connected"
            assert {client.next_event() for _ in range(4)} == {
                (EventType.DATA_CHANGED, f"{home}/changed"),
                (EventType.DELETED, f"{home}/deleted"),
                (EventType.CREATED, f"{home}/created"),
                (EventType.CHILDREN_CHANGED, f"{home}/parent"),
            }
            # Only the same session, with its login sent again, reads this.
            assert client.get(f"{home}/alive")[1].ephemeralOwner == owners[client]
            writer.must(delete(f"{home}/later"))
            assert client.next_event() == (EventType.DELETED, f"{home}/later")


def test_expiry(connect, ensemble):
    clients = connect(SHORT_SESSION)
    with replicas.session(ensemble.leader()) as observer:
        for client, home in clients:
            client.must("create", f"{home}/alive", "x", Flags.EPHEMERAL)
            observer.sync()
            assert observer.exists(f"{home}/alive")
            client.pause()
        for client, home in clients:
            observer.wait_until_gone(f"{home}/alive")
            client.resume()
        for client, home in clients:
            assert client.next_state() == "expired"
            assert observer.exists(home)
