"""Data directories go from ZooKeeper to Rookery and back."""

import itertools
import shutil
from contextlib import suppress

import pytest

from harness import snapshot, tree, workloads
from harness.client import Client
from harness.replies import Error
from harness.requests import Flags, Op, Request, create, on_path
from harness.server import ZooKeeper, zxid_in_name
from harness.waiting import wait_until

full = pytest.mark.full
PROPERTIES = {**workloads.PROPERTIES, "zookeeper.snapCount": 1000, "zookeeper.preAllocSize": 256}


@pytest.fixture
def new_store(new_server):
    """Makes a server for the workloads. Further properties go by their short names."""

    def make(kind, separate_logs=False, **properties):
        prefixed = {f"zookeeper.{name}": value for name, value in properties.items()}
        server = new_server(kind, workloads.SETTINGS, PROPERTIES | prefixed)
        if separate_logs:
            server.configure({"dataLogDir": server.directory / "logs"})
        return server

    return make


def connect(server):
    return Client(server, timeout=workloads.SESSION_TIMEOUT)


def dump(server):
    with connect(server) as client:
        return tree.dump(client)


def ephemerals(server, session):
    """Resumes the session, and lists the nodes that it owns."""
    with Client(server, resume=session, timeout=session.timeout) as client:
        assert client.session == session, f"{server} did not resume the session"
        return sorted(client.must(on_path(Op.GET_EPHEMERALS, "/"))[0])


def assert_serves(server, expected, sessions):
    assert tree.differences(expected, dump(server)) == []
    for session in sessions:
        owned = (
            path for path in expected if expected[path].stat.ephemeralOwner == session.session_id
        )
        assert ephemerals(server, session) == sorted(owned)
    assert server.digest_mismatches() == []


def kill_under_load(server, client, writes, due):
    """Kills the server in mid-flow once `due(count)`. Returns the last acknowledged zxid."""
    acknowledged = 0
    with suppress(ConnectionError):
        for count, reply in enumerate(client.pipeline(itertools.islice(writes, 2_000_000)), 1):
            assert reply.error == Error.OK
            acknowledged = reply.zxid
            if server.running and count % 500 == 0 and due(count):
                server.kill()
    assert server.process.poll() == -9, f"the time to kill never came:\n{server.log_tail()}"
    return acknowledged


def recover_copy(server, new_store, **options):
    """What a server of the same kind makes of a copy of the stopped server's files."""
    unreadable = []
    while True:
        copy = new_store(server.kind, **options)
        for source in server.directory.glob("*/version-2"):
            target = copy.directory / source.relative_to(server.directory)
            shutil.copytree(source, target, ignore=lambda *_: unreadable)
        try:
            with copy.start():
                zxid, nodes = copy.last_zxid(), dump(copy)
        except RuntimeError:
            # ZooKeeper may write a node whose ACL its snapshot lacks, and then cannot start from
            # that snapshot. It stays in the original, where Rookery must.
            if "Failed to fetch acls" not in copy.log():
                raise
            unreadable.append(copy.snapshots()[-1].name)
            continue
        if not copy.digest_mismatches():
            return zxid, nodes
        # Now and then a ZooKeeper snapshot holds part of the transaction after the one whose
        # digest it stores, and raises a false alarm in any reader. Rookery's have no such excuse.
        assert isinstance(server.kind, ZooKeeper), copy.digest_mismatches()
        server.snapshots()[-1].unlink()


