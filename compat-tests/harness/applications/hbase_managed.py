"""The ensemble that HBase runs itself under HBASE_MANAGES_ZK, and the zoo.cfg that replaces it."""

import socket
from dataclasses import dataclass
from pathlib import Path

from harness import replicas
from harness.applications import hbase
from harness.ensemble import Ensemble, Member
from harness.ports import HOST
from harness.server import ZooKeeper

# HBase gives all members the same ports, and all would take 127.0.0.1 for their own address.
HOSTS = ("127.0.0.2", "127.0.0.3", "127.0.0.4")
SESSION_TIMEOUT_MS = 600_000


@dataclass(frozen=True)
class HQuorumPeer(ZooKeeper):
    """Reads the hbase-site.xml beside zoo.cfg, and never zoo.cfg itself."""

    def command(self, flags: list[str], config: Path) -> list[str]:
        names = f"-Djdk.net.hosts.file={config.with_name('hosts')}"
        main = "org.apache.hadoop.hbase.zookeeper.HQuorumPeer"
        return [*hbase.java(config.parent), names, *flags, main]

    def __str__(self) -> str:
        return "hquorumpeer"


def managed_ensemble(directory: Path) -> Ensemble:
    """Each member's zoo.cfg follows from its hbase-site.xml as docs/applications.md says."""
    ensemble = Ensemble(directory, [Member(HQuorumPeer())] * 3, {}, replicas.PROPERTIES, first_id=0)
    ports = ensemble.peers[ensemble.servers[0]]
    for server, host in zip(ensemble.servers, HOSTS, strict=True):
        own = {
            **{key: replicas.SETTINGS[key] for key in ("tickTime", "initLimit", "syncLimit")},
            "dataDir": server.data_dir,
            "clientPort": server.port,
            "clientPortAddress": HOST,
            "admin.enableServer": "false",
            "4lw.commands.whitelist": "*",
        }
        site = {
            "hbase.zookeeper.quorum": ",".join(HOSTS),
            "hbase.zookeeper.peerport": ports.quorum_port,
            "hbase.zookeeper.leaderport": ports.election_port,
            "zookeeper.session.timeout": SESSION_TIMEOUT_MS,
        }
        site |= {f"hbase.zookeeper.property.{key}": value for key, value in own.items()}
        hbase.write_site(server.directory, site)
        # HBase works out the id from the machine's name, and writes myid itself.
        (server.data_dir / "myid").unlink()
        names = f"{host} {host} {socket.gethostname()}\n{HOST} localhost\n"
        (server.directory / "hosts").write_text(names)

        implied = {"maxClientCnxns": 300, "maxSessionTimeout": SESSION_TIMEOUT_MS}
        members = {
            f"server.{number}": f"{each}:{ports.quorum_port}:{ports.election_port}"
            for number, each in enumerate(HOSTS)
        }
        server.configure({**own, **implied, **members})
    return ensemble
