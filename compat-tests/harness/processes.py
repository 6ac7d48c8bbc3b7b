"""What all the programs under test have in common."""

import os
import signal
from collections.abc import Mapping
from pathlib import Path


def pause(pid: int) -> None:
    """Returns once every thread has stopped, which on a busy machine is not at once."""
    os.kill(pid, signal.SIGSTOP)
    os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


def write_properties(file: Path, properties: Mapping[str, object]) -> Path:
    """Leaves out those that are None."""
    given = ((key, value) for key, value in properties.items() if value is not None)
    file.write_text("".join(f"{key}={value}\n" for key, value in given))
    return file
