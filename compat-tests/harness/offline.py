"""Rookery's commands on data files."""

import json
import subprocess
from typing import Any

from harness import software


def run(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [str(software.rookery_binary()), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def report(*arguments: object) -> Any:
    """The JSON of a command that must succeed."""
    ran = run(*arguments, "--json")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return json.loads(ran.stdout)
