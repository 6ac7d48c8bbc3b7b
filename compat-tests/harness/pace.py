"""Runs programs/Pace.java."""

from collections.abc import Callable
from typing import Self

from harness import software
from harness.clients.program import Program
from harness.server import Server


class Pace(Program):
    def __init__(self, server: Server) -> None:
        jars = software.zookeeper_jars(software.REFERENCE_RELEASE)
        classes = software.compiled(jars, software.PROGRAMS / "Pace.java")
        quiet = ("-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error")
        command = [*software.jvm(classes, quiet), "Pace", server.address]
        super().__init__(command, server.directory / "pace.log")

    def __enter__(self) -> Self:
        assert self.read() == "ready"
        return self

    def _ask(self, line: str) -> list[str]:
        self.write(line)
        return self.read().split()

    def read_through(self, event: Callable[[], object]) -> tuple[float, int]:
        """The longest pause in seconds, and the number of Disconnected events."""
        self._ask("read")
        event()
        pause, disconnections = self._ask("")
        return float(pause), int(disconnections)

    def pipeline(self, kind: str, count: int) -> float:
        return float(self._ask(f"{kind} {count}")[0])
