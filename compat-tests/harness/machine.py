"""A server's disk and wall clock, which a preloaded library lets a test spoil."""

import struct
import subprocess
from enum import IntEnum
from pathlib import Path

from harness import software
from harness.server import Server

_SOURCE = software.PROGRAMS / "faults.c"


class Disk(IntEnum):
    WELL = 0
    FULL = 1
    FAILING_WRITE = 2
    FAILING_SYNC = 3
    HUNG = 4


def _compile(directory: Path) -> None:
    directory.mkdir()
    command = [
        software.require("gcc", "gcc"),
        "-std=gnu23",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-shared",
        "-fPIC",
    ]
    subprocess.run([*command, "-o", directory / "faults.so", _SOURCE, "-ldl"], check=True)


class Machine:
    """For a server that is not started yet."""

    def __init__(self, server: Server) -> None:
        place = software.CACHE / f"faults-{software.fingerprint(_SOURCE)}"
        self._orders = server.directory / "orders"
        self._orders.write_bytes(bytes(16))
        library = software.install_once(place, _compile) / "faults.so"
        server.environment |= {"LD_PRELOAD": str(library), "FAULT_ORDERS": str(self._orders)}

    def _order(self, offset: int, value: int) -> None:
        with self._orders.open("r+b") as orders:
            orders.seek(offset)
            orders.write(struct.pack("q", value))

    def set_disk(self, state: Disk) -> None:
        self._order(0, state)

    def set_clock(self, seconds_ahead: int) -> None:
        self._order(8, seconds_ahead)
