"""The offline commands, against ZooKeeper's own tools and beside a running ZooKeeper."""

import base64
import json
import os
import pty
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice, takewhile

import pytest

from harness import software, tree, workloads
from harness.client import Client
from harness.server import ZooKeeper

DATA = software.ROOT / "fixtures" / "data"
full = pytest.mark.full


def rookery(*arguments):
    command = [software.rookery_binary(), *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def zookeeper_tool(name, *arguments):
    java = [*software.java(software.REFERENCE_RELEASE), "-Dzookeeper.extendedTypesEnabled=true"]
    command = [*java, f"org.apache.zookeeper.server.{name}", *arguments]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode()


def toolkit_pattern(txn):
    """What TxnLogToolkit must print for a transaction that `rookery log` shows so."""

    def acl(entry):
        scheme, rest = entry.split(":", 1)
        who, letters = rest.rsplit(":", 1)
        return f"{sum(1 << 'rwcda'.index(letter) for letter in letters)},s{{'{scheme},'{who}}}"

    kind, path, version = txn["type"], txn.get("path"), txn.get("version")
    data = base64.b64decode(txn.get("data") or "").decode(errors="replace")
    acls = [acl(entry) for entry in txn.get("acl", [])]
    if kind == "multi":
        return ";".join(f"{op['type']}:.*{re.escape(op.get('path', ''))}.*" for op in txn["ops"])
    if "mode" in txn:
        flag = {"persistent": "false,", "ephemeral": "true,"}.get(txn["mode"], "")
        listed = ", ".join(f"{entry}\n" for entry in acls)
        ttl = f",{txn['ttl']}" if "ttl" in txn else ""
        return re.escape(f"{path},{data},[{listed}],{flag}") + rf"\d+{ttl}"
    texts = {
        "createSession": str(txn.get("timeout")),
        "closeSession": "v{'" + ",'".join(txn["ephemerals"]) + "}" if txn.get("ephemerals") else "",
        "error": str(txn.get("code")),
        "setData": f"{path},{data},{version}",
        "reconfig": f"{path},{data},{version}",
        "setACL": f"'{path},v{{{','.join(f's{{{entry}}}' for entry in acls)}}},{version}",
        "delete": f"'{path}",
        "deleteContainer": f"'{path}",
    }
    return re.escape(texts[kind]) or r"(v\{\})?"


@pytest.mark.parametrize(
    "name",
    [
        "3.9/version-2/log.2e",
        "3.9-reconfig/version-2/log.100000001",
        pytest.param("3.4/version-2/log.23", marks=full),
        pytest.param("3.9-fuzzy/version-2/log.ce", marks=full),
    ],
)
def test_a_log_reads_as_in_txn_log_toolkit(name):
    theirs, count = zookeeper_tool("persistence.TxnLogToolkit", DATA / name).split("EOF reached")
    start = r"^\d+/\d+/\d+, .*? session (\w+) cxid (\w+) zxid (\w+) (\w+) "
    fields = re.split(start, theirs, flags=re.M)[1:]
    ours = rookery("log", "--data", DATA / name)
    assert count.strip() == f"after {len(ours)} txns."
    for number, txn in enumerate(ours):
        *header, body = fields[5 * number : 5 * number + 5]
        assert header == [txn["session"], hex(txn["cxid"] % 2**64), txn["zxid"], txn["type"]]
        assert re.fullmatch(toolkit_pattern(txn) + "\n", body, re.S), (txn, body)


@pytest.mark.parametrize(
    "name",
    [
        "3.9-snappy/version-2/snapshot.2d.snappy",
        pytest.param("3.9-gz/version-2/snapshot.2d.gz", marks=full),
        pytest.param("3.5/version-2/snapshot.2d", marks=full),
        pytest.param("3.9-reconfig/version-2/snapshot.10000002d", marks=full),
    ],
)
def test_a_snapshot_reads_as_in_snapshot_formatter(name):
    _, *blocks, sessions, _ = zookeeper_tool("SnapshotFormatter", "-d", DATA / name).split("----\n")
    theirs = {}
    for block in blocks:
        path, *lines = block.splitlines()
        theirs[path] = dict(line[2:].split(" = ") for line in lines)
    rows = rookery("snapshot", "--data", DATA / name)
    ours = {row["path"]: row for row in rows if row["type"] == "node"}
    assert ours.keys() == theirs.keys()
    for path, node in ours.items():
        other = theirs[path]
        for key in ("cZxid", "mZxid", "pZxid"):
            assert int(node[key.lower()], 16) == int(other[key], 16)
        versions = [int(other[key]) for key in ("dataVersion", "cversion", "aclVersion")]
        assert [node["version"], node["cversion"], node["aversion"]] == versions
        marks = {"persistent": 0, "container": 1 << 63, "ttl": 0xFF << 56 | node.get("ttl", 0)}
        owner = int(node["owner"], 16) if "owner" in node else marks[node["mode"]]
        assert owner == int(other["ephemeralOwner"], 16)
        # ZooKeeper counts a quota's use anew as it loads.
        if not path.endswith("/zookeeper_stats"):
            assert (node["data"] or "") == other["data"]
    listed = {(int(row["id"], 16), row["timeout"]) for row in rows if row["type"] == "session"}
    found = re.findall(r"^(0x\w+), (\d+),", sessions, re.M)
    assert listed == {(int(session, 16), int(timeout)) for session, timeout in found}


def test_purging_leaves_what_purge_txn_log_leaves(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    files = shutil.copytree(DATA / "3.9", ours) / "version-2"
    for name in ("snapshot.20", "snapshot.30", "snapshot.40"):
        shutil.copy(files / "snapshot.2d", files / name)
    os.truncate(files / "snapshot.40", 1000)
    shutil.copytree(ours, theirs)
    zookeeper_tool("PurgeTxnLog", theirs, "-n", "3")
    assert len(rookery("purge", ours, "-n", "3")[0]["removed"]) == 3
    assert sorted(os.listdir(files)) == sorted(os.listdir(theirs / "version-2"))


def test_beside_a_zookeeper_that_writes_rolls_and_is_purged(new_server, subject, seed):
    properties = {"zookeeper.snapCount": 300, "zookeeper.preAllocSize": 1024}
    server = new_server(ZooKeeper(), workloads.SETTINGS, workloads.PROPERTIES | properties)
    server.configure({"dataLogDir": server.directory / "logs"})
    server.start()
    done, removed, reached = threading.Event(), [], set()

    def write():
        writes = workloads.churn("/churn", width=500, seed=seed)
        with Client(server, timeout=workloads.SESSION_TIMEOUT) as client:
            for _ in client.pipeline(takewhile(lambda _: not done.is_set(), writes)):
                pass

    def purge():
        while not done.wait(0.05):
            removed.extend(rookery("purge", server.config_file, "-n", "3")[0]["removed"])

    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(write), pool.submit(purge)]
        try:
            while (len(reached) < 25 or len(removed) < 10) and all(not w.done() for w in workers):
                acknowledged = server.last_zxid()
                (report,) = rookery("check", server.config_file)
                assert report["data"]["files"]["faults"] == []
                zxid = int(report["data"]["recovery"]["zxid"], 16)
                assert zxid >= acknowledged
                reached.add(zxid)
        finally:
            done.set()
        for worker in workers:
            worker.result()
    assert list(server.directory.rglob("rookery.*")) == []

    with Client(server, timeout=workloads.SESSION_TIMEOUT) as client:
        expected = tree.dump(client)
    server.kill()
    with Client(server.start(subject)) as client:
        assert tree.differences(expected, tree.dump(client)) == []


@full
def test_members_that_lagged_and_changed_leaders_are_sound(new_cluster, subject, seed):
    properties = {"zookeeper.snapCount": 400, "zookeeper.forceSnapshotSync": "true"}
    ensemble = new_cluster([subject, ZooKeeper(), ZooKeeper()], properties=properties).start()
    for turn, absent in enumerate(ensemble.servers):
        absent.kill()
        with Client(ensemble.leader()) as client:
            client.run(islice(workloads.churn(f"/churn-{turn}", width=200, seed=seed), 1500))
        absent.start()
        for server in ensemble.servers:
            assert rookery("verify", server.data_dir)[0]["recovery"]["current_epoch"] > 0


def test_progress_shows_only_on_a_terminal():
    command = [software.rookery_binary(), "verify", DATA / "3.9"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env={"TERM": "xterm"}):
        os.close(terminal)
        with suppress(OSError), open(screen, "rb", buffering=0) as stream:
            while chunk := stream.read(4096):
                shown += chunk
    assert re.search(rb"Reading .* \d+%", shown)