@pytest.mark.parametrize(
    ("ending", "compression", "separate_logs"),
    [
        ("kill", None, False),
        ("kill", "snappy", True),
        ("stop", "gz", False),
        pytest.param("kill", "gz", True, marks=full),
        pytest.param("stop", None, True, marks=full),
        pytest.param("stop", "snappy", False, marks=full),
    ],
)
def test_there_and_back(new_store, subject, seed, ending, compression, separate_logs):
    options = {"separate_logs": separate_logs, "snapshot.compression.method": compression}
    server = new_store(ZooKeeper(), **options).start()
    sessions = []
    for turn, successor in enumerate([subject, ZooKeeper()]):
        sessions += workloads.every_transaction(server, f"/all-{turn}")
        first_zxid = server.last_zxid()
        writes = workloads.churn(f"/churn-{turn}", width=500, seed=seed)

        def has_snapshot(count=3000, first_zxid=first_zxid):
            return count >= 3000 and zxid_in_name(server.snapshots()[-1]) > first_zxid

        with connect(server) as client:
            sessions.append(client.session)
            if ending == "kill":
                acknowledged = kill_under_load(server, client, writes, has_snapshot)
            else:
                client.run(itertools.islice(writes, 3000))
                wait_until(has_snapshot, "a snapshot")
                before, acknowledged = dump(server), server.last_zxid()
                server.stop()
        last_zxid, expected = recover_copy(server, new_store, **options)
        assert last_zxid >= acknowledged
        if ending == "stop":
            assert tree.differences(before, expected) == []

        newest = server.snapshots()[-1].name
        assert newest.split(".")[2:] == ([compression] if compression else [])
        logs = server.directory.glob("*/version-2/log.*")
        assert {log.parts[-3] for log in logs} == {"logs" if separate_logs else "data"}

        assert server.start(successor).last_zxid() == last_zxid
        assert_serves(server, expected, sessions)

    # From the first snapshot, ZooKeeper replays and checks every record that Rookery logged.
    server.kill()
    for file in server.snapshots()[1:]:
        file.unlink()
    assert_serves(server.start(), expected, sessions)


@pytest.mark.parametrize("writer", ["subject", "reference"])
def test_a_snapshot_taken_under_writes(new_store, subject, seed, writer):
    kinds = (subject, ZooKeeper()) if writer == "subject" else (ZooKeeper(), subject)
    server = new_store(kinds[0], snapCount=10_000).start()
    late_nodes = {}

    def has_fuzzy_snapshot(_):
        for file in server.snapshots():
            if file not in late_nodes and snapshot.is_sealed(file):
                late_nodes[file] = snapshot.late_nodes(file)
        return any(late_nodes.values())

    with connect(server) as client:
        writes = workloads.churn("/churn", width=20_000, seed=seed)
        acknowledged = kill_under_load(server, client, writes, has_fuzzy_snapshot)

    # Recovery must start from the fuzzy snapshot, and not from a later one.
    for file in itertools.takewhile(lambda f: not late_nodes.get(f), server.snapshots()[::-1]):
        file.unlink()
    last_zxid, expected = recover_copy(server, new_store)
    assert last_zxid >= acknowledged
    assert server.start(kinds[1]).last_zxid() == last_zxid
    assert_serves(server, expected, [client.session])


def test_closing_a_session_with_more_ephemerals_than_one_record_holds(new_store, subject):
    # Standing in for Rookery, ZooKeeper survives this only by logging no list at all.
    listed = "false" if isinstance(subject, ZooKeeper) else None
    server = new_store(subject, snapCount=None, **{"closeSessionTxn.enabled": listed}).start()
    parents = [f"/parent-{n}" for n in range(10)]
    paths = [f"{parent}/{n:01000}" for parent in parents for n in range(330)]
    assert sum(map(len, paths)) > 3 * 2**20
    with connect(server) as client:
        client.run(map(create, parents))
        client.run(create(path, flags=Flags.EPHEMERAL) for path in paths)
        client.must(Request(Op.CLOSE_SESSION))
    expected = dump(server)
    assert expected.keys().isdisjoint(paths)
    server.kill()
    assert_serves(server.start(ZooKeeper()), expected, [])


def test_a_lost_write_would_show(new_store):
    server = new_store(ZooKeeper()).start()
    with connect(server) as client:
        client.must(create("/lost"))
    expected = dump(server)
    server.kill()
    (server.data_dir / "version-2" / "log.1").unlink()
    assert any(
        line.startswith("/lost") for line in tree.differences(expected, dump(server.start()))
    )
    with pytest.raises(AssertionError, match="not resume"):
        ephemerals(server, client.session)


def test_a_digest_mismatch_would_show(new_store):
    server = new_store(ZooKeeper()).start()
    with connect(server) as client:
        # ZooKeeper digests the node that the flags describe, and stores the opcode's.
        client.must(create("/confused", flags=Flags.CONTAINER, opcode=Op.CREATE))
    server.kill()
    server.log_file.unlink()
    assert server.start().digest_mismatches()
