"""A member that meets a history which is not its own loses no file, and serves no stray tree."""

from functools import partial

import pytest

from harness import offline, tree
from harness.client import Client
from harness.replicas import session, syncs, write_through
from harness.requests import Flags, Op, create
from harness.server import Rookery, ZooKeeper
from harness.waiting import wait_until

REFUSAL = "the leader would cut this server's history back"
WAITING = "helps to elect a leader only once every voter is up"
OWN_NODES = {f"/own-{number}" for number in range(10)}


def paths(server):
    server.wait_for_mode()
    with session(server) as client:
        client.sync()
        return set(tree.dump(client))


@pytest.fixture(params=["subject", "zookeeper"])
def supplanted(request, new_cluster, kind):
    """An emptied member and one that never ran have begun anew, while the survivor was down."""
    other = kind(request.param)
    ensemble = new_cluster([Rookery(), other, other])
    survivor, emptied, newcomer = ensemble.servers
    ensemble.start(survivor, emptied)
    with session(survivor) as client:
        for path in sorted(OWN_NODES):
            client.must(create(path))
    survivor.stop()
    emptied.kill()
    emptied.wipe()
    ensemble.start(emptied, newcomer)
    return ensemble, survivor, [emptied, newcomer]


def elect_again(ensemble, members):
    for server in members:
        server.stop()
    ensemble.start(*members)


def asides(server):
    return sorted((server.data_dir / "version-2").glob("rookery.aside.*"))


def restored(survivor, new_server, *options):
    [aside] = asides(survivor)
    server = new_server(Rookery())
    offline.report("restore", aside, server.config_file, *options)
    return paths(server.start())


@pytest.mark.parametrize("epoch", ["same", "later"])
def test_committed_writes_are_never_cut(supplanted, epoch):
    ensemble, survivor, others = supplanted
    write_through(others[0])
    if epoch == "later":
        elect_again(ensemble, others)
    survivor.launch()
    wait_until(lambda: REFUSAL in survivor.latest_log() or survivor.mode(), "it to decide")
    assert survivor.mode() is None

    # What the log advises.
    for server in others:
        server.kill()
        server.wipe()
    others[0].launch()
    wait_until(lambda: WAITING in others[0].latest_log() or others[0].mode(), "it to see a history")
    ensemble.start()
    assert all(paths(server) >= OWN_NODES for server in ensemble.servers)


def test_a_strangers_state_sets_the_files_aside(supplanted, new_server):
    ensemble, survivor, others = supplanted
    elect_again(ensemble, others)
    [theirs] = write_through(others[0])
    assert paths(survivor.start()) & {theirs, *OWN_NODES} == {theirs}
    assert restored(survivor, new_server) >= OWN_NODES


def test_a_tree_that_differs_is_replaced_and_kept(supplanted, new_server, tmp_path):
    _, survivor, others = supplanted
    theirs = set(write_through(*[others[0]] * 10))
    survivor.launch()
    wait_until(lambda: "SNAP" in syncs(survivor), "a SNAP")
    assert syncs(survivor) == ["DIFF", "SNAP"] and survivor.digest_mismatches()
    assert paths(survivor) & (theirs | OWN_NODES) == theirs
    # A session's start, ten creates and its end.
    end, aside = "0x10000000c", survivor.data_dir / "version-2" / "rookery.aside.0"
    refusal = offline.run("restore", aside, tmp_path / "whole")
    assert refusal.returncode == 1 and f"after {end} were made for another" in refusal.stderr
    assert restored(survivor, new_server, "--zxid", end) & (theirs | OWN_NODES) == OWN_NODES


def test_wrong_digests_cost_one_snap_even_across_restarts(new_cluster):
    ensemble = new_cluster([Rookery(), ZooKeeper(), ZooKeeper()])
    follower, *java = ensemble.servers
    ensemble.start(*java).start()
    # ZooKeeper digests the node that the flags describe, and stores the opcode's.
    confused = partial(create, flags=Flags.CONTAINER, opcode=Op.CREATE)
    with session(java[0]) as client:
        client.must(confused("/first"))
    wait_until(lambda: syncs(follower).count("SNAP") == 2, "a second SNAP")
    follower.wait_for_mode()
    follower.stop()
    with Client(follower.start(), timeout=1000) as client:
        client.run([confused("/second"), create("/lease", flags=Flags.EPHEMERAL)])
    wait_until(lambda: "/lease" not in paths(follower), "several ticks")
    assert "digest mismatch" in follower.latest_log() and syncs(follower) == ["DIFF"]
    assert asides(follower) == [follower.data_dir / "version-2" / "rookery.aside.0"]
