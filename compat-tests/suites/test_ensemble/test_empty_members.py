"""A member that starts with no data must not cost committed writes, nor hold up a new ensemble."""

import pytest

from harness.replicas import assert_agree, write_through
from harness.waiting import wait_until

WAITING = "put a file named initialize in dataDir"


@pytest.mark.parametrize("members", ["subject subject", "subject zookeeper", "zookeeper subject"])
def test_a_new_ensemble_starts_with_a_bare_quorum(new_cluster, subject, kind, members):
    ensemble = new_cluster([*map(kind, members.split()), subject])
    write_through(*ensemble.start(*ensemble.servers[:2]).servers[:2])
    assert_agree(ensemble.start().servers)


@pytest.fixture(params=["subject", "zookeeper"])
def stranded(request, new_cluster, subject, kind):
    """Only a stopped server has the last write. A lagging and an emptied one are up."""
    ensemble = new_cluster([kind(request.param), subject, subject])
    lagging, keeper, emptied = ensemble.servers
    ensemble.start(keeper, emptied).start()
    [early] = write_through(lagging)
    wait_until(lambda: lagging.has_logged(early.encode()), "the early write")
    lagging.kill()
    [late] = write_through(keeper)
    keeper.kill()
    emptied.kill()
    emptied.wipe()
    lagging.launch()
    # Twice, since what the first run leaves on disk must not pass for a history.
    for _ in range(2):
        emptied.kill()
        emptied.launch()
        wait_until(lambda: WAITING in emptied.latest_log() or emptied.mode(), "it to decide")
        assert (lagging.mode(), emptied.mode()) == (None, None)
    return ensemble, early, late


def test_an_emptied_member_waits_for_the_full_history(stranded):
    ensemble, early, late = stranded
    assert assert_agree(ensemble.start().servers).keys() >= {early, late}


def test_the_initialize_file_overrides_that(stranded):
    ensemble, early, late = stranded
    lagging, _, emptied = ensemble.servers
    emptied.stop()
    marker = emptied.data_dir / "initialize"
    marker.touch()
    emptied.start()
    assert assert_agree([lagging, emptied]).keys() & {early, late} == {early}
    assert not marker.exists()
