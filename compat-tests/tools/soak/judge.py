"""Whether a server's use of memory, descriptors and disk stays level."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.server import Server


class Sample(NamedTuple):
    memory: int
    descriptors: int
    disk: int


# What a burst, or the moment of a purge, may add.
SLACK = Sample(memory=16 << 20, descriptors=15, disk=100 << 20)


def sample(server: Server) -> Sample:
    disk = 0
    for file in server.data_dir.glob("version-2/*"):
        with suppress(FileNotFoundError):
            disk += file.stat().st_size
    descriptors = len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))
    return Sample(server.memory("VmRSS"), descriptors, disk)


def peaks(samples: Sequence[Sample]) -> list[Sample]:
    """The most of each in each quarter of the run."""
    size = len(samples)
    quarters = (samples[size * n // 4 : size * (n + 1) // 4] for n in range(4))
    return [Sample(*map(max, zip(*quarter, strict=True))) for quarter in quarters]


def growth(samples: Sequence[Sample]) -> list[str]:
    """Compares the last quarter with the second, since the first is spent filling up."""
    _, early, _, late = peaks(samples)
    return [
        f"{name} grew from {before:,} to {after:,}"
        for name, before, after, slack in zip(Sample._fields, early, late, SLACK, strict=True)
        if after > before * 1.1 + slack
    ]
