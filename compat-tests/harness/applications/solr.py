"""Two SolrCloud nodes, started by Solr's own script."""

import functools
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

from harness import software
from harness.applications import coordination
from harness.applications.daemon import SESSION_TIMEOUT_MS, Application, Daemon, RefusedError
from harness.applications.work import Work
from harness.ensemble import Ensemble
from harness.ports import HOST

RELEASE = "9.10.1"
CHROOT = "/solr"


def install() -> Path:
    def download(prefix: Path) -> None:
        micromamba = shutil.which("micromamba")
        if micromamba is None:
            raise RuntimeError("micromamba is missing: install it, to get Solr from conda-forge")
        command = [micromamba, "create", "--yes", "--quiet", "--prefix", str(prefix)]
        # Its one dependency is a JDK.
        command += ["--no-deps", "--override-channels", "--channel", "conda-forge"]
        subprocess.run([*command, f"apache-solr={RELEASE}"], stdout=sys.stderr, check=True)

    software.require("java", "default-jre-headless")
    software.require("ps", "procps")
    return software.install_once(software.CACHE / f"solr-{RELEASE}", download) / "bin" / "solr"


def node_name(node: Daemon) -> str:
    return f"{node.address}_solr"


def ask(node: Daemon, path: str, body: object = None, /, **query: object) -> Any:
    target = f"/solr/{path}?{urlencode(query)}"
    if body is None:
        return json.loads(node.request(target))
    return json.loads(node.request(target, json.dumps(body), "POST"))


class Solr(Application):
    def __init__(self, directory: Path, ensemble: Ensemble) -> None:
        super().__init__(directory)
        self.ensemble = ensemble
        self.nodes = [self.add_daemon(f"solr-{number}") for number in (1, 2)]
        for node in self.nodes:
            # Without --force, the script refuses root.
            node.command = [str(install()), "start", "--foreground", "--force"]
            node.environment = {
                "ZK_HOST": ensemble.connect_string + CHROOT,
                "ZK_CREATE_CHROOT": "true",
                "ZK_CLIENT_TIMEOUT": str(SESSION_TIMEOUT_MS),
                "SOLR_HOST": HOST,
                "SOLR_JETTY_HOST": HOST,
                "SOLR_PORT": str(node.port),
                "STOP_PORT": str(self.ports.reserve()),
                "SOLR_HOME": str(node.directory),
                "SOLR_PID_DIR": str(node.directory),
                "SOLR_LOGS_DIR": str(node.directory / "logs"),
                "SOLR_ADMIN_UI_DISABLED": "true",
                "GC_TUNE": " ".join(software.LIGHT_JVM),
            }

    def start(self) -> Self:
        # Two nodes that find the ensemble empty race to fill it.
        for node in self.nodes:
            self.start_node(node)
        return self

    def start_node(self, node: Daemon) -> None:
        node.launch()
        self.wait_until(lambda: node.answers("/solr/admin/info/health"), f"{node} to be healthy")

    def sessions(self) -> dict[str, int]:
        return coordination.sessions(self.ensemble, f"{CHROOT}/live_nodes")

    def overseer(self) -> Daemon | None:
        found = coordination.node(self.ensemble, f"{CHROOT}/overseer_elect/leader")
        text = (found.data or b"").decode() if found else ""
        return next((node for node in self.nodes if node_name(node) in text), None)

    def create_collection(self, leader: Daemon, name: str, shards: int) -> None:
        """One node leads every shard, and the other holds a copy of each."""
        (other,) = (node_name(node) for node in self.nodes if node is not leader)
        manage = functools.partial(ask, leader, "admin/collections", waitForFinalState="true")
        manage(action="CREATE", name=name, numShards=shards, createNodeSet=node_name(leader))
        for shard in range(1, shards + 1):
            manage(action="ADDREPLICA", collection=name, shard=f"shard{shard}", node=other)

    def collections(self, node: Daemon) -> dict[str, Any]:
        status = ask(node, "admin/collections", action="CLUSTERSTATUS")
        return dict(status["cluster"]["collections"])

    def indexing(self, node: Daemon, collection: str) -> Work:
        def index(number: int) -> None:
            self.wait_until(lambda: accepted(number), f"{node} to take a document")

        def accepted(number: int) -> bool:
            try:
                ask(node, f"{collection}/update", [{"id": str(number)}])
            except RefusedError:
                # Solr refuses updates while it has no connection, or a shard has no leader.
                return False
            return True

        return Work(self, index)

    def search(self, node: Daemon, collection: str) -> list[int]:
        """The documents in this node's own replicas."""
        ask(node, f"{collection}/update", {"commit": {}})
        local = {"shards.preference": "replica.location:local"}
        found = ask(node, f"{collection}/select", q="*:*", fl="id", rows=1_000_000, **local)
        return sorted(int(document["id"]) for document in found["response"]["docs"])
