"""Real servers whose disks fill up, fail, hang or are damaged."""

import pytest

from harness import offline
from harness.client import Client
from harness.machine import Disk, Machine
from harness.replicas import assert_agree, write_through
from harness.requests import Op, create, read
from harness.waiting import wait_until

FAILURES = [Disk.FULL, Disk.FAILING_WRITE, Disk.FAILING_SYNC]
WAITING = "`rookery repair` shows what can be saved"


def by_name(state):
    return state.name.lower()


@pytest.mark.parametrize("failure", FAILURES, ids=by_name)
def test_a_failing_disk_acknowledges_nothing_and_restarts_whole(new_server, subject, failure):
    server = new_server(subject)
    machine = Machine(server)
    with Client(server.start()) as client:
        client.must(create("/stored"))
        machine.set_disk(failure)
        with pytest.raises(ConnectionError):
            client.call(create("/unstored", bytes(500)))
    assert server.process.wait(60) == 3
    server.launch()
    assert server.process.wait(60) == 3
    machine.set_disk(Disk.WELL)
    with Client(server.start()) as client:
        assert client.exists("/stored")
        client.must(create("/later"))
    assert offline.report("verify", server.config_file)["sound"]


def test_a_hung_disk_holds_up_writes_and_not_reads(new_server, subject):
    server = new_server(subject)
    machine = Machine(server)
    with Client(server.start(), patience=2) as writer, Client(server) as reader:
        writer.run([create("/first")])
        machine.set_disk(Disk.HUNG)
        with pytest.raises(TimeoutError):
            writer.call(create("/late"))
        assert not reader.exists("/late")
        machine.set_disk(Disk.WELL)
        wait_until(lambda: reader.exists("/late"), "the write")


@pytest.mark.parametrize("trouble", [*FAILURES, Disk.HUNG], ids=by_name)
def test_a_leader_with_a_bad_disk_gives_way_and_can_lead_again(new_cluster, subject, trouble):
    ensemble = new_cluster([subject] * 3, {"syncLimit": 8})
    machines = {server: Machine(server) for server in ensemble.servers}
    leader = ensemble.start().leader()
    first, second = ensemble.in_mode("follower")
    written = write_through(*ensemble.servers)
    with Client(leader) as client:
        machines[leader].set_disk(trouble)
        client.send(create("/in-doubt", bytes(500)))
        wait_until(lambda: "leader" in (first.mode(), second.mode()), "another leader")
    written += write_through(first, second)

    machines[leader].set_disk(Disk.WELL)
    if trouble != Disk.HUNG:
        assert leader.process.wait(60) == 3
    ensemble.start()
    # It alone has the last write, so it must lead, and from its own disk.
    first.kill()
    wait_until(lambda: "leader" in (leader.mode(), second.mode()), "a leader")
    written += write_through(leader)
    second.kill()
    leader.kill()
    assert ensemble.start(leader, first).leader() is leader
    assert assert_agree(ensemble.start().servers).keys() >= set(written)


def flip(server, path):
    """Damages the record that created a node. Returns the log's name and its new contents."""
    (log,) = (
        it for it in server.data_dir.glob("version-2/log.*") if path.encode() in it.read_bytes()
    )
    contents = log.read_bytes().replace(path.encode(), path.upper().encode())
    log.write_bytes(contents)
    return log.name, contents


@pytest.mark.parametrize("others", ["subject", "zookeeper"])
def test_a_damaged_member_sets_its_files_aside_and_rejoins(new_cluster, subject, kind, others):
    ensemble = new_cluster([subject, kind(others), kind(others)]).start()
    member = ensemble.servers[0]
    written = write_through(member, member)
    member.stop()
    name, contents = flip(member, written[0])
    assert offline.report("check", member.config_file)["data"]["recovery"]["unproven"]
    assert offline.run("verify", member.config_file).returncode == 1

    written += write_through(member.start())
    assert f"{name} is damaged at offset" in member.latest_log()
    assert (member.data_dir / "version-2/rookery.aside.1" / name).read_bytes() == contents
    member.stop()
    assert assert_agree(ensemble.start().servers).keys() >= set(written)
    assert "lost history" not in member.latest_log()


def test_a_damaged_majority_waits_until_it_is_repaired(new_cluster, subject):
    ensemble = new_cluster([subject] * 3).start()
    written = [path for _ in range(3) for path in write_through(ensemble.leader())]
    assert_agree(ensemble.servers)
    for server in ensemble.servers:
        server.stop()
    for server, path in zip(ensemble.servers, written, strict=True):
        flip(server, path)
        server.launch()
    for server in ensemble.servers:
        wait_until(lambda server=server: WAITING in server.latest_log(), "advice")
        assert server.mode() is None

    for server in ensemble.servers:
        server.stop()
        offline.report("repair", server.config_file, "--apply")
    # The best of the three histories must be among the voters.
    ensemble.start(*ensemble.servers[1:])
    assert assert_agree(ensemble.start().servers).keys() & written == set(written[:2])
    with Client(ensemble.leader()) as client:
        assert client.must(read(Op.GET_DATA, written[1]))[0] == b"data"
