"""Histories from real processes under kills, pauses and partitions, checked by Porcupine."""

import json
import random
import re
from collections import Counter
from contextlib import contextmanager

import pytest

from harness.history import Operation, faults
from harness.registers import Registers
from harness.replicas import assert_agree, session
from harness.requests import create
from harness.server import Rookery
from harness.waiting import wait_until

full = pytest.mark.full
WRITES_PER_PHASE = 15


@contextmanager
def killed(*servers):
    for server in servers:
        server.kill()
    yield
    for server in servers:
        server.launch()


def kill(network, victim, others):
    with killed(victim):
        yield others


def kill_all(network, victim, others):
    with killed(victim, *others):
        yield []


def pause(network, victim, others):
    victim.pause()
    yield others
    victim.resume()


def isolate(network, victim, others):
    network.isolate(victim)
    yield others


def isolate_minority(network, victim, others):
    size = len(others) // 2 - 1
    network.isolate(victim, *others[:size])
    yield others[size:]


def deafen(network, victim, others):
    """The others may go on electing one whom they still hear, so no progress is due."""
    for server in others:
        network.cut(server, victim)
    wait_until(lambda: victim.mode() is None, f"{victim} to stop serving")
    yield []


def mute(network, victim, others):
    for server in others:
        network.cut(victim, server)
    yield others


# Each begins a fault, yields the servers that must still take writes, and then ends it.
FAULTS = [kill, pause, isolate, deafen, mute, kill_all, isolate_minority]


@pytest.mark.parametrize(
    ("members", "laps"),
    [
        ("subject subject subject", 1),
        ("subject zookeeper subject", 1),
        pytest.param("subject subject subject subject subject", 4, marks=full),
        pytest.param("zookeeper subject zookeeper", 2, marks=full),
        pytest.param("subject zookeeper-3.8 subject", 2, marks=full),
    ],
)
def test_histories_are_linearizable(new_cluster, new_network, kind, seed, tmp_path, members, laps):
    settings = {"syncLimit": 6, "initLimit": 20, "snapCount": 500}
    ensemble = new_cluster(map(kind, members.split()), settings)
    network, servers, rng = new_network(ensemble), ensemble.servers, random.Random(seed)
    # Odd laps strike any server, and the others the leader.
    plan = [(fault, lap % 2) for lap in range(laps) for fault in rng.sample(FAULTS, len(FAULTS))]
    # New keys for each fault, since the search doubles with each unknown outcome on a key.
    keys = [[f"/{n}-{fault.__name__}-{k}" for k in range(3)] for n, (fault, _) in enumerate(plan)]
    every_key = [key for group in keys for key in group]
    with session(ensemble.start().leader()) as client:
        client.run(create(key, b"0") for key in every_key)

    with Registers(servers, keys[0], seed) as registers:
        for (fault, at_random), group in zip(plan, keys, strict=True):
            registers.keys = group
            registers.wait_for_writes(servers, WRITES_PER_PHASE)
            victim = rng.choice(servers) if at_random else ensemble.leader()
            others = [each for each in rng.sample(servers, len(servers)) if each is not victim]
            print(f"{group[0]}: {fault.__name__} {victim.directory.name}")
            for survivors in fault(network, victim, others):
                registers.wait_for_writes(survivors, WRITES_PER_PHASE)
            network.heal()
            registers.wait_for_writes(servers, WRITES_PER_PHASE)
    # A write shows the version, so these reveal any loss under a leader of either kind.
    leader = ensemble.leader()
    with session(leader) as client:
        for key in every_key:
            registers.write(leader, client, key)

    # A deposed Java leader answers sync by itself, so reads count only under Rookery.
    logs = "".join(server.log() for server in servers)
    sound_epochs = set(map(int, re.findall(r"Leading epoch (\d+)", logs)))
    records = [r for r in registers.records if r.operation.is_write or r.epoch in sound_epochs]
    history = [record.operation for record in records]
    (tmp_path / "history.json").write_text(json.dumps([op._asdict() for op in history]))
    assert faults(history) == {}
    assert_agree(servers, same_view=False)

    tally = Counter(op.outcome if op.is_write else "read" for op in history)
    epochs = {record.epoch for record in records} - {None}
    print(f"{dict(tally)} in {len(epochs)} epochs, {len(epochs & sound_epochs)} led by Rookery")
    assert len(epochs) > sum(not at_random for _, at_random in plan)
    assert tally["ok"] >= 90 * len(plan) and tally["refused"] and tally["unknown"]
    kinds = {server.kind for server in servers}
    if Rookery() in kinds:
        assert tally["read"] >= 100
    if kinds != {Rookery()}:
        assert epochs - sound_epochs, "ZooKeeper never led"
    # The same history with one acknowledged write left out must fail.
    lost = next(op for op in history if op.is_write and op.outcome == "ok")
    certain = [op for op in history if op.key == lost.key and op.outcome != "unknown"]
    assert faults(op for op in certain if op is not lost) == {lost.key: "Illegal"}


def test_the_checker_tells_good_from_bad():
    def write(value, start, **reply):
        return Operation("", True, value, start, start + 5, **reply)

    def read(value, version, start):
        return Operation("", False, value, start, start + 5, version)

    first, unknown = write(7, 0, version=1), write(7, 0, outcome="unknown")
    good = {
        "overlapping read": [first, read(0, 0, 3), read(7, 1, 4)],
        "unknown, never applied": [unknown, write(8, 10, version=1)],
        "unknown, applied late": [unknown, read(0, 0, 10), read(7, 1, 20)],
        "due refusal": [first, write(8, 10, expected=0, outcome="refused"), read(7, 1, 20)],
    }
    bad = {
        "stale read": [first, read(0, 0, 10)],
        "lost write": [first, write(8, 10, version=1)],
        "wrong value": [first, read(8, 1, 10)],
        "unknown, applied and undone": [unknown, read(7, 1, 10), read(0, 0, 20)],
        "unknown, applied twice": [unknown, read(7, 2, 10)],
        "undue refusal": [first, write(8, 10, expected=1, outcome="refused")],
        "undue success": [first, write(8, 10, expected=0, version=2)],
    }
    history = [op._replace(key=name) for name, ops in (good | bad).items() for op in ops]
    assert faults(history) == dict.fromkeys(bad, "Illegal")
