"""A running program that talks in lines."""

import os
import queue
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from harness.processes import pause
from harness.waiting import PATIENCE_SECONDS, wait_until


class Program:
    """Its errors go to the log. Leaving a `with` block kills it and all that it has started."""

    def __init__(
        self, command: Sequence[object], log: Path, environment: Mapping[str, str] | None = None
    ) -> None:
        self._log = log
        self._lines: queue.Queue[str | None] = queue.Queue()
        with log.open("wb") as errors:
            self._process = subprocess.Popen(
                [str(word) for word in command],
                cwd=log.parent,
                env={**os.environ, **(environment or {})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                errors="replace",
                process_group=0,
            )
        threading.Thread(target=self._collect, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Only this reaps the process, so until now no other can have taken its id.
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def __str__(self) -> str:
        return self._log.stem

    def _collect(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            for line in output:
                self._lines.put(line.removesuffix("\n"))
        self._lines.put(None)

    def errors(self) -> str:
        return self._log.read_text(errors="replace")

    def _failure(self, what: str) -> AssertionError:
        return AssertionError(f"{self} {what}:\n{self.errors()[-3000:]}")

    def next_line(self, patience: float = PATIENCE_SECONDS) -> str | None:
        """None when the output has ended."""
        try:
            return self._lines.get(timeout=patience)
        except queue.Empty:
            raise self._failure("fell silent") from None

    def read(self) -> str:
        if (line := self.next_line()) is None:
            raise self._failure("ended early")
        return line

    def is_silent(self) -> bool:
        """Whether all that it has printed has been read."""
        return self._lines.empty()

    def write(self, line: str = "") -> None:
        print(line, file=self._process.stdin, flush=True)

    def pause(self) -> None:
        pause(self._process.pid)

    def resume(self) -> None:
        os.kill(self._process.pid, signal.SIGCONT)

    def interrupt(self) -> int:
        """Presses Ctrl-C, and returns the exit status."""
        os.kill(self._process.pid, signal.SIGINT)
        return self.wait()

    def wait(self) -> int:
        """Returns the exit status, or minus the signal that ended it."""
        options = os.WEXITED | os.WNOHANG | os.WNOWAIT
        end = wait_until(lambda: os.waitid(os.P_PID, self._process.pid, options), f"{self} to end")
        return end.si_status if end.si_code == os.CLD_EXITED else -end.si_status

    def finish(self, patience: float = PATIENCE_SECONDS) -> list[str]:
        """Ends its input, and returns the unread lines once it has exited with success."""
        assert self._process.stdin
        self._process.stdin.close()
        lines = list(iter(lambda: self.next_line(patience), None))
        if status := self.wait():
            raise self._failure("\n".join([f"exited with {status}", *lines[-200:]]))
        return lines
