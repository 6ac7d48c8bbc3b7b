"""One cluster serves all these tests, and each leaves it whole."""

import json

import pytest

from harness.applications import coordination
from harness.applications.coordination import leader_killed, three_servers
from harness.applications.patroni import SCOPE, Patroni

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, subject):
    directory = tmp_path_factory.mktemp("patroni")
    with (
        three_servers(directory, subject) as ensemble,
        Patroni(directory, ensemble.start()) as cluster,
    ):
        yield cluster.start()


@pytest.fixture
def patroni(cluster):
    cluster.query(cluster.primary(), "truncate numbers")
    return cluster


def assert_both_hold(patroni, rows):
    assert patroni.rows(patroni.primary()) == rows
    patroni.wait_until(lambda: patroni.rows(patroni.standby()) == rows, "the standby to replay")


def test_primary_outlasts_the_ensembles_leader(patroni):
    before = patroni.lock(), patroni.timeline()

    def reports():
        """How often the primary has written its position."""
        return coordination.node(patroni.ensemble, f"{SCOPE}/status").stat.version

    with patroni.inserting() as rows:
        for _ in range(2):
            with leader_killed(patroni.ensemble):
                goal = reports() + 3
                patroni.wait_until(lambda goal=goal: reports() >= goal, "the primary to report")

    assert (patroni.lock(), patroni.timeline()) == before
    assert_both_hold(patroni, rows.done)


def test_switchover(patroni):
    old, new, timeline = patroni.primary(), patroni.standby(), patroni.timeline()
    with patroni.inserting() as rows:
        old.request("/switchover", json.dumps({"leader": str(old), "candidate": str(new)}), "POST")
        with leader_killed(patroni.ensemble):
            patroni.wait_until(lambda: patroni.standby() is old, "the old primary to follow")

    assert (patroni.primary(), patroni.timeline()) == (new, timeline + 1)
    assert_both_hold(patroni, rows.done)


def test_standby_replaces_a_crashed_primary(patroni):
    old, new, timeline = patroni.primary(), patroni.standby(), patroni.timeline()
    with patroni.inserting() as rows:
        patroni.crash(old)
        with leader_killed(patroni.ensemble):
            assert patroni.primary() is new
            rows.wait_for_more()
        patroni.launch(old)
        patroni.wait_until(lambda: patroni.standby() is old, "the old primary to follow")

    assert (patroni.lock()[0], patroni.timeline()) == (str(new), timeline + 1)
    assert_both_hold(patroni, rows.done)
