"""Each ledger has two copies, on two of three bookies."""

import pytest

from harness.applications.bookkeeper import BookKeeper
from harness.applications.coordination import leader_killed
from harness.applications.daemon import RefusedError
from harness.applications.work import Work

pytestmark = pytest.mark.full


@pytest.fixture
def cluster(new_cluster, subject, tmp_path):
    with BookKeeper(tmp_path, new_cluster([subject] * 3).start()) as cluster:
        yield cluster.start()


def test_ledgers_are_written_read_and_deleted(cluster):
    sessions, short = cluster.sessions(), []

    def write_a_ledger(number):
        short.append(ledger := cluster.create())
        cluster.client.call("add", ledger, number)
        cluster.client.call("close", ledger)

    long = cluster.create()
    with cluster.adding(long) as entries, Work(cluster, write_a_ledger) as ledgers:
        for _ in range(2):
            with leader_killed(cluster.ensemble):
                ledgers.wait_for_more(10)
    cluster.client.call("close", long)

    assert cluster.read(long) == entries.done
    assert [cluster.read(ledger) for ledger in short] == [[number] for number in ledgers.done]
    cluster.client.call("delete", long)
    assert sorted(cluster.client.numbers("ledgers")) == short
    assert cluster.sessions() == sessions


def test_reader_fences_the_writer(cluster):
    ledger = cluster.create()
    with cluster.adding(ledger) as entries:
        entries.wait_for_more(10)
    with leader_killed(cluster.ensemble):
        assert cluster.read(ledger) == entries.done
        with pytest.raises(RefusedError, match="BKLedgerFencedException"):
            cluster.client.call("add", ledger, -1)


def test_dead_auditor_is_replaced_and_its_entries_copied(cluster):
    victim = cluster.auditor()
    survivors = set(cluster.bookies) - {victim}
    ledger = next(each for each in iter(cluster.create, None) if victim in cluster.holders(each))
    with cluster.adding(ledger) as entries:
        victim.kill()
        with leader_killed(cluster.ensemble):
            entries.wait_for_more(10)
    cluster.client.call("close", ledger)

    cluster.wait_until(lambda: cluster.holders(ledger) == survivors, "the ledger to be copied")
    assert cluster.auditor() in survivors
    assert cluster.read(ledger) == entries.done
