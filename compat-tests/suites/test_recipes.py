"""The everyday jobs work with kazoo."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from kazoo.client import KazooClient
from kazoo.exceptions import BadVersionError, NodeExistsError

from harness.client import Client
from harness.requests import Flags, create
from harness.waiting import PATIENCE_SECONDS, wait_until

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


def test_watched_configuration(connect):
    writer, seen = connect(), queue.Queue()
    connect().DataWatch("/config", lambda data, stat: seen.put((data, stat and stat.version)))
    assert take(seen) == (None, None)
    writer.create("/config", b"v0")
    assert take(seen) == (b"v0", 0)
    for version in range(1, 4):
        writer.set("/config", b"v%d" % version, version - 1)
        assert take(seen) == (b"v%d" % version, version)
    with pytest.raises(BadVersionError):
        writer.set("/config", b"stale", 0)
    writer.delete("/config")
    assert take(seen) == (None, None)


def test_naming_with_sequential_nodes(rivals):
    rivals[0].create("/names")
    batches = race(rivals, lambda c: [c.create("/names/n", sequence=True) for _ in range(20)])
    assert all(batch == sorted(batch) for batch in batches)
    names = sorted(name for batch in batches for name in batch)
    assert names == [f"/names/n{number:010}" for number in range(20 * RIVALS)]


def test_service_registry(connect, shared_server):
    watcher, polite, seen = connect(), connect(), queue.Queue()
    watcher.create("/services")
    watcher.ChildrenWatch("/services", lambda names: seen.put(sorted(names)))
    assert take(seen) == []
    polite.create("/services/polite", b"127.0.0.1:80", ephemeral=True)
    assert take(seen) == ["polite"]
    assert watcher.get("/services/polite")[1].ephemeralOwner == polite.client_id[0]
    with Client(shared_server, timeout=4000) as crashing:
        crashing.must(create("/services/crashing", flags=Flags.EPHEMERAL))
        assert take(seen) == ["crashing", "polite"]
    assert take(seen) == ["polite"]
    polite.stop()
    assert take(seen) == []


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


def test_a_lock_excludes(rivals):
    rivals[0].create("/counter", b"0")

    def count(client):
        for _ in range(10):
            with client.Lock("/lock"):
                client.set("/counter", b"%d" % (int(client.get("/counter")[0]) + 1))

    race(rivals, count)
    assert int(rivals[0].get("/counter")[0]) == 10 * RIVALS


def test_leader_election(connect, rivals):
    leaders = queue.Queue()
    ballot = connect().Election("/election")

    def stand(client, name):
        # Unlike Election.run, this keeps the office until the session ends.
        if client.Election("/election", name).lock.acquire():
            leaders.put(name)

    names = [f"candidate-{n}" for n in range(RIVALS)]
    for place, (client, name) in enumerate(zip(rivals, names, strict=True), start=1):
        threading.Thread(target=stand, args=(client, name), daemon=True).start()
        wait_until(lambda place=place: ballot.contenders() == names[:place], f"{name} to stand")
    for place, client in enumerate(rivals):
        assert take(leaders) == names[place]
        assert ballot.contenders() == names[place:]
        assert leaders.empty()
        client.stop()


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
