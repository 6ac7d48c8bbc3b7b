"""HBase keeps working while its ensemble becomes Rookery, and goes back."""

import pytest

from harness.applications.coordination import three_servers
from harness.applications.hbase import HBase
from harness.applications.hbase_managed import managed_ensemble
from harness.rolling import swap_there_and_back
from harness.server import ZooKeeper

pytestmark = pytest.mark.full

KEPT = (
    "serverId=",
    "clientPort=",
    "tickTime=",
    "initLimit=",
    "syncLimit=",
    "maxClientCnxns=",
    "minSessionTimeout=",
    "maxSessionTimeout=",
    "server.",
)


def settings_in_force(ensemble):
    return [
        {line for line in server.word("conf").splitlines() if line.startswith(KEPT)}
        for server in ensemble.servers
    ]


def swap_under_hbase(ensemble, subject, directory, after_swap=lambda: None):
    with HBase(directory, ensemble) as hbase:
        hbase.start().client.call("createTable", "swap")
        sessions = hbase.sessions()

        def work(step):
            nonlocal sessions
            hbase.client.call("createTable", f"step{step}")
            assert hbase.sessions() == sessions
            if step == 2:
                # No old server is left, and the backup's watch was set on one.
                hbase.replace_master().launch()
                hbase.wait_for_everyone()
                sessions = hbase.sessions()
            rows.wait_for_more()
            after_swap()

        with hbase.putting("swap") as rows:
            swap_there_and_back(ensemble, subject, directory, after_swap=work)
        assert hbase.scan("swap") == rows.done


def test_rolling_swap(subject, tmp_path):
    with three_servers(tmp_path, ZooKeeper(), first_id=0) as ensemble:
        swap_under_hbase(ensemble.start(), subject, tmp_path)


def test_move_off_a_managed_ensemble(subject, tmp_path):
    with managed_ensemble(tmp_path) as ensemble:
        ensemble.start()
        assert [int((each.data_dir / "myid").read_text()) for each in ensemble.servers] == [0, 1, 2]
        managed = settings_in_force(ensemble)
        assert all(len(lines) == len(KEPT) + 2 for lines in managed), managed

        def check_settings():
            assert settings_in_force(ensemble) == managed

        swap_under_hbase(ensemble, subject, tmp_path, check_settings)
