"""Has real ZooKeeper servers write the directories in fixtures/data."""

import itertools
import json
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import snapshot, software, tree, workloads
from harness.client import Client
from harness.ensemble import Ensemble, Member
from harness.identities import SUPER, login
from harness.replies import Handshake
from harness.requests import create, reconfig
from harness.server import Server, Settings, ZooKeeper
from harness.waiting import wait_until

PROPERTIES = {**workloads.PROPERTIES, "zookeeper.preAllocSize": 1}
# Without the compiler, a snapshot of a small tree takes long enough to be overtaken or cut short.
SLOW = ZooKeeper(jvm_flags=("-Xint", *software.LIGHT_JVM))
ATTEMPTS = 20


class Contents:
    """What a server held when it was killed."""

    def __init__(self, server: Server, sessions: list[Handshake]) -> None:
        with Client(server, timeout=workloads.SESSION_TIMEOUT) as client:
            self.nodes = tree.dump(client)
            self.last_zxid = server.last_zxid()
            self.sessions = [*sessions, client.session]
            server.kill()

    def as_json(self) -> str:
        """One node to a line."""
        sessions = [{"id": each.session_id, "timeout": each.timeout} for each in self.sessions]
        nodes = []
        for path, (data, acl, stat) in self.nodes.items():
            node = {
                "data": data if data is None else data.hex(),
                "acl": acl,
                "stat": stat._asdict(),
            }
            nodes.append(f"{_compact(path)}:{_compact(node)}")
        head = f'{{"last_zxid":{self.last_zxid},\n"sessions":{_compact(sessions)},\n"nodes":{{\n'
        return head + ",\n".join(nodes) + "\n}}\n"


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _server(directory: Path, kind: ZooKeeper, properties: Settings) -> Server:
    return Server(directory, kind, workloads.SETTINGS, {**PROPERTIES, **properties})


def _save(server: Server, contents: Contents, target: Path) -> None:
    """Saves the directory, then checks that the reference release reads the same from it."""
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(server.data_dir / "version-2", target / "version-2")
    (target / "expected.json").write_text(contents.as_json(), encoding="utf-8")
    with _server(server.directory / "check", ZooKeeper(), {}) as reader:
        shutil.copytree(target / "version-2", reader.data_dir / "version-2")
        assert reader.start().last_zxid() == contents.last_zxid
        for session in contents.sessions:
            with Client(reader, resume=session) as client:
                assert client.session.session_id == session.session_id
        differences = tree.differences(contents.nodes, Contents(reader, []).nodes)
        assert not differences, "\n".join(differences)
        assert not reader.digest_mismatches(), reader.digest_mismatches()


def _everything(release: str, compression: str | None, scratch: Path, target: Path) -> None:
    """Each transaction type twice: once before the newest snapshot, and once after it."""
    properties = {"zookeeper.snapCount": 40, "zookeeper.snapshot.compression.method": compression}
    with _server(scratch, ZooKeeper(release), properties) as server:
        sessions = workloads.every_transaction(server.start(), "/a")
        server.stop()
        server.properties["zookeeper.snapCount"] = None
        sessions += workloads.every_transaction(server.start(), "/b")
        _save(server, Contents(server, sessions), target)


def _churn(server: Server, width: int, writes: int) -> Contents:
    with Client(server.start(), timeout=workloads.SESSION_TIMEOUT) as client:
        client.run(itertools.islice(workloads.churn("/churn", width, seed=1), writes))
    wait_until(lambda: snapshot.is_sealed(server.snapshots()[-1]), "the snapshot to end")
    return Contents(server, [client.session])


def _fuzzy(scratch: Path, target: Path) -> None:
    # Unbatched, so that writes are applied in a steady trickle and not between the snapshots.
    steady = {"zookeeper.snapCount": 300, "zookeeper.forceSync": "no", "zookeeper.maxBatchSize": 1}
    for attempt in range(ATTEMPTS):
        with _server(scratch / str(attempt), SLOW, steady) as server:
            contents = _churn(server, width=40, writes=400)
            if snapshot.late_nodes(server.snapshots()[-1]) >= 5:
                return _save(server, contents, target)
    raise RuntimeError("too few writes overtook the newest snapshot")


def _torn(scratch: Path, target: Path) -> None:
    """Kills the server during the snapshot that it takes at start-up."""
    with _server(scratch, SLOW, {}) as server:
        contents = _churn(server, width=60, writes=200)
        newest = server.data_dir / "version-2" / f"snapshot.{contents.last_zxid:x}"
        for _ in range(ATTEMPTS):
            server.launch()
            wait_until(lambda: newest.exists() and newest.stat().st_size, "a snapshot", interval=0)
            server.kill()
            if not snapshot.is_sealed(newest):
                return _save(server, contents, target)
            newest.unlink()
    raise RuntimeError("the snapshot always ended before the kill")


def _reconfigured(scratch: Path, target: Path) -> None:
    """A sole voter, in its second epoch, drops an observer that never ran."""
    members = [Member(ZooKeeper()), Member(ZooKeeper(), observer=True)]
    settings = {**workloads.SETTINGS, "standaloneEnabled": "false", "reconfigEnabled": "true"}
    with Ensemble(scratch, members, settings, PROPERTIES) as ensemble:
        server = ensemble.servers[0]
        sessions = workloads.every_transaction(server.start(), "/a")
        server.stop()
        with Client(server.start(), timeout=workloads.SESSION_TIMEOUT) as client:
            for request in login(SUPER), reconfig(leaving="2"), create("/after-reconfig"):
                client.must(request)
        _save(server, Contents(server, [*sessions, client.session]), target)


MAKERS: dict[str, Callable[[Path, Path], None]] = {
    **{name: partial(_everything, release, None) for name, release in software.RELEASES.items()},
    "3.9-gz": partial(_everything, software.REFERENCE_RELEASE, "gz"),
    "3.9-snappy": partial(_everything, software.REFERENCE_RELEASE, "snappy"),
    "3.9-fuzzy": _fuzzy,
    "3.9-torn": _torn,
    "3.9-reconfig": _reconfigured,
}
