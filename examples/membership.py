"""Joins a group, and prints its members after each change."""

import argparse
import sys

from kazoo.client import KazooState
from kazoo.exceptions import NodeExistsError

from session import connect, run_until

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name")
name = parser.parse_args().name

with connect() as client:
    try:
        # An ephemeral node goes with its session, even if this process is killed.
        client.create(f"/group/{name}", ephemeral=True, makepath=True)
    except NodeExistsError:
        sys.exit(f"{name} is a member already")
    client.ChildrenWatch("/group", lambda names: print("members:", *sorted(names), flush=True))
    run_until(client, KazooState.LOST)
