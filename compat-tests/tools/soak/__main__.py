"""Runs three servers under mixed load, session churn, kills and partitions, and judges them."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from harness import software
from harness.server import Rookery
from tools.soak.run import soak


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="at least 1 (default: 30)")
    parser.add_argument("--seed", type=int, default=1, help="chooses the faults (default: 1)")
    plan = parser.parse_args()
    if not plan.minutes >= 1:
        parser.error("--minutes must be at least 1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    software.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="soak-", dir=software.CACHE) as directory:
        outcome = soak(Rookery(), Path(directory), plan.minutes * 60, plan.seed)
    print(outcome)
    sys.exit(1 if outcome.complaints else 0)


main()
