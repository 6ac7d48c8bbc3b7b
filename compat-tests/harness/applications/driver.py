"""Runs a subclass of programs/applications/Driver.java, and calls its methods."""

from pathlib import Path
from urllib.parse import quote

from harness import software
from harness.applications.daemon import Application

MANIFESTS = software.ROOT / "compat-tests" / "applications"
SOURCES = software.PROGRAMS / "applications"
# Logs with times, for all whose pom names slf4j-simple.
JVM_FLAGS = (
    *software.LIGHT_JVM,
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
)


def jars(application: str) -> Path:
    return software.maven_jars(application, MANIFESTS / f"{application}.pom.xml")


class Driver:
    def __init__(
        self, owner: Application, name: str, jars: Path, main: str, on_java_17: bool = False
    ) -> None:
        self.daemon = owner.add_daemon(name)
        self._owner = owner
        self._main = main
        self._on_java_17 = on_java_17
        self._class_path = software.compiled(
            jars, SOURCES / f"{main}.java", SOURCES / "Driver.java", on_java_17=on_java_17
        )

    def launch(self, *arguments: str, flags: tuple[str, ...] = JVM_FLAGS) -> None:
        """Configuration files in the daemon's directory are on its class path."""
        java = software.jvm(f"{self.daemon.directory}:{self._class_path}", flags, self._on_java_17)
        self.daemon.command = [*java, self._main, str(self.daemon.port), *arguments]
        self.daemon.launch()

    def wait_until_ready(self) -> None:
        self._owner.wait_until(lambda: self.daemon.answers("/ready"), f"{self.daemon} to start")

    def call(self, method: str, *arguments: object) -> list[str]:
        """Returns the items of a collection, or else the lone result, as text."""
        target = "".join(f"/{quote(str(part), safe='')}" for part in (method, *arguments))
        return self.daemon.request(target).splitlines()

    def numbers(self, method: str, *arguments: object) -> list[int]:
        return [int(line) for line in self.call(method, *arguments)]
