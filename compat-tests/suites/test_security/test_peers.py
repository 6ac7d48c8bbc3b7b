"""TLS and SASL between servers."""

import pytest

from harness.replicas import assert_agree, write_through
from harness.rolling import swap_there_and_back
from harness.security import jaas, tls
from harness.security.kdc import PEER_SERVICE
from harness.security.logins import gssapi, peer_digest
from harness.security.peers import ports_that_answer

BOTH = ["election", "quorum"]
UNIFIED = {"portUnification": "true"}


@pytest.fixture(params=["subject-leads", "java-leads"])
def pair(request, subject, kind):
    """The second leads and dials the election port, and the first dials the quorum port."""
    kinds = [kind("zookeeper"), subject]
    return kinds if request.param == "subject-leads" else kinds[::-1]


def assert_replicates(ensemble):
    ensemble.start_under(ensemble.servers[-1])
    written = write_through(*ensemble.servers)
    assert set(written) <= set(assert_agree(ensemble.servers))


def test_tls_with_java(new_secure_cluster, pair, peer_tls):
    assert_replicates(new_secure_cluster(pair, peer_tls))


def test_port_unification_with_java(new_secure_cluster, pair, peer_tls):
    ensemble = new_secure_cluster(pair, peer_tls | UNIFIED)
    ensemble.servers[0].configure({"sslQuorum": "false"})
    assert_replicates(ensemble)


@pytest.mark.parametrize("mechanism", ["digest", "kerberos"])
def test_sasl_with_java(new_secure_cluster, pair, peer_sections, mechanism):
    assert_replicates(new_secure_cluster(pair, jaas.PEER_SASL, peer_sections[mechanism]))


def test_rolling_swap_with_tls_and_kerberos(
    new_secure_cluster, subject, kind, peer_tls, peer_sections, tmp_path
):
    settings = peer_tls | jaas.PEER_SASL | {"snapCount": 500}
    ensemble = new_secure_cluster([kind("zookeeper")] * 3, settings, peer_sections["kerberos"])
    swap_there_and_back(ensemble.start(), subject, tmp_path)


@pytest.fixture
def start(new_secure_cluster):
    """Starts two of three. Returns a function that dials the leader in place of the third."""

    def start_two(kind, *configuration):
        ensemble = new_secure_cluster([kind] * 3, *configuration)
        ensemble.start(*ensemble.servers[:2])
        leader, absent = ensemble.peers[ensemble.leader()], ensemble.peers[ensemble.servers[2]]
        return lambda **credentials: ports_that_answer(leader, absent, **credentials)

    return start_two


def test_tls_refuses_strangers(start, either, peer_tls, ca, own, forged, expired):
    dial = start(either, peer_tls)
    assert dial() == []
    for identity in None, forged, expired:
        assert dial(secured_by=tls.context(ca, identity)) == []
    assert dial(secured_by=tls.context(ca, own)) == BOTH


def test_unified_ports_take_plain_text_too(start, either, peer_tls, ca, own, forged):
    dial = start(either, peer_tls | UNIFIED)
    assert dial(secured_by=tls.context(ca, forged)) == []
    assert dial(secured_by=tls.context(ca, own)) == dial() == BOTH


@pytest.mark.parametrize(("checked", "ports"), [(None, []), ("false", BOTH)])
def test_a_certificate_for_another_host(start, either, peer_tls, ca, own, checked, ports):
    dial = start(either, peer_tls | {"ssl.quorum.hostnameVerification": checked}, None, {})
    elsewhere = ca.issue("/CN=elsewhere.test", "DNS:elsewhere.test")
    assert dial(secured_by=tls.context(ca, elsewhere)) == ports
    assert dial(secured_by=tls.context(ca, own)) == BOTH


def test_a_revoked_peer(start, rookery, peer_tls, ca, own):
    retired = ca.issue("/CN=retired")
    dial = start(rookery, peer_tls | {"ssl.quorum.crlFile": ca.revoke(retired)})
    assert dial(secured_by=tls.context(ca, retired)) == []
    assert dial(secured_by=tls.context(ca, own)) == BOTH


def test_digest_refuses_strangers(start, either, peer_sections):
    dial = start(either, jaas.PEER_SASL, peer_sections["digest"])
    assert dial() == []
    assert dial(mechanism=lambda: peer_digest("peer", "wrong")) == []
    assert dial(mechanism=lambda: peer_digest("nobody", "peer-secret")) == []
    assert dial(mechanism=lambda: peer_digest("peer", "peer-secret")) == BOTH


def test_kerberos_refuses_strangers(start, either, peer_sections, kdc, use):
    dial = start(either, jaas.PEER_SASL, peer_sections["kerberos"])
    assert dial() == []
    for principal, ports in [
        ("alice", []),
        ("zkquorum/elsewhere.test", []),
        ("any-service/localhost", BOTH),
        (PEER_SERVICE, BOTH),
    ]:
        use(kdc.kinit(principal))
        assert dial(mechanism=lambda: gssapi(PEER_SERVICE)) == ports, principal


def test_sasl_is_optional_until_the_server_requires_it(start, either, peer_sections):
    settings = jaas.PEER_SASL | {"quorum.auth.serverRequireSasl": "false"}
    dial = start(either, settings, peer_sections["digest"])
    assert dial() == dial(mechanism=lambda: peer_digest("peer", "peer-secret")) == BOTH
