"""Random programs get the same answers when clients are on followers and an observer."""

import pytest

from harness.differential import program
from harness.ensemble import Member
from harness.server import ZooKeeper

SIZES = [(0, 10_000), *(pytest.param(n, 50_000, marks=pytest.mark.full) for n in range(1, 5))]


@pytest.mark.parametrize(("round_", "steps"), SIZES)
def test_answers_agree(new_ensemble, subject, seed, round_, steps):
    def learners(kind):
        members = [Member(kind)] * 3 + [Member(kind, observer=True)]
        ensemble = new_ensemble(members, program.SETTINGS, program.PROPERTIES).start()
        servers = ensemble.in_mode("follower") + ensemble.in_mode("observer")
        assert len(servers) == 3
        return servers, ensemble.leader()

    (reference, leader), (tested, _) = learners(ZooKeeper()), learners(subject)
    coverage = program.compare(reference, tested, seed + round_, steps, leader)
    program.assert_thorough(coverage)
