"""A live ZooKeeper ensemble becomes Rookery one server at a time, and goes back."""

import pytest

from harness.rolling import swap_there_and_back


@pytest.mark.parametrize(
    ("leader_last", "reconfig"),
    [(True, "false"), pytest.param(False, "true", marks=pytest.mark.full)],
    ids=["leader-last", "leader-first-with-dynamic-files"],
)
def test_there_and_back(new_cluster, subject, java, tmp_path, leader_last, reconfig):
    ensemble = new_cluster([java] * 3, {"snapCount": 500, "reconfigEnabled": reconfig}).start()
    swap_there_and_back(ensemble, subject, tmp_path, leader_last)
