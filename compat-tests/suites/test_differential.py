"""Random programs get the same answers from a standalone Rookery as from ZooKeeper."""

import pytest

from harness.differential import program
from harness.differential.comparison import Divergence
from harness.server import ZooKeeper

STEPS = 20_000
ROUNDS = [0, *(pytest.param(n, marks=pytest.mark.full) for n in range(1, 10))]


@pytest.mark.parametrize("round_", ROUNDS)
def test_answers_agree(new_server, subject, seed, round_):
    ours, theirs = (
        new_server(kind, program.SETTINGS, program.PROPERTIES).start()
        for kind in (subject, ZooKeeper())
    )
    program.assert_thorough(program.compare([theirs], [ours], seed + round_, STEPS))


@pytest.mark.parametrize("change", [{"zookeeper.skipACL": "yes"}, {"zookeeper.enforceQuota": None}])
def test_a_difference_would_show(new_server, change):
    theirs, changed = (
        new_server(ZooKeeper(), program.SETTINGS, program.PROPERTIES | extra).start()
        for extra in ({}, change)
    )
    with pytest.raises(Divergence, match=r"seed 1, step \d+: the servers differ"):
        program.compare([theirs], [changed], 1, STEPS)
