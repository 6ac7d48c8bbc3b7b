"""Runs the tools that make credentials."""

import os
import subprocess
from collections.abc import Mapping

from harness.waiting import PATIENCE_SECONDS


def run(*command: object, environment: Mapping[str, str] | None = None) -> None:
    words = [str(word) for word in command]
    result = subprocess.run(
        words,
        env={**os.environ, **(environment or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(words)} failed:\n{result.stdout}{result.stderr}")
