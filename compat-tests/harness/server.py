"""One server process of either kind, with its zoo.cfg, data directory and log."""

import os
import re
import shutil
import signal
import socket
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness import software
from harness.ports import HOST, Ports
from harness.processes import pause, write_properties
from harness.waiting import PATIENCE_SECONDS, wait_until

# A value of None leaves the key out, so that the server's own default applies.
Settings = Mapping[str, object]

DEFAULT_SETTINGS: Settings = {
    "tickTime": 2000,
    "clientPortAddress": HOST,
    "maxClientCnxns": 0,
    "admin.enableServer": "false",
    "4lw.commands.whitelist": "*",
}
_BANNER = "--- starting"
DIGEST_MISMATCH = re.compile(r"^.*(?:digest mismatch|digests are not matching).*$", re.I | re.M)


@dataclass(frozen=True)
class Rookery:
    def command(self, flags: list[str], config: Path) -> list[str]:
        return [str(software.rookery_binary()), "server", *flags, str(config)]

    def __str__(self) -> str:
        return "rookery"


@dataclass(frozen=True)
class ZooKeeper:
    release: str = software.REFERENCE_RELEASE
    jvm_flags: tuple[str, ...] = software.LIGHT_JVM

    def command(self, flags: list[str], config: Path) -> list[str]:
        main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
        java = software.java(self.release, self.jvm_flags)
        return [*java, "-Dzookeeper.jmx.log4j.disable=true", *flags, main, str(config)]

    def __str__(self) -> str:
        return f"zookeeper-{self.release}"


Kind = Rookery | ZooKeeper


def parse_kind(text: str) -> Kind:
    """Reads `rookery`, `zookeeper`, `zookeeper-3.8` or `zookeeper-3.8.6`."""
    if text == "rookery":
        return Rookery()
    if text == "zookeeper":
        return ZooKeeper()
    if match := re.fullmatch(r"zookeeper-(\d+\.\d+(?:\.\d+)?)", text):
        return ZooKeeper(software.RELEASES.get(match[1], match[1]))
    raise ValueError(f"{text!r} is not rookery, zookeeper or zookeeper-RELEASE")


def subject_kind() -> Kind:
    """The server under test. Making it a ZooKeeper tests the tests."""
    return parse_kind(os.environ.get("ROOKERY_SUBJECT", "rookery"))


class Server:
    """Standalone, unless its settings list members. Leaving a `with` block kills it."""

    def __init__(
        self,
        directory: Path,
        kind: Kind,
        settings: Settings | None = None,
        properties: Settings | None = None,
    ) -> None:
        self.directory = directory
        self.kind = kind
        self.properties = dict(properties or {})
        self.environment: dict[str, str] = {}
        self.config_file = directory / "zoo.cfg"
        self.log_file = directory / "server.log"
        self.data_dir = directory / "data"
        self.ports = Ports()
        self.port = self.ports.reserve()
        self._process: subprocess.Popen[bytes] | None = None
        self._settings = {**DEFAULT_SETTINGS, "clientPort": self.port, "dataDir": self.data_dir}
        self.data_dir.mkdir(parents=True, exist_ok=True)
        self.configure(settings or {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.ports.release()

    def __str__(self) -> str:
        return f"{self.kind} at {self.address}"

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def process(self) -> subprocess.Popen[bytes]:
        assert self._process is not None, f"{self} was never started"
        return self._process

    def configure(self, settings: Settings) -> None:
        """Rewrites zoo.cfg with these settings on top of the earlier ones."""
        self._settings.update(settings)
        write_properties(self.config_file, self._settings)

    def launch(self, kind: Kind | None = None) -> None:
        """Starts the process, as another kind if one is given, and does not wait for it."""
        assert not self.running, f"{self} is already running"
        self.kind = kind or self.kind
        flags = [f"-D{key}={value}" for key, value in self.properties.items() if value is not None]
        command = self.kind.command(flags, self.config_file)
        with self.log_file.open("ab", buffering=0) as log:
            log.write(f"{_BANNER} {self}\n".encode())
            self._process = subprocess.Popen(
                command,
                cwd=self.directory,
                env=os.environ | self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def start(self, kind: Kind | None = None) -> Self:
        """Launches, and waits until the server serves clients."""
        self.launch(kind)
        self.wait_for_mode()
        return self

    def stop(self) -> int:
        """Sends SIGTERM and returns the exit status."""
        self.process.terminate()
        self.resume()
        return self.process.wait(PATIENCE_SECONDS)

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def pause(self) -> None:
        pause(self.process.pid)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def word(self, word: str, timeout: float = PATIENCE_SECONDS) -> str:
        """Sends a four-letter word and returns the whole answer."""
        with socket.create_connection((HOST, self.port), timeout) as stream:
            stream.sendall(word.encode())
            with stream.makefile("rb") as answer:
                return answer.read().decode()

    def status(self) -> dict[str, str]:
        """The fields of `srvr`; none if the server is down, paused or not serving."""
        try:
            return dict(re.findall(r"^(.+?): (.*)$", self.word("srvr", timeout=2), re.M))
        except OSError:
            return {}

    def mode(self) -> str | None:
        return self.status().get("Mode")

    def last_zxid(self) -> int:
        return int(wait_until(lambda: self.status().get("Zxid"), f"the zxid of {self}"), 16)

    def wait_for_mode(self, *modes: str) -> str:
        """Waits for one of the modes, or for any if none is given."""

        def reached() -> str | None:
            if not self.running:
                status = self.process.returncode
                raise RuntimeError(f"{self} exited with status {status}:\n{self.log_tail()}")
            mode = self.mode()
            return mode if not modes or mode in modes else None

        try:
            return wait_until(reached, f"{self} to be {' or '.join(modes) or 'serving'}", 0.05)
        except TimeoutError as error:
            error.add_note(self.log_tail())
            raise

    def log(self) -> str:
        """Everything printed by every process that ran in this directory."""
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def latest_log(self) -> str:
        """What the last process has printed."""
        return self.log().rpartition(_BANNER)[2]

    def log_tail(self) -> str:
        return "\n".join(line[:300] for line in self.log().splitlines()[-20:])

    def digest_mismatches(self) -> list[str]:
        return DIGEST_MISMATCH.findall(self.log())

    def memory(self, field: str) -> int:
        """The bytes in a field of the process's status, such as VmRSS or VmHWM."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024

    def wipe(self) -> None:
        """Loses all data but myid, as after a change of disk."""
        assert not self.running, f"{self} is running"
        shutil.rmtree(self.data_dir / "version-2")

    def has_logged(self, data: bytes) -> bool:
        """Whether a transaction log holds these bytes."""
        return any(data in log.read_bytes() for log in self.data_dir.glob("version-2/log.*"))

    def snapshots(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.data_dir.glob("version-2/snapshot.*"), key=zxid_in_name)


def zxid_in_name(file: Path) -> int:
    return int(file.name.split(".")[1], 16)
