import pytest

from harness.client import Client
from harness.ensemble import Member
from harness.jute import Acl
from harness.requests import ALL, create
from harness.security import jaas, tls
from harness.security.certificates import RSA, Authority
from harness.security.kdc import PEER_SERVICE, Kdc
from harness.security.visits import JavaVisitor
from harness.server import Rookery


@pytest.fixture(params=["subject", pytest.param("zookeeper", marks=pytest.mark.full)])
def either(request, kind):
    """For what both servers must do alike. The full size holds ZooKeeper to it too."""
    return kind(request.param)


@pytest.fixture
def rookery(subject):
    """For what ZooKeeper does differently."""
    if subject != Rookery():
        pytest.skip("only Rookery does this")
    return subject


@pytest.fixture(scope="package")
def java_client(tmp_path_factory):
    with JavaVisitor(tmp_path_factory.mktemp("visitor")) as visitor:
        yield visitor


@pytest.fixture(scope="package")
def kdc(tmp_path_factory):
    with Kdc(tmp_path_factory.mktemp("kdc")) as running:
        yield running


@pytest.fixture
def use(monkeypatch):
    """Sets environment variables for the rest of the test."""

    def set_all(environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)

    return set_all


@pytest.fixture(scope="package")
def ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="package")
def own(ca):
    """The servers' certificate."""
    return ca.issue("/CN=server", key_type=RSA)


@pytest.fixture(scope="package")
def alice(ca):
    return ca.issue("/O=Example/CN=alice")


@pytest.fixture(scope="package")
def expired(ca):
    return ca.issue("/O=Example/CN=alice", expired=True)


@pytest.fixture(scope="package")
def forged(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("other-ca")).issue("/O=Example/CN=alice")


@pytest.fixture
def new_tls_server(new_server, ca, own):
    """Makes a server that is not started yet. Returns it and its secure port."""

    def make(kind, settings=None, properties=None):
        stores = tls.stores(own.store(), ca.trust_store())
        server = new_server(kind, stores | (settings or {}), properties)
        return server, tls.open_secure_port(server)

    return make


@pytest.fixture
def peer_tls(ca, own):
    """The settings for TLS between servers."""
    return {"sslQuorum": "true"} | tls.stores(own.store("p12"), ca.trust_store("jks"), "ssl.quorum")


@pytest.fixture
def peer_sections(kdc):
    """The JAAS sections for logins between servers, by mechanism."""
    return {
        "digest": {
            "QuorumServer": jaas.users(peer="peer-secret"),
            "QuorumLearner": jaas.user("peer", "peer-secret"),
        },
        "kerberos": dict.fromkeys(["QuorumServer", "QuorumLearner"], kdc.jaas_entry(PEER_SERVICE)),
    }


@pytest.fixture
def guard():
    """Creates nodes that one id each may use, from path=id. Returns their paths."""

    def create_all(server, scheme, **ids):
        with Client(server) as client:
            client.run(create(f"/{name}", acl=[Acl(ALL, scheme, id_)]) for name, id_ in ids.items())
        return [f"/{name}" for name in sorted(ids)]

    return create_all


@pytest.fixture
def new_secure_cluster(new_cluster, kdc, tmp_path):
    """Like new_cluster, with JAAS sections, on the host name that the principals have."""

    def make(kinds, settings, sections=None, properties=jaas.NO_FIPS):
        named = jaas.write(tmp_path, **sections) | kdc.properties if sections else {}
        members = [Member(each, hosts=("localhost",)) for each in kinds]
        return new_cluster(members, settings, named | properties)

    return make
