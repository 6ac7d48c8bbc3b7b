"""The processes of an application, each with its directory, ports and log."""

import http.client
import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from harness.ports import HOST, Ports
from harness.processes import pause
from harness.waiting import wait_until

# An application's start-up or recovery takes far longer than anything that a server does.
PATIENCE_SECONDS = 180.0
# Long enough to outlast an election on a busy machine. Every failover waits it out.
SESSION_TIMEOUT_MS = 15_000


class RefusedError(Exception):
    """An HTTP answer that is not a success."""


class Daemon:
    def __init__(self, directory: Path, ports: Ports) -> None:
        self.directory = directory
        self.port = ports.reserve()
        self.command: list[str] = []
        self.environment: dict[str, str] = {}
        self._log_file = directory / "output.log"
        self._process: subprocess.Popen[bytes] | None = None
        directory.mkdir(parents=True)

    def __str__(self) -> str:
        return self.directory.name

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def process(self) -> subprocess.Popen[bytes]:
        assert self._process is not None, f"{self} was never started"
        return self._process

    @property
    def crashed(self) -> bool:
        """Whether the process has ended, though nobody killed it."""
        return self._process is not None and self._process.poll() is not None

    def launch(self, **options: Any) -> None:
        """Starts the process, with these options for Popen, and does not wait for it."""
        assert self._process is None, f"{self} is already running"
        options.setdefault("cwd", self.directory)
        options["env"] = os.environ | self.environment
        with self._log_file.open("ab") as log:
            self._process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
            )

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def pause(self) -> None:
        pause(self.process.pid)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def log(self) -> str:
        return self._log_file.read_text(errors="replace")

    def request(self, target: str, json: str | None = None, method: str = "GET") -> str:
        """Makes an HTTP request to the daemon's port, and returns the body of the answer."""
        connection = http.client.HTTPConnection(HOST, self.port, PATIENCE_SECONDS)
        try:
            connection.request(method, target, json, {"Content-Type": "application/json"})
            response = connection.getresponse()
            body = response.read().decode()
        finally:
            connection.close()
        if response.status != http.client.OK:
            raise RefusedError(f"{self} answered {target} with {response.status}: {body[:3000]}")
        return body

    def answers(self, target: str) -> bool:
        try:
            self.request(target)
        except OSError, RefusedError:
            return False
        return True


class Application:
    """Leaving a `with` block kills all its daemons."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.ports = Ports()
        self._daemons: list[Daemon] = []
        self._cleanup = ExitStack()
        self._cleanup.callback(self.ports.release)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def add_daemon(self, name: str) -> Daemon:
        daemon = Daemon(self.directory / name, self.ports)
        self._daemons.append(daemon)
        self._cleanup.callback(daemon.kill)
        return daemon

    def wait_until[T](self, condition: Callable[[], T | None], what: str) -> T:
        """Returns the condition's first true value. Fails at once if a daemon crashes."""

        def checked() -> T | None:
            for daemon in self._daemons:
                assert not daemon.crashed, f"{daemon} has exited:\n{daemon.log()[-3000:]}"
            return condition()

        return wait_until(checked, what, 0.2, PATIENCE_SECONDS)
