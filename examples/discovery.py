"""Offers a service at an address, or deals lines of input out among the addresses on offer."""

import argparse
import sys

from kazoo.client import KazooClient, KazooState

from session import connect, run_until

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("service")
parser.add_argument("address", nargs="?", help="such as 10.0.0.1:80")
arguments = parser.parse_args()
path = f"/services/{arguments.service}"


def offer(client: KazooClient) -> None:
    # The number lets a server register again before its last session has expired.
    client.create(f"{path}/{arguments.address}#", ephemeral=True, sequence=True)
    print(f"offering {arguments.address}", flush=True)
    run_until(client, KazooState.LOST)


def balance(client: KazooClient) -> None:
    addresses: list[str] = []

    def update(names: list[str]) -> None:
        nonlocal addresses
        addresses = sorted({name.rpartition("#")[0] for name in names})

    # The watch keeps the list current, so a request costs no call to the servers.
    client.ChildrenWatch(path, update)
    for turn, request in enumerate(sys.stdin):
        choices = addresses or ["nobody"]
        print(f"{request.strip()} goes to {choices[turn % len(choices)]}", flush=True)


with connect() as client:
    client.ensure_path(path)
    if arguments.address:
        offer(client)
    else:
        balance(client)
