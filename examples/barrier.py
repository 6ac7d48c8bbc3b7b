"""Starts work only when a number of processes are ready, and ends when all have finished."""

import argparse
import sys

from session import connect

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("count", type=int)
count = parser.parse_args().count

with connect() as client:
    barrier = client.DoubleBarrier("/barrier", count)
    barrier.enter()
    if not barrier.participating:
        sys.exit("lost touch with the servers")
    print("all are ready; press Enter to finish", flush=True)
    sys.stdin.readline()
    barrier.leave()
    print("all have finished")
