"""Claims a name for good, or prints an id that nobody else gets."""

import argparse
import sys

from kazoo.exceptions import NodeExistsError

from session import connect

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", nargs="?")
name = parser.parse_args().name

with connect() as client:
    if name is None:
        # The parent keeps the count, so the node itself need not stay.
        path = client.create("/ids/id-", sequence=True, ephemeral=True, makepath=True)
        print(int(path.removeprefix("/ids/id-")))
    else:
        try:
            client.create(f"/names/{name}", makepath=True)
        except NodeExistsError:
            sys.exit(f"{name} is taken")
        print(f"{name} is yours")
