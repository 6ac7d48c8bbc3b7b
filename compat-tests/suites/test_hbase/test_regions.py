"""One cluster serves all these tests, and each leaves it whole. Server ids start from 0."""

import pytest

from harness.applications.coordination import leader_killed, three_servers
from harness.applications.hbase import HBase
from harness.applications.work import Work
from harness.replicas import write_through

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def hbase(tmp_path_factory, subject):
    directory = tmp_path_factory.mktemp("hbase")
    with (
        three_servers(directory, subject, first_id=0) as ensemble,
        HBase(directory, ensemble.start()) as hbase,
    ):
        yield hbase.start()


def test_tables_are_created_filled_scanned_and_dropped(hbase):
    sessions = hbase.sessions()
    hbase.client.call("createTable", "steady")
    creating = Work(hbase, lambda number: hbase.client.call("createTable", f"new{number}"), pause=1)
    with hbase.putting("steady") as rows, creating, leader_killed(hbase.ensemble):
        creating.wait_for_more(1)
        hbase.client.call("dropTable", "new0")

    assert hbase.scan("steady") == rows.done
    created = {table for table in hbase.client.call("tables") if table.startswith("new")}
    assert created == {f"new{number}" for number in creating.done[1:]}
    assert hbase.sessions() == sessions


def test_server_zero_leads(hbase):
    ensemble, sessions = hbase.ensemble, hbase.sessions()
    zero, one, two = ensemble.servers
    hbase.client.call("createTable", "zero")
    with hbase.putting("zero") as rows:
        # The lowest id wins an election only by being ahead of its rival.
        one.kill()
        write_through(ensemble.leader())
        two.kill()
        one.start()
        assert ensemble.leader() is zero
        two.start()
        hbase.client.call("createTable", "underZero")
        with leader_killed(ensemble):
            hbase.client.call("createTable", "afterZero")

    assert hbase.scan("zero") == rows.done
    assert hbase.sessions() == sessions


def test_backup_master_takes_over(hbase):
    hbase.client.call("createTable", "masters")
    with hbase.putting("masters") as rows, leader_killed(hbase.ensemble):
        dead = hbase.replace_master()
        hbase.client.call("createTable", "afterMaster")
        assert hbase.active_master() is not dead
    assert hbase.scan("masters") == rows.done

    dead.launch()
    hbase.wait_for_everyone()
    assert hbase.active_master() is not dead


def test_regions_outlive_their_server(hbase):
    hbase.client.call("createTable", "regions")
    assert set(hbase.client.numbers("hosts", "regions")) == {s.port for s in hbase.region_servers}
    # Clients find hbase:meta through the ensemble, so its server is the one to lose.
    meta = hbase.client.numbers("hosts", "hbase:meta")
    survivor, victim = sorted(hbase.region_servers, key=lambda server: server.port in meta)
    with hbase.putting("regions") as rows:
        rows.wait_for_more(20)
        victim.kill()
        with leader_killed(hbase.ensemble):
            rows.wait_for_more(20)

    assert hbase.scan("regions") == rows.done
    for table in ("regions", "hbase:meta"):
        assert set(hbase.client.numbers("hosts", table)) == {survivor.port}
    victim.launch()
    hbase.wait_for_everyone()
