"""The election behind HDFS and YARN failover, under a digest ACL."""

import pytest

from harness.applications import coordination
from harness.applications.coordination import leader_killed, restart_in_turn
from harness.applications.hadoop import CREDENTIAL, LOCK, Electors
from harness.identities import digest_acl

pytestmark = pytest.mark.full


@pytest.fixture
def electors(new_cluster, subject, tmp_path):
    with Electors(tmp_path, new_cluster([subject] * 3).start()) as electors:
        yield electors.start()


def decisions(events):
    """Leaves out what a mere reconnection causes."""
    return [event for event in events if event not in ("neutral", "standby")]


def test_active_stays_active_and_hands_over_without_fencing(electors):
    first, second = electors.first, electors.second
    lock = coordination.node(electors.ensemble, LOCK)
    assert (lock.data, lock.acl) == (b"first", [digest_acl(CREDENTIAL)])

    restart_in_turn(electors.ensemble)
    with leader_killed(electors.ensemble):
        assert coordination.node(electors.ensemble, LOCK) == lock
        for elector, role in ((first, "active"), (second, "standby")):
            electors.wait_until(lambda e=elector: e.daemon.answers("/active"), "a connection")
            assert "neutral" in electors.wait_for(elector, role)
        assert decisions(second.call("events")) == []

        first.call("quit")
        assert decisions(electors.wait_for(second, "active")) == ["active"]
        first.call("join")
        electors.wait_for(first, "standby")


def test_dead_active_is_fenced(electors):
    electors.first.daemon.kill()
    with leader_killed(electors.ensemble):
        events = electors.wait_for(electors.second, "active")
    assert decisions(events) == ["fence first", "active"]
    assert coordination.node(electors.ensemble, LOCK).data == b"second"


def test_stalled_active_is_fenced_and_stands_by(electors):
    electors.first.daemon.pause()
    with leader_killed(electors.ensemble):
        events = electors.wait_for(electors.second, "active")
        electors.first.daemon.resume()
        assert decisions(electors.wait_for(electors.first, "standby")) == ["active"]
    assert decisions(events) == ["fence first", "active"]
