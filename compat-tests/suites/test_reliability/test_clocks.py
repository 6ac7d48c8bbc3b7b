"""Steps of the wall clock, and long pauses."""

import time

import pytest

from harness.client import Client
from harness.machine import Machine
from harness.requests import Flags, Op, Request, create, set_data
from harness.waiting import wait_until

TIMEOUT_MS = 2000
YEAR = 365 * 86_400


def outlive_a_silent_session(client, server):
    """Shows that expiry works meanwhile, and gives it the chance to take the wrong session."""
    with Client(server, timeout=TIMEOUT_MS) as silent:
        began = time.monotonic()
        silent.must(create("/silent", flags=Flags.EPHEMERAL))
    client.sync()
    client.wait_until_gone("/silent")
    assert time.monotonic() - began >= TIMEOUT_MS / 1000


@pytest.mark.parametrize("size", [1, 3])
def test_steps_of_the_wall_clock_expire_nobody_and_reorder_nothing(new_cluster, subject, size):
    ensemble = new_cluster([subject] * size)
    machines = [Machine(server) for server in ensemble.servers]
    server = ensemble.start().servers[0]
    with Client(server, timeout=TIMEOUT_MS) as client:
        client.must(create("/mine", flags=Flags.EPHEMERAL))
        stats = []
        for step in (YEAR, -YEAR):
            for machine in machines:
                machine.set_clock(step)
            stats += client.must(set_data("/mine", b""))
            outlive_a_silent_session(client, server)
        assert client.exists("/mine")
    ahead, behind = stats
    assert ahead.mtime - behind.mtime > YEAR * 1000
    assert ahead.mzxid < behind.mzxid and ahead.mzxid >> 32 == behind.mzxid >> 32


@pytest.mark.parametrize("size", [1, 3])
def test_a_long_pause_of_the_servers_expires_nobody(new_cluster, subject, size):
    ensemble = new_cluster([subject] * size).start()
    server = ensemble.servers[0]
    with Client(server, timeout=TIMEOUT_MS) as owner:
        owner.must(create("/mine", flags=Flags.EPHEMERAL))
        owner.must(Request(Op.PING))
        for each in ensemble.servers:
            each.pause()
    # The length of the pause is the fault.
    time.sleep(2 * TIMEOUT_MS / 1000)
    for each in ensemble.servers:
        each.resume()
    wait_until(server.mode, "service")
    with Client(server, owner.session, timeout=TIMEOUT_MS) as resumed:
        assert resumed.session.session_id == owner.session.session_id
        outlive_a_silent_session(resumed, server)
        assert resumed.exists("/mine")
