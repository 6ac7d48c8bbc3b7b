"""Two of Hadoop's ActiveStandbyElectors, each in a JVM of its own."""

from pathlib import Path
from typing import Self

from harness.applications.daemon import SESSION_TIMEOUT_MS, Application
from harness.applications.driver import Driver, jars
from harness.ensemble import Ensemble
from harness.identities import digest_id

PARENT = "/hadoop-ha/cluster"
LOCK = f"{PARENT}/ActiveStandbyElectorLock"
CREDENTIAL = "hdfs:secret"


class Electors(Application):
    def __init__(self, directory: Path, ensemble: Ensemble) -> None:
        super().__init__(directory)
        self.ensemble = ensemble
        self.first, self.second = (
            Driver(self, name, jars("hadoop"), "ElectorDriver") for name in ("first", "second")
        )

    def start(self) -> Self:
        """Returns with the first one active, and the second standing by."""
        session = self.ensemble.connect_string, str(SESSION_TIMEOUT_MS)
        access = f"digest:{digest_id(CREDENTIAL)}:rwcda", f"digest:{CREDENTIAL}"
        for elector in (self.first, self.second):
            elector.launch(str(elector.daemon), *session, PARENT, *access)
        for elector, role in ((self.first, "active"), (self.second, "standby")):
            elector.wait_until_ready()
            elector.call("format")
            elector.call("join")
            self.wait_for(elector, role)
        return self

    def wait_for(self, elector: Driver, role: str) -> list[str]:
        """Waits until this is the elector's last event, and returns all of them."""

        def reached() -> list[str] | None:
            events = elector.call("events")
            assert not any(event.startswith("fatal") for event in events), events
            return events if events[-1:] == [role] else None

        return self.wait_until(reached, f"{elector.daemon} to be {role}")
