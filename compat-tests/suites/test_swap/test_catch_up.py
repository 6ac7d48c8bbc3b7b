"""Each kind brings the other up to date by DIFF, TRUNC and SNAP."""

import pytest

from harness import workloads
from harness.client import Client
from harness.replicas import assert_agree, load, session, syncs, write_through
from harness.requests import Flags, create
from harness.waiting import wait_until


@pytest.fixture
def ensemble(new_cluster, subject, kinds):
    """A bystander, the learner and the leader."""
    return new_cluster([subject, kinds[1], kinds[0]])


@pytest.fixture
def running(ensemble):
    bystander, _, leader = ensemble.servers
    ensemble.start(bystander, leader).start()
    assert ensemble.leader() is leader
    return ensemble.servers


def assert_caught_up(servers, how):
    """Also after a restart, and after one as the other kind. Returns the tree."""
    _, learner, leader = servers
    assert syncs(learner) == [how]
    for successor in learner.kind, leader.kind:
        write_through(learner)
        assert_agree([leader, learner])
        learner.kill()
        learner.start(successor)
        assert "SNAP" not in syncs(learner), "a SNAP would hide what the files hold"
    return assert_agree(servers)


def test_diff(running):
    _, learner, leader = running
    workloads.every_transaction(learner, "/before")
    learner.stop()
    workloads.every_transaction(leader, "/missed")
    learner.start()
    assert "/missed/multi" in assert_caught_up(running, "DIFF")


def test_trunc(ensemble):
    bystander, learner, leader = ensemble.servers
    ensemble.start_under(learner)
    with Client(learner, timeout=workloads.SESSION_TIMEOUT) as client:
        client.must(create("/committed"))
        for server in bystander, leader:
            wait_until(lambda server=server: server.has_logged(b"/committed"), "the write")
            server.pause()
        client.send(create("/uncommitted", flags=Flags.EPHEMERAL), create("/uncommitted-too"))
        wait_until(lambda: learner.has_logged(b"/uncommitted-too"), "the lone proposals")
        for server in ensemble.servers:
            server.kill()

    ensemble.start(bystander, leader).start()
    assert ensemble.leader() is leader
    nodes = assert_caught_up(ensemble.servers, "TRUNC")
    assert [path for path in nodes if "committed" in path] == ["/committed"]


def test_snap(running):
    _, learner, leader = running
    workloads.every_transaction(learner, "/before")
    learner.kill()
    learner.wipe()
    outgrow_the_diff(leader)
    learner.start()
    assert "/before/multi" in assert_caught_up(running, "SNAP")


def test_snap_under_load(running, seed):
    _, learner, leader = running
    learner.kill()
    learner.wipe()
    writes = workloads.churn("/churn", width=2000, seed=seed)
    with load(leader, writes, head_start=5000):
        learner.start()
    assert_caught_up(running, "SNAP")


def outgrow_the_diff(leader):
    """Java sends even an empty learner a DIFF while its 500 remembered writes reach back."""
    with session(leader) as client:
        client.run(create(f"/filler-{n}") for n in range(600))
