"""Faults of membership and read-only mode that ZooKeeper has had."""

import socket
from contextlib import ExitStack
from dataclasses import replace

from harness.client import Client
from harness.ensemble import Member
from harness.identities import SUPER, login
from harness.ports import HOST
from harness.replicas import assert_agree, session, write_through
from harness.requests import Op, Request, reconfig
from harness.waiting import wait_until


def test_sessions_in_read_only_mode_leave_no_trace(new_cluster, subject):
    ensemble = new_cluster([subject] * 3, properties={"readonlymode.enabled": "true"}).start()
    lone, *others = ensemble.servers
    write_through(lone)
    for server in others:
        server.kill()
    lone.wait_for_mode("read-only")

    def history():
        return lone.last_zxid(), {it: it.read_bytes() for it in lone.data_dir.glob("*/log.*")}

    before = history()
    for _ in range(5):
        with Client(lone, read_only=True) as client:
            client.must(Request(Op.CLOSE_SESSION))
    assert history() == before
    write_through(*ensemble.start().servers)
    assert_agree(ensemble.servers)


def test_a_reconfig_keeps_a_leader_whose_line_has_a_name(new_cluster, subject):
    members = [Member(subject, hosts=("localhost",))] * 3
    ensemble = new_cluster(members, {"reconfigEnabled": "true"}).start()
    leader = ensemble.leader()
    changed = replace(ensemble.peers[ensemble.in_mode("follower")[0]], observer=True)
    epoch = leader.last_zxid() >> 32
    with session(leader) as client:
        client.run([login(SUPER), reconfig(joining=str(changed))])
    wait_until(lambda: ensemble.in_mode("observer"), "the new role")
    write_through(*ensemble.servers)
    assert (ensemble.leader(), leader.last_zxid() >> 32) == (leader, max(epoch, 1))


def test_a_member_that_answers_no_dial_holds_up_no_election(new_cluster, subject):
    # Far beyond a test's patience, so that waiting for the dial fails the test.
    ensemble = new_cluster([subject] * 3, properties={"zookeeper.cnxTimeout": 600_000})
    hole, *rest = ensemble.servers
    address = HOST, ensemble.peers[hole].election_port
    with socket.create_server(address, backlog=0), ExitStack() as waiting:
        # With its queue full, the kernel drops every further SYN.
        for _ in range(4):
            dial = waiting.enter_context(socket.socket())
            dial.setblocking(False)
            dial.connect_ex(address)
        write_through(*ensemble.start(*rest).servers[1:])
