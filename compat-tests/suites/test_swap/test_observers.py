"""Observers of both kinds learn from a leader, or an observer master, of either kind."""

from contextlib import ExitStack

import pytest

from harness import workloads
from harness.ensemble import Member
from harness.replicas import assert_agree, learners, session, write_through
from harness.replies import Error
from harness.requests import Op, on_path, set_data


def assert_syncs_keep_their_place(servers):
    """A Java learner hangs unless syncs and writes are answered in the order it sent them."""
    with ExitStack() as stack:
        clients = [stack.enter_context(session(server)) for server in 3 * servers]
        for turn in range(300):
            for n, client in enumerate(clients):
                is_sync = (turn + n // len(servers)) % 2
                client.send(on_path(Op.SYNC, "/") if is_sync else set_data("/", b""))
            assert all(client.next_reply().error == Error.OK for client in clients)


@pytest.mark.parametrize("source", ["leader", "master"])
def test_observers(new_cluster, kinds, source):
    observing = [Member(kind, observer=True) for kind in kinds]
    ensemble = new_cluster([kinds[1], kinds[0], *observing])
    follower, leader, *observers = ensemble.servers
    if source == "master":
        port = follower.ports.reserve()
        for server in follower, *observers:
            server.configure({"observerMasterPort": port})
    ensemble.start_under(leader)
    assert ensemble.in_mode("observer") == observers

    for n, observer in enumerate(observers):
        workloads.every_transaction(observer, f"/all-{n}")
    assert_syncs_keep_their_place(ensemble.servers)
    assert_agree(ensemble.servers)

    for observer, successor in zip(observers, reversed(kinds), strict=True):
        observer.stop()
        write_through(leader)
        observer.start(successor)
    write_through(*observers)
    assert_agree(ensemble.servers)
    expected = ({1}, {3, 4}) if source == "master" else ({1, 3, 4}, set())
    assert (learners(leader), learners(follower)) == expected
