"""Drives ZooKeeper's own shell, and masks what must differ in its output."""

import re
import subprocess
import threading
from collections.abc import Sequence
from typing import NamedTuple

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


def run(server: Server, commands: Sequence[str]) -> list[Output]:
    """Types the commands into one shell. The first entry is its greeting, the last its exit."""
    command = software.java(software.REFERENCE_RELEASE)
    command += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "-Duser.timezone=UTC"]
    command += ["org.apache.zookeeper.ZooKeeperMain", "-waitforconnection"]
    errors = server.directory / "zkcli.stderr"
    with (
        errors.open("wb") as error_sink,
        errors.open(encoding="utf-8") as error_source,
        subprocess.Popen(
            [*command, "-server", server.address],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=error_sink,
            encoding="utf-8",
        ) as shell,
    ):
        assert shell.stdin and shell.stdout
        watchdog = threading.Timer(2 * PATIENCE_SECONDS, shell.kill)
        watchdog.start()
        try:
            outputs = []
            for line in "", *commands:
                print(line, _FLUSH, sep="\n", file=shell.stdin, flush=True)
                printed = ""
                while not (more := shell.stdout.readline()).startswith(_END):
                    assert more, f"zkCli ended at {line!r}: {printed}{error_source.read()}"
                    printed += more
                outputs.append(
                    Output(line, _comparable(server, line, printed), error_source.read())
                )
            print("quit", file=shell.stdin, flush=True)
            printed = f"{shell.stdout.read()}exit status {shell.wait()}"
            return [*outputs, Output("quit", printed, error_source.read())]
        finally:
            watchdog.cancel()
            shell.kill()


def _comparable(server: Server, command: str, text: str) -> str:
    text = text.replace(server.address, "SERVER")
    for pattern, replacement in _MASKS.items():
        text = re.sub(pattern, replacement, text)
    # The shell prints these two in the server's hash order.
    if command.startswith("getEphemerals"):
        return re.sub(r"(?<=\[).*(?=\])", lambda paths: str(sorted(paths[0].split(", "))), text)
    if command == "whoami":
        return "\n".join(sorted(text.splitlines()))
    return text
