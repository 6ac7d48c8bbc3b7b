"""Stands for master, and holds the office until it stops."""

import argparse

from kazoo.client import KazooState

from session import connect, run_until

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name")
name = parser.parse_args().name

with connect() as client:

    def lead() -> None:
        print(f"{name} is master", flush=True)
        # Without its connection, a master cannot tell whether another has been elected.
        run_until(client, KazooState.SUSPENDED, KazooState.LOST)

    client.Election("/election", name).run(lead)
