"""Runs programs/Witness.java, and reads what it reports."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from harness import software
from harness.waiting import PATIENCE_SECONDS, wait_until


class Witness:
    def __init__(self, directory: Path, connect_string: str, watched: Sequence[str]) -> None:
        software.require("javac", "default-jdk-headless")
        self._output, self._log = directory / "witness.out", directory / "witness.log"
        command = software.java(software.REFERENCE_RELEASE)
        command += [str(software.PROGRAMS / "Witness.java"), connect_string, *watched]
        with self._output.open("wb") as output, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=log
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def reports(self, topic: str) -> list[str]:
        """The rest of each line that begins with `session`, `wrote` or `event`."""
        return re.findall(rf"^{topic} (.*)\n", self._output.read_text(), re.M)

    def wait_for_more(self, topic: str, count: int) -> None:
        self.wait_for(topic, len(self.reports(topic)) + count)

    def wait_for(self, topic: str, count: int) -> None:
        def reached() -> bool:
            assert self._process.poll() is None, self._failure()
            return len(self.reports(topic)) >= count

        wait_until(reached, f"the client's report {count} of {topic}", 0.1)

    def finish(self) -> int:
        """Closes the session, and returns the number of acknowledged writes."""
        self._process.communicate(timeout=PATIENCE_SECONDS)
        assert self._process.returncode == 0, self._failure()
        return len(self.reports("wrote"))

    def _failure(self) -> str:
        return f"the client failed:\n{self._log.read_text()[-2000:]}"
