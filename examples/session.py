"""What the examples share: a session with the servers in $ZOOKEEPER_HOSTS."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from kazoo.client import KazooClient
from kazoo.handlers.threading import KazooTimeoutError


@contextmanager
def connect() -> Iterator[KazooClient]:
    """Closes the session afterwards, also on Ctrl-C, so that its ephemeral nodes go at once."""
    hosts = os.environ.get("ZOOKEEPER_HOSTS", "127.0.0.1:2181")
    client = KazooClient(hosts)
    try:
        client.start()
    except KazooTimeoutError:
        sys.exit(f"no server answers at {hosts}")
    try:
        yield client
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        client.stop()
        client.close()


def run_until(client: KazooClient, *states: str) -> NoReturn:
    """Exits with an error once the session is in one of these states."""
    reached = threading.Event()
    client.add_listener(lambda state: reached.set() if state in states else None)
    if client.state not in states:
        reached.wait()
    sys.exit("lost touch with the servers")
