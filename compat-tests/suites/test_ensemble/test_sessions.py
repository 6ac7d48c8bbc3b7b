"""Sessions, and the nodes that the leader removes, across servers and kinds."""

import time

import pytest

from harness import workloads
from harness.client import Client
from harness.replicas import assert_agree, session
from harness.replies import Error, Event, EventType
from harness.requests import Flags, Op, Request, create, multi, read, set_data, set_watches
from harness.waiting import wait_until

LOCAL = {"localSessionsEnabled": "true"}


@pytest.fixture(params=["subject", "zookeeper"])
def mixed(request, new_cluster, kind):
    """Starts a follower under test, a leader of each kind in turn, and a follower of the other."""
    other = "zookeeper" if request.param == "subject" else "subject"

    def start(settings=None):
        ensemble = new_cluster(map(kind, ["subject", request.param, other]), settings)
        return ensemble.start_under(ensemble.servers[1]).servers

    return start


def is_refused(client, request, error):
    """A server may hang up instead of giving the error."""
    try:
        return client.call(request).error == error
    except ConnectionError:
        return True


def test_a_session_moves_with_its_nodes_and_watches(mixed):
    servers = mixed()
    old = Client(servers[0])
    seen = old.call(create("/mine", flags=Flags.EPHEMERAL)).zxid
    for server in *servers[1:], servers[0], servers[2]:
        with session(server) as other:
            other.must(set_data("/mine", b"changed"))
        new = Client(server, resume=old.session, last_zxid=seen)
        assert new.session == old.session
        new.send(set_watches(seen, ["/mine"], [], []))
        events = [each for each in (new.receive(), new.receive()) if isinstance(each, Event)]
        assert [(each.type, each.path) for each in events] == [(EventType.DATA_CHANGED, "/mine")]
        with old:
            assert is_refused(old, create("/left-behind"), Error.SESSION_MOVED)
        old, seen = new, new.call(set_data("/mine", b"moved")).zxid
    with old:
        assert old.must(read(Op.GET_DATA, "/mine"))[1].ephemeralOwner == old.session.session_id
        old.must(Request(Op.CLOSE_SESSION))
    assert assert_agree(servers).keys().isdisjoint(["/mine", "/left-behind"])


def test_the_leader_expires_only_silent_sessions(mixed):
    servers = mixed()
    talking = [Client(server, timeout=4000) for server in servers]
    # Younger and with a longer timeout, so the talking ones outlive theirs before these go.
    silent = [Client(server, timeout=6000) for server in servers]
    began = time.monotonic()
    for n, pair in enumerate(zip(talking, silent, strict=True)):
        for name, client in zip(["talking", "silent"], pair, strict=True):
            client.must(create(f"/{name}-{n}", flags=Flags.EPHEMERAL))

    def remaining():
        """Asks through every talking client, which keeps it alive."""
        return sum(client.exists(f"/silent-{n}") for n, client in enumerate(talking))

    wait_until(lambda: remaining() == 0, "the silent sessions to expire")
    assert time.monotonic() - began > 5
    for n, client in enumerate(talking):
        with client:
            client.must(set_data(f"/talking-{n}", b"still here"))
    for server, client in zip(reversed(servers), silent, strict=True):
        with client, Client(server, resume=client.session) as late:
            assert late.session.timeout == 0


def test_a_new_leader_expires_sessions_and_reaps_nodes(new_cluster, subject):
    ensemble = new_cluster([subject] * 3).start()
    old = ensemble.leader()
    with Client(old, timeout=3000) as client:
        client.must(create("/container", flags=Flags.CONTAINER, opcode=Op.CREATE_CONTAINER))
        client.must(create("/container/mine", flags=Flags.EPHEMERAL))
        client.must(create("/ttl", flags=Flags.TTL, opcode=Op.CREATE_TTL, ttl=3000))
        client.must(create("/lasting", flags=Flags.TTL, opcode=Op.CREATE_TTL))
        old.kill()
    ensemble.leader()
    with session(ensemble.start().in_mode("follower")[0]) as client:
        client.wait_until_gone("/container")
        client.wait_until_gone("/ttl")
    assert "/lasting" in assert_agree(ensemble.servers)


def test_local_sessions_upgrade(mixed):
    servers = mixed(LOCAL | {"localSessionsUpgradingEnabled": "true"})
    leader = servers[1]
    for n, server in enumerate(servers):
        before = leader.last_zxid()
        with Client(server, timeout=workloads.SESSION_TIMEOUT) as client:
            # The write takes the very next zxid, so the session took none.
            assert client.must(create(f"/plain-{n}", opcode=Op.CREATE2))[1].czxid == before + 1
            ephemeral = create(f"/mine-{n}", flags=Flags.EPHEMERAL)
            client.must(multi(ephemeral) if n == 0 else ephemeral)
        with Client(servers[n - 1], resume=client.session) as moved:
            moved.sync()
            _, stat = moved.must(read(Op.GET_DATA, f"/mine-{n}"))
            assert (stat.czxid, stat.ephemeralOwner) == (before + 3, client.session.session_id)
            closed = moved.call(Request(Op.CLOSE_SESSION)).zxid
        wait_until(lambda closed=closed: leader.last_zxid() == closed, "the leader to apply it")
    assert not [path for path in assert_agree(servers) if path.startswith("/mine")]


def test_local_sessions_without_upgrade(mixed):
    servers = mixed(LOCAL)
    for server in servers:
        with session(server) as client:
            refusal = client.call(create("/mine", flags=Flags.EPHEMERAL))
            assert refusal.error == Error.EPHEMERAL_ON_LOCAL_SESSION
            client.must(create("/plain-", flags=Flags.SEQUENTIAL))
    assert "/mine" not in assert_agree(servers)
