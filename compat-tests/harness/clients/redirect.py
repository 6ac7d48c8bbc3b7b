"""Runs a class of ZooKeeper's own tests, and supplies each server that they start.

The classes in programs/redirect hide those that would start it inside the JVM.
"""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

from harness import replicas, software, tree
from harness.clients.program import Program
from harness.clients.reports import count_passes
from harness.ensemble import Ensemble
from harness.identities import SUPER_PROPERTIES
from harness.ports import HOST
from harness.requests import OPEN, delete, set_acl, set_data
from harness.server import Settings
from harness.waiting import PATIENCE_SECONDS

_POM = software.ROOT / "compat-tests" / "clients" / "zookeeper-tests.pom.xml"
_BUILT_IN = ("/", "/zookeeper", "/zookeeper/quota", replicas.CONFIG)
_TEST_SECONDS = 240
# The digest tests name this missing class. ZooKeeper warns of it, and Rookery would not start.
_MISSING_CLASS = "org.apache.zookeeper.test.InvalidAuthProvider"


class Servers:
    """Tests dial a relay to the first server, which follows the others if there are any.

    Between tests only the relay stops, because ZooKeeper takes longer to start than most tests.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble
        self._first, *self._others = ensemble.servers
        self.port = self._first.ports.reserve()
        self._relay = ExitStack()
        self._directory: str | None = None
        self._configuration: tuple[Settings, Settings] | None = None

    def start(self, directory: str, settings: Settings, properties: Settings) -> None:
        """Restarts the first server if the directory is the last one. Else the tree is empty."""
        is_new = directory != self._directory
        # It takes the harness's own super user to empty the tree.
        is_reusable = self._others and not properties.keys() & SUPER_PROPERTIES
        if not is_reusable or (settings, properties) != self._configuration:
            self._replace(settings, properties, wipe=is_new and self._directory is not None)
        elif is_new:
            self._empty_tree()
        else:
            self._first.kill()
        self._ensemble.start()
        self._directory, self._configuration = directory, (settings, properties)
        # -t lets an answer follow a four-letter word whose sender has shut its own half.
        command = [software.require("socat", "socat"), f"-t{PATIENCE_SECONDS}"]
        command += [f"TCP-LISTEN:{self.port},bind={HOST},reuseaddr,fork,nodelay,backlog=128"]
        command += [f"TCP:{self._first.address},nodelay"]
        self._relay.enter_context(Program(command, self._first.directory / "relay.log"))

    def close(self) -> None:
        self._relay.close()

    def _replace(self, settings: Settings, properties: Settings, wipe: bool) -> None:
        for server in self._ensemble.servers:
            server.kill()
            if wipe:
                server.wipe()
            # The tests choose their four-letter words with a property.
            server.configure({**settings, "4lw.commands.whitelist": None})
            server.properties = {**SUPER_PROPERTIES, **properties}
        if self._others:
            self._ensemble.start(*self._others)

    def _empty_tree(self) -> None:
        with replicas.session(self._ensemble.leader()) as client:
            made = [path for path in tree.dump(client) if path not in _BUILT_IN]
            # An ephemeral node may go by itself meanwhile.
            list(client.pipeline(map(delete, reversed(made))))
            client.run([set_acl("/", OPEN), set_data("/", b"")])
            assert tree.dump(client).keys() == set(_BUILT_IN)


def _read_properties(definitions: Iterable[str]) -> Settings:
    pairs = (definition.split("=", 1) for definition in definitions)
    return {key: value for key, value in pairs if value != _MISSING_CLASS}


def run_class(
    name: str, left_out: Iterable[str], properties: Settings, ensemble: Ensemble, directory: Path
) -> int:
    """Runs all but these methods of a class under org.apache.zookeeper. Returns their number."""
    versions = {"zookeeper.version": software.REFERENCE_RELEASE}
    jars = software.maven_jars("zookeeper-tests", _POM, versions)
    class_path = software.compiled(jars, *sorted(software.PROGRAMS.glob("redirect/*.java")))
    servers = Servers(ensemble)
    command = [*software.jvm(class_path), "-ea", f"-Dharness.port={servers.port}"]
    command += [f"-Dbuild.test.dir={directory}", f"-Djava.io.tmpdir={directory}"]
    command += [f"-D{key}={value}" for key, value in properties.items()]
    command += ["org.junit.platform.console.ConsoleLauncher", "execute", "--details=none"]
    command += [f"--select-class=org.apache.zookeeper.{name}", f"--reports-dir={directory}"]
    command += [f"--exclude-methodname=.*#({pattern})" for pattern in left_out]
    with Program(command, directory / "junit.log") as junit, closing(servers):
        while (line := junit.next_line(_TEST_SECONDS)) is not None:
            match line.split("\t"):
                case ["harness", "start", data, tick, per_host, *definitions]:
                    settings = {"tickTime": tick, "maxClientCnxns": per_host}
                    servers.start(data, settings, _read_properties(definitions))
                    junit.write()
                case ["harness", "stop"]:
                    servers.close()
                    junit.write()
    return count_passes(directory / "TEST-junit-jupiter.xml")
