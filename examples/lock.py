"""Runs a command while it holds a lock."""

import argparse
import subprocess
import sys

from session import connect

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("program")
parser.add_argument("arguments", nargs=argparse.REMAINDER)
command = parser.parse_args()

with connect() as client, client.Lock("/lock"):
    try:
        process = subprocess.Popen([command.program, *command.arguments])
    except OSError as error:
        sys.exit(str(error))
    # Without its connection, a holder cannot tell whether the lock has passed on.
    client.add_listener(lambda _state: process.terminate())
    sys.exit(process.wait())
