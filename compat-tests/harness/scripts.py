"""Runs the scripts that operators run, and ends the servers that those leave behind."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.server import Server
from harness.waiting import PATIENCE_SECONDS, wait_until

Variables = Mapping[str, object]


def environment(variables: Variables | None = None) -> dict[str, str]:
    """Holds none of the caller's own ZooKeeper or Rookery variables."""
    given = {name: str(value) for name, value in (variables or {}).items()}
    return {"PATH": os.environ["PATH"], "USER": "tester", "HOSTNAME": "here"} | given


def run(
    *command: object, env: Variables | None = None, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [str(word) for word in command],
        env=environment(env),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )


def must(*command: object, env: Variables | None = None, cwd: Path | None = None) -> str:
    """Returns the standard output of a command that has to succeed."""
    result = run(*command, env=env, cwd=cwd)
    assert result.returncode == 0, result
    return result.stdout


def refusal(*command: object, env: Variables | None = None) -> str:
    """Returns the one line that a command has to fail with."""
    result = run(*command, env=env)
    assert result.returncode != 0 and not result.stdout, result
    assert len(result.stderr.splitlines()) == 1, result
    return result.stderr


@contextmanager
def foreground(
    server: Server, *command: object, env: Variables | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command that becomes the server, and kills it afterwards."""
    words = [str(word) for word in command]
    with (
        server.log_file.open("ab") as log,
        subprocess.Popen(
            words, env=environment(env), stdin=subprocess.DEVNULL, stdout=log, stderr=log
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def serving(server: Server, process: subprocess.Popen[bytes] | None = None) -> str:
    """Waits for the mode of a server that a script has started."""

    def mode() -> str | None:
        assert process is None or process.poll() is None, server.log_tail()
        return server.mode()

    return wait_until(mode, f"{server} to serve")


def processes_in(directory: Path) -> list[int]:
    """Those with a file under a test's own directory among their arguments."""
    inside, found = os.fsencode(f"{directory}/"), []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if any(word.startswith(inside) for word in file.read_bytes().split(b"\0")):
                found.append(int(file.parent.name))
    return found


@contextmanager
def ending_daemons_in(directory: Path) -> Iterator[None]:
    try:
        yield
    finally:
        for pid in processes_in(directory):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
