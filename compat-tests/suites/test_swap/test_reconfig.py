"""A mixed ensemble changes its members, and both kinds keep the same files."""

from contextlib import suppress
from dataclasses import replace

from harness.client import Client
from harness.ensemble import Member
from harness.identities import SUPER, login
from harness.replicas import CONFIG, assert_agree, write_through
from harness.requests import Op, read, reconfig
from harness.waiting import wait_until


def change(server, **changes):
    """Returns the new configuration."""
    with Client(server) as client:
        client.must(login(SUPER))
        return client.must(reconfig(**changes))[0].decode()


def served_config(server):
    """None while the server is between roles."""
    with suppress(ConnectionError), Client(server) as client:
        return client.must(read(Op.GET_DATA, CONFIG))[0].decode()


def static_lines(server):
    return sorted(server.config_file.read_text().replace(str(server.directory), "").splitlines())


def assert_members(members, config):
    """The same is expected of both kinds, so ZooKeeper vouches for the expectation."""
    lines = [str(peer) for peer in members.values()]
    version = config.rpartition("version=")[2]
    assert config == "\n".join([*lines, f"version={version}"])
    for server, peer in members.items():
        wait_until(lambda server=server: served_config(server) == config, f"{server} to change")
        server.wait_for_mode(*(["observer"] if peer.observer else ["leader", "follower"]))
        pending = server.directory / "zoo.cfg.dynamic.next"
        wait_until(lambda pending=pending: not pending.exists(), f"{pending} to go")
        pointer = f"dynamicConfigFile=/zoo.cfg.dynamic.{version}"
        wait_until(lambda s=server, p=pointer: p in static_lines(s), f"{pointer} on {server}")
        assert (server.directory / f"zoo.cfg.dynamic.{version}").read_text() == "\n".join(lines)
    first, *others = map(static_lines, members)
    assert all(lines == first for lines in others)
    write_through(*members)
    assert_agree(list(members))


def test_reconfig(new_cluster, kinds):
    leading, other = kinds
    ensemble = new_cluster([other, leading, leading], {"reconfigEnabled": "true"})
    first, leader, third = ensemble.servers
    ensemble.start_under(leader)
    write_through(first)

    joiner = ensemble.add(Member(other)).start()
    members = dict(ensemble.peers)
    assert_members(members, change(first, joining=str(members[joiner])))

    for observer in True, False:
        members[first] = replace(members[first], observer=observer)
        assert_members(members, change(joiner, joining=str(members[first])))

    assert_members_after_leaving(members, first, through=leader)
    assert ensemble.leader() is leader
    config = assert_members_after_leaving(members, leader, through=joiner)

    for server in members:
        server.stop()
    third.launch(other)
    joiner.launch(leading)
    assert_members(members, config)


def assert_members_after_leaving(members, server, through):
    before = served_config(through)
    # A change of leader may close the connection before the reply.
    with suppress(ConnectionError):
        change(through, leaving=str(members.pop(server).myid))
    config = wait_until(
        lambda: (now := served_config(through)) != before and now, "the new configuration"
    )
    assert_members(members, config)
    assert server.running
    server.stop()
    return config
