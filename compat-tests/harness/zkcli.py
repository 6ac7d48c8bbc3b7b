"""Drives ZooKeeper's own shell or Rookery's, and masks what must differ in their output."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple, Self

from harness import software
from harness.server import Server
from harness.waiting import PATIENCE_SECONDS

# The sync returns only once earlier events have been printed; the rest marks the end.
_FLUSH = "sync /\nprintwatches\n"
_END = "printwatches is "
_MASKS = {
    r"(?m)^([cm]time = ).* (?!1970)\d{4}$": r"\1TIME",
    r"(?m)^(ephemeralOwner = )0x(?!0$)[0-9a-f]+$": r"\1SESSION",
}


class Output(NamedTuple):
    command: str
    stdout: str
    stderr: str


class Exit(NamedTuple):
    status: int
    stdout: str
    stderr: str


def flags(properties: Mapping[str, object]) -> list[str]:
    return [f"-D{key}={value}" for key, value in properties.items()]


def stock(properties: Mapping[str, object] | None = None) -> list[str]:
    """The start of a command that runs zkCli."""
    quiet = {"org.slf4j.simpleLogger.defaultLogLevel": "off", **(properties or {})}
    java = software.java(software.REFERENCE_RELEASE)
    return [*java, *flags(quiet), "org.apache.zookeeper.ZooKeeperMain"]


def rookery(properties: Mapping[str, object] | None = None) -> list[str]:
    """The start of a command that runs `rookery cli`."""
    return [str(software.rookery_binary()), "cli", *flags(properties or {})]


def environment(**more: str) -> dict[str, str]:
    """Keeps the user's own settings and history out of a test."""
    own = {"TZ": "UTC", "JVMFLAGS": "", "CLIENT_JVMFLAGS": "", "ROOKERY_HISTORY": ""}
    return dict(os.environ) | own | {"LC_ALL": "C.UTF-8"} | more


def once(command: Sequence[object], typed: str = "", **variables: str) -> Exit:
    """Runs a shell to its end."""
    done = subprocess.run(
        [str(word) for word in command],
        input=typed.encode(),
        capture_output=True,
        env=environment(**variables),
        timeout=2 * PATIENCE_SECONDS,
        check=False,
    )
    return Exit(done.returncode, done.stdout.decode(), done.stderr.decode())


class Shell:
    """A running shell behind pipes. Leaving a `with` block kills it."""

    def __init__(self, command: Sequence[str]) -> None:
        with ExitStack() as cleanup:
            sink = cleanup.enter_context(tempfile.NamedTemporaryFile())
            self._errors = cleanup.enter_context(open(sink.name, encoding="utf-8"))
            self.process = cleanup.enter_context(
                subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=sink,
                    encoding="utf-8",
                    env=environment(),
                )
            )
            watchdog = threading.Timer(2 * PATIENCE_SECONDS, self.process.kill)
            watchdog.start()
            cleanup.callback(self.process.kill)
            cleanup.callback(watchdog.cancel)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def until(self, text: str) -> str:
        """Reads through the next line that holds the text, and returns the lines before it."""
        assert self.process.stdout
        printed = ""
        while text not in (more := self.process.stdout.readline()):
            assert more, f"the shell ended before {text!r}: {printed}{self._errors.read()}"
            printed += more
        return printed

    def type(self, line: str) -> Output:
        """Returns all that was printed since the last call."""
        print(line, _FLUSH, sep="\n", file=self.process.stdin, flush=True)
        return Output(line, self.until(_END), self._errors.read())

    def quit(self) -> Output:
        assert self.process.stdout
        print("quit", file=self.process.stdin, flush=True)
        printed = f"{self.process.stdout.read()}exit status {self.process.wait()}"
        return Output("quit", printed, self._errors.read())


def run(
    server: Server, commands: Sequence[str], program: Sequence[str] = (), chroot: str = ""
) -> list[Output]:
    """Types the commands into one shell, by default zkCli. The first entry is its greeting, the
    last its exit."""
    target = ("-waitforconnection", "-server", server.address + chroot)
    with Shell([*(program or stock()), *target]) as shell:
        typed = [shell.type(line) for line in ("", *commands)]
        masked = [each._replace(stdout=comparable(server, *each[:2])) for each in typed]
        return [*masked, shell.quit()]


def comparable(server: Server, command: str, text: str) -> str:
    text = text.replace(server.address, "SERVER")
    for pattern, replacement in _MASKS.items():
        text = re.sub(pattern, replacement, text)
    # The shell prints these two in the server's hash order.
    if command.startswith("getEphemerals"):
        return re.sub(r"(?<=\[).*(?=\])", lambda paths: str(sorted(paths[0].split(", "))), text)
    if command == "whoami":
        return "\n".join(sorted(text.splitlines()))
    return text
