"""What recipes rely on holds when kazoo clients race. The recipes are in the examples suite."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from kazoo.client import KazooClient
from kazoo.exceptions import NodeExistsError

from harness.waiting import PATIENCE_SECONDS

RIVALS = 5


@pytest.fixture
def connect(shared_server):
    with ExitStack() as cleanup:

        def new_client():
            client = KazooClient(shared_server.address, timeout=30)
            cleanup.callback(client.close)
            cleanup.callback(client.stop)
            client.start(PATIENCE_SECONDS)
            return client

        yield new_client


@pytest.fixture
def rivals(connect):
    return [connect() for _ in range(RIVALS)]


def take(items):
    return items.get(timeout=PATIENCE_SECONDS)


def race(clients, job):
    """Runs the job for every client at once, and returns the results."""
    start = threading.Barrier(len(clients))

    def run(client):
        start.wait(PATIENCE_SECONDS)
        return job(client)

    pool = ThreadPoolExecutor(len(clients))
    try:
        return list(pool.map(run, clients, timeout=PATIENCE_SECONDS))
    finally:
        # A stuck job ends only when its client stops, after the test.
        pool.shutdown(wait=False)


def test_a_lock_wakes_only_the_next_waiter(rivals):
    nodes = [c.create("/queue/n", ephemeral=True, sequence=True, makepath=True) for c in rivals]
    woken = queue.Queue()
    for place in range(1, RIVALS):
        assert rivals[place].exists(nodes[place - 1], lambda e, p=place: woken.put((p, e.type)))
    for place in range(1, RIVALS):
        rivals[place - 1].stop()
        assert take(woken) == (place, "DELETED")
        assert f"/queue/{min(rivals[place].get_children('/queue'))}" == nodes[place]
        assert woken.empty()


def test_one_winner_among_racing_creates(rivals):
    for round_ in range(30):

        def claim(client, path=f"/prize-{round_}"):
            try:
                return client.create(path, ephemeral=True)
            except NodeExistsError:
                return None

        results = zip(rivals, race(rivals, claim), strict=True)
        ((winner, path),) = [(client, path) for client, path in results if path]
        assert rivals[0].exists(path).ephemeralOwner == winner.client_id[0]
