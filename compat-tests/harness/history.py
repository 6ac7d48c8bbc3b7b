"""Operations on nodes used as registers, and Porcupine's verdict on them."""

import json
import subprocess
from collections.abc import Iterable
from typing import Literal, NamedTuple

from harness import software

ANY_VERSION = -1


class Operation(NamedTuple):
    """Each register starts with the value 0 at version 0."""

    key: str
    is_write: bool
    value: int
    start: int
    end: int
    version: int = 0
    expected: int = ANY_VERSION
    outcome: Literal["ok", "refused", "unknown"] = "ok"


def faults(history: Iterable[Operation]) -> dict[str, str]:
    """The keys not shown to be linearizable: `Illegal`, or `Unknown` if the search gave up."""
    output = subprocess.check_output(
        [software.go(), "run", "."],
        cwd=software.PROGRAMS / "checker",
        input=json.dumps([operation._asdict() for operation in history]).encode(),
    )
    return {key: verdict for key, verdict in json.loads(output).items() if verdict != "Ok"}
