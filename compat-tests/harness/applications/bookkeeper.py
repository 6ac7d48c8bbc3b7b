"""Three bookies with automatic recovery, and a client."""

from pathlib import Path
from typing import Self

from harness import software
from harness.applications import coordination
from harness.applications.daemon import SESSION_TIMEOUT_MS, Application, Daemon
from harness.applications.driver import JVM_FLAGS, Driver, jars
from harness.applications.work import Work
from harness.ensemble import Ensemble
from harness.ports import HOST
from harness.processes import write_properties

ROOT = "/ledgers"
SETTINGS = {
    "zkTimeout": SESSION_TIMEOUT_MS,
    "advertisedAddress": HOST,
    # With any value, a bookie listens only on that address. A real name would be looked up in DNS.
    "listeningInterface": "default",
    "allowLoopback": "true",
    "autoRecoveryDaemonEnabled": "true",
    "journalPreAllocSizeMB": 1,
    "entryLogFilePreallocationEnabled": "false",
    # Bookies turn read-only on a disk that is 95% full, whatever room is left.
    "diskUsageThreshold": 0.999,
    "diskUsageWarnThreshold": 0.999,
}


class BookKeeper(Application):
    def __init__(self, directory: Path, ensemble: Ensemble) -> None:
        super().__init__(directory)
        self.ensemble = ensemble
        self._uri = f"zk+hierarchical://{ensemble.connect_string.replace(',', ';')}{ROOT}"
        self.bookies = [self.add_daemon(f"bookie-{number}") for number in (1, 2, 3)]
        self.client = Driver(self, "client", jars("bookkeeper"), "LedgerDriver")
        for bookie in self.bookies:
            own = {
                "metadataServiceUri": self._uri,
                "bookiePort": bookie.port,
                "journalDirectories": bookie.directory / "journal",
                "ledgerDirectories": bookie.directory / "ledgers",
            }
            file = write_properties(bookie.directory / "bookie.conf", SETTINGS | own)
            java = software.jvm(f"{jars('bookkeeper')}/*", JVM_FLAGS)
            bookie.command = [*java, "org.apache.bookkeeper.server.Main", "--conf", str(file)]

    def start(self) -> Self:
        # The client formats the metadata, which a bookie needs in order to start.
        self.client.launch(self._uri, str(SESSION_TIMEOUT_MS))
        self.client.wait_until_ready()
        for bookie in self.bookies:
            bookie.launch()
        self.wait_until(lambda: len(self.sessions()) == len(self.bookies), "bookies to register")
        self.wait_until(lambda: len(self._votes()) == len(self.bookies), "the auditor's election")
        self.wait_until(lambda: self.client.daemon.answers("/useAll/3"), "the client to see them")
        return self

    def sessions(self) -> dict[str, int]:
        found = coordination.sessions(self.ensemble, f"{ROOT}/available")
        return {address: session for address, session in found.items() if address != "readonly"}

    def _votes(self) -> list[str]:
        votes = coordination.children(self.ensemble, f"{ROOT}/underreplication/auditorelection")
        return [(vote.data or b"").decode() for _, vote in sorted(votes.items())]

    def auditor(self) -> Daemon:
        winner = self._votes()[0]
        return next(bookie for bookie in self.bookies if bookie.address in winner)

    def create(self) -> int:
        return self.client.numbers("create")[0]

    def adding(self, ledger: int) -> Work:
        return Work(self, lambda number: self.client.call("add", ledger, number))

    def read(self, ledger: int) -> list[int]:
        return self.client.numbers("read", ledger)

    def holders(self, ledger: int) -> set[Daemon]:
        addresses = self.client.call("bookies", ledger)
        return {bookie for bookie in self.bookies if bookie.address in addresses}
