"""Sets a value, or prints it now and after each change."""

import argparse

from kazoo.client import KazooState

from session import connect, run_until

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("key")
parser.add_argument("value", nargs="?")
arguments = parser.parse_args()
path = f"/config/{arguments.key}"


def show(data: bytes | None, _stat: object) -> None:
    print(
        f"{arguments.key} = {data.decode()!r}" if data else f"{arguments.key} is unset", flush=True
    )


with connect() as client:
    if arguments.value is None:
        client.DataWatch(path, show)
        run_until(client, KazooState.LOST)
    else:
        client.ensure_path(path)
        client.set(path, arguments.value.encode())
