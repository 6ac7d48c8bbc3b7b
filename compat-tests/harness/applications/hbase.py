"""HBase in distributed mode on the local file system: two masters, two region servers."""

from pathlib import Path
from typing import Self
from xml.etree import ElementTree

from harness import software
from harness.applications import coordination
from harness.applications.daemon import SESSION_TIMEOUT_MS, Application, Daemon
from harness.applications.driver import JVM_FLAGS, Driver, jars
from harness.applications.work import Work
from harness.ensemble import Ensemble
from harness.ports import HOST
from harness.server import Settings

_OPENED = ("java.nio", "sun.nio.ch", "java.lang", "java.lang.reflect", "jdk.internal.misc")
FLAGS = (*JVM_FLAGS, *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED))
SETTINGS = {
    "hbase.cluster.distributed": "true",
    "zookeeper.session.timeout": SESSION_TIMEOUT_MS,
    "hbase.master.hostname": "localhost",
    "hbase.unsafe.regionserver.hostname": "localhost",
    "hbase.master.ipc.address": HOST,
    "hbase.regionserver.ipc.address": HOST,
    "hbase.master.info.port": -1,
    "hbase.regionserver.info.port": -1,
    # The default local file system buffers for its checksums, and a killed server would lose that.
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "hbase.unsafe.stream.capability.enforce": "false",
    "hbase.wal.provider": "filesystem",
    "hbase.master.wait.on.regionservers.mintostart": 2,
    "hbase.regionserver.handler.count": 5,
    "hbase.netty.worker.count": 2,
    "hbase.client.pause": 50,
    "hbase.client.retries.number": 35,
}


def write_site(directory: Path, settings: Settings) -> None:
    site = ElementTree.Element("configuration")
    for name, value in settings.items():
        entry = ElementTree.SubElement(site, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
    ElementTree.ElementTree(site).write(directory / "hbase-site.xml")


def java(site_directory: Path) -> list[str]:
    # The newest Java that HBase 2.6 supports.
    return software.jvm(f"{site_directory}:{jars('hbase')}/*", FLAGS, on_java_17=True)


class HBase(Application):
    def __init__(self, directory: Path, ensemble: Ensemble) -> None:
        super().__init__(directory)
        self.ensemble = ensemble
        self._settings = SETTINGS | {
            "hbase.rootdir": (directory / "root").as_uri(),
            "hbase.zookeeper.quorum": ensemble.connect_string,
        }
        self.masters = [self._add("master", "HMaster", n) for n in (1, 2)]
        self.region_servers = [self._add("regionserver", "HRegionServer", n) for n in (1, 2)]
        self.client = Driver(self, "client", jars("hbase"), "HBaseDriver", on_java_17=True)
        self._configure(self.client.daemon, {})

    def _add(self, role: str, main: str, number: int) -> Daemon:
        daemon = self.add_daemon(f"{role}-{number}")
        self._configure(daemon, {f"hbase.{role}.port": daemon.port})
        daemon.command = [
            *java(daemon.directory),
            f"org.apache.hadoop.hbase.{role}.{main}",
            "start",
        ]
        return daemon

    def _configure(self, daemon: Daemon, own: Settings) -> None:
        scratch = {f"{name}.tmp.dir": daemon.directory / "tmp" for name in ("hbase", "hadoop")}
        write_site(daemon.directory, {**self._settings, **scratch, **own})

    def start(self) -> Self:
        for daemon in (*self.masters, *self.region_servers):
            daemon.launch()
        self.wait_until(
            lambda: any("Master has completed initialization" in m.log() for m in self.masters),
            "a master",
        )
        self.client.launch(flags=FLAGS)
        self.client.wait_until_ready()
        self.wait_for_everyone()
        return self

    def wait_for_everyone(self) -> None:
        self.wait_until(lambda: len(self.sessions()) == 4, "all servers to register")
        ports = {server.port for server in self.region_servers}
        self.wait_until(lambda: set(self.client.numbers("regionServers")) == ports, "both servers")

    def sessions(self) -> dict[str, int]:
        """Those of the active master, the backup master and the region servers."""
        found = coordination.sessions(self.ensemble, "/hbase/backup-masters")
        found |= coordination.sessions(self.ensemble, "/hbase/rs")
        if master := coordination.node(self.ensemble, "/hbase/master"):
            found["master"] = master.stat.ephemeralOwner
        return found

    def active_master(self) -> Daemon:
        (port,) = self.client.numbers("activeMaster")
        return next(master for master in self.masters if master.port == port)

    def replace_master(self) -> Daemon:
        """Kills the active master, waits for the backup's session to take over, and returns it."""
        old = self.active_master()
        (backup,) = coordination.sessions(self.ensemble, "/hbase/backup-masters").values()
        old.kill()
        self.wait_until(lambda: self.sessions().get("master") == backup, "the backup to take over")
        return old

    def putting(self, table: str) -> Work:
        return Work(self, lambda number: self.client.call("put", table, number))

    def scan(self, table: str) -> list[int]:
        return sorted(self.client.numbers("scan", table))
