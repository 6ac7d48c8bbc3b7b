"""Runs programs/Pace.java."""

import subprocess
from collections.abc import Callable
from typing import Self

from harness import software


class Pace:
    def __init__(self, connect_string: str) -> None:
        jars = software.zookeeper_jars(software.REFERENCE_RELEASE)
        classes = software.compiled(jars, software.PROGRAMS / "Pace.java")
        quiet = ("-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error")
        command = [*software.jvm(classes, quiet), "Pace", connect_string]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1)

    def __enter__(self) -> Self:
        assert self._process.stdout and self._process.stdout.readline() == "ready\n"
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def _ask(self, line: str) -> list[str]:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(f"{line}\n")
        answer: str = self._process.stdout.readline()
        assert answer, "the Java client has failed"
        return answer.split()

    def read_through(self, event: Callable[[], object]) -> tuple[float, int]:
        """The longest pause in seconds, and the number of Disconnected events."""
        self._ask("read")
        event()
        pause, disconnections = self._ask("")
        return float(pause), int(disconnections)

    def pipeline(self, kind: str, count: int) -> float:
        return float(self._ask(f"{kind} {count}")[0])
