"""GSSAPI logins with tickets from a real KDC."""

import time

import pytest

from harness.client import Client
from harness.replies import Error
from harness.requests import sasl
from harness.security import jaas
from harness.security.kdc import REALM, SERVICE, Kdc
from harness.security.logins import digest_options, gssapi
from harness.security.visits import Visit, kazoo_visit
from harness.waiting import wait_until

GSSAPI = {"mechanism": "GSSAPI"}
NO_HOST = {"kerberos.removeHostFromPrincipal": "true"}
NO_REALM = {"kerberos.removeRealmFromPrincipal": "true"}
RULES = {"security.auth_to_local": "RULE:[2:$1@$0](hbase@.*)s/.*/storage/ DEFAULT"}


@pytest.fixture
def start(new_server, kdc, tmp_path):
    def start_server(kind, settings, properties=kdc.properties):
        named = jaas.write(tmp_path, Server=kdc.jaas_entry(SERVICE))
        return new_server(kind, jaas.SASL_ACLS | settings, named | properties).start()

    return start_server


@pytest.mark.parametrize(
    ("settings", "alice", "hbase"),
    [
        ({}, f"alice@{REALM}", f"hbase/node1@{REALM}"),
        (NO_HOST, f"alice@{REALM}", f"hbase@{REALM}"),
        (NO_REALM, "alice", "hbase/node1"),
        (NO_HOST | NO_REALM | RULES, "alice", "storage"),
    ],
    ids=["whole", "no-host", "no-realm", "auth-to-local"],
)
def test_identities(start, either, kdc, java_client, use, guard, settings, alice, hbase):
    server = start(either, settings)
    paths = guard(server, "sasl", alice=alice, hbase=hbase)
    for principal, name, path in ("alice", alice, "/alice"), ("hbase/node1", hbase, "/hbase"):
        owners = [f"sasl:{name}"]
        found = java_client.visit(server.port, kdc.java_login(principal), paths)
        assert found == Visit(owners, ["ip:127.0.0.1", *owners], [path])
        use(kdc.kinit(principal))
        assert kazoo_visit(server.port, paths, sasl_options=GSSAPI) == Visit(owners, [], [path])


def test_wrong_and_missing_tickets(start, either, kdc, java_client, use, tmp_path):
    port = start(either, jaas.SASL_REQUIRED).port
    assert java_client.visit(port, {}) is None
    assert kazoo_visit(port, sasl_options=digest_options("alice", "secret")) is None

    kdc.keytab("other/localhost")
    assert java_client.visit(port, kdc.java_login("alice", "other/localhost")) is None
    lapsed = kdc.java_login("lapsed")
    kdc.admin("modprinc", "-expire", "2020-01-01", "lapsed")
    assert java_client.visit(port, lapsed) is None

    with Kdc(tmp_path) as same_realm_other_keys:
        for issuer in same_realm_other_keys, kdc:
            use(issuer.kinit("alice"))
            assert bool(kazoo_visit(port, sasl_options=GSSAPI)) == (issuer is kdc)
            assert bool(java_client.visit(port, issuer.java_login("alice"))) == (issuer is kdc)


def present(server, token):
    with Client(server) as client:
        return client.call(sasl(token)).error


def test_an_expired_ticket(start, either, kdc, use):
    lifetime = skew = 4
    strict = {"java.security.krb5.conf": kdc.write_config("strict.conf", skew)}
    server = start(either, {}, strict)
    use(kdc.kinit_unaware_of_expiry("brief", lifetime))
    lapsed = time.time() + lifetime + skew + 1
    assert present(server, gssapi(SERVICE).process()) == Error.OK
    wait_until(lambda: time.time() > lapsed, "the ticket to expire")
    assert present(server, gssapi(SERVICE).process()) == Error.AUTH_FAILED


def test_a_token_works_once(start, either, kdc, use):
    server = start(either, {})
    use(kdc.kinit("alice"))
    token = gssapi(SERVICE).process()
    assert [present(server, token), present(server, token)] == [Error.OK, Error.AUTH_FAILED]


def test_a_server_needs_no_kdc(new_server, rookery, use, tmp_path):
    with Kdc(tmp_path) as stopped:
        named = jaas.write(tmp_path, Server=stopped.jaas_entry(SERVICE))
        use(stopped.kinit("alice", "-S", SERVICE))
    server = new_server(rookery, jaas.SASL_ACLS, named | stopped.properties).start()
    assert kazoo_visit(server.port, sasl_options=GSSAPI).owners == [f"sasl:alice@{REALM}"]
