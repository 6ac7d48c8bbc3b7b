"""One cluster serves all these tests, and each leaves it whole."""

import pytest

from harness.applications import coordination
from harness.applications.coordination import leader_killed, three_servers
from harness.applications.solr import CHROOT, Solr, ask, node_name

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def solr(tmp_path_factory, subject):
    directory = tmp_path_factory.mktemp("solr")
    with three_servers(directory, subject) as ensemble, Solr(directory, ensemble.start()) as solr:
        yield solr.start()


def wait_for_connections(solr):
    """A node counts as healthy only while it is connected to the ensemble."""
    solr.ensemble.leader()
    for node in solr.nodes:
        solr.wait_until(lambda node=node: node.answers("/solr/admin/info/health"), f"{node}")


def status_page(solr):
    wait_for_connections(solr)
    return ask(solr.nodes[0], "admin/zookeeper/status")["zkStatus"]


def test_status_page_is_green(solr):
    page = status_page(solr)
    assert (page["status"], page["mode"], page["ensembleSize"]) == ("green", "ensemble", 3), page
    assert not page.get("errors")
    roles = {detail["host"]: detail["zk_server_state"] for detail in page["details"]}
    assert roles == {server.address: server.mode() for server in solr.ensemble.servers}

    with leader_killed(solr.ensemble):
        solr.wait_until(lambda: status_page(solr)["status"] == "yellow", "the page to warn")
    solr.wait_until(lambda: status_page(solr)["status"] == "green", "the page to be green again")


def test_collections_are_created_indexed_and_deleted(solr):
    first, second = solr.nodes
    sessions, overseer = solr.sessions(), solr.overseer()
    solr.create_collection(first, "books", shards=2)
    with solr.indexing(first, "books") as documents, leader_killed(solr.ensemble):
        documents.wait_for_more(10)
        wait_for_connections(solr)
        solr.create_collection(second, "films", shards=1)

    solr.wait_until(lambda: solr.collections(first)["books"]["health"] == "GREEN", "all replicas")
    assert solr.search(first, "books") == solr.search(second, "books") == documents.done
    assert (solr.sessions(), solr.overseer()) == (sessions, overseer)

    ask(first, "admin/collections", action="DELETE", name="films")
    assert "films" not in coordination.children(solr.ensemble, f"{CHROOT}/collections")
    assert "films" not in solr.collections(second)


def test_overseer_and_shard_leaders_fail_over(solr):
    victim = solr.overseer()
    (survivor,) = set(solr.nodes) - {victim}
    solr.create_collection(victim, "news", shards=2)

    def leaders():
        shards = solr.collections(survivor)["news"]["shards"].values()
        replicas = [replica for shard in shards for replica in shard["replicas"].values()]
        return [replica["node_name"] for replica in replicas if replica.get("leader") == "true"]

    solr.wait_until(lambda: solr.collections(survivor)["news"]["health"] == "GREEN", "all replicas")
    assert leaders() == [node_name(victim)] * 2
    with solr.indexing(survivor, "news") as documents:
        victim.kill()
        with leader_killed(solr.ensemble):
            solr.wait_until(lambda: solr.overseer() is survivor, "another overseer")
            solr.wait_until(lambda: leaders() == [node_name(survivor)] * 2, "new shard leaders")
            documents.wait_for_more(10)
        solr.start_node(victim)
        solr.wait_until(lambda: solr.collections(victim)["news"]["health"] == "GREEN", "recovery")

    assert solr.search(survivor, "news") == solr.search(victim, "news") == documents.done
