"""DIGEST-MD5 logins, and the settings that apply to every mechanism."""

import pytest

from harness.client import Client
from harness.identities import login
from harness.jute import Acl
from harness.replies import Error
from harness.requests import ALL, Op, Request, auth, create, read, sasl
from harness.security import jaas
from harness.security.logins import digest, digest_options, log_in, who_am_i
from harness.security.visits import Visit, kazoo_visit

PASSWORDS = {name: f"{name}-secret" for name in ("alice", "bob", "admin", "backup", "super")}
IP = "ip:127.0.0.1"


@pytest.fixture
def start(new_server, tmp_path):
    def start_server(kind, settings, properties=jaas.NO_FIPS):
        named = jaas.write(tmp_path, Server=jaas.users(**PASSWORDS))
        return new_server(kind, jaas.SASL_ACLS | settings, named | properties).start()

    return start_server


@pytest.fixture(params=["java", "kazoo"])
def visit(request, java_client, tmp_path):
    def by_java(server, name, password, reading=()):
        named = jaas.write(tmp_path, Client=jaas.user(name, password)) if name else {}
        return java_client.visit(server.port, named | jaas.NO_FIPS, reading)

    def by_kazoo(server, name, password, reading=()):
        options = digest_options(name, password) if name else None
        return kazoo_visit(server.port, reading, sasl_options=options)

    return by_java if request.param == "java" else by_kazoo


def assert_closed(client):
    with pytest.raises(ConnectionError):
        client.receive()


def test_only_the_right_password_gets_in(start, either, visit):
    server = start(either, jaas.SASL_REQUIRED)
    assert visit(server, "alice", "bob-secret") is None
    assert visit(server, "nobody", "alice-secret") is None
    assert visit(server, None, None) is None
    assert visit(server, "alice", "alice-secret").owners == ["sasl:alice"]


def test_acls_and_super_users(start, either, visit, guard):
    server = start(either, {"superUser": "admin", "superUser.2": "backup"})
    by_sasl = guard(server, "sasl", alice="alice", bob="bob")
    paths = by_sasl + guard(server, "ip", elsewhere="127.0.0.9")
    readable = {name: visit(server, name, PASSWORDS[name], paths).readable for name in PASSWORDS}
    assert readable == {
        "alice": ["/alice"],
        "bob": ["/bob"],
        "admin": paths,
        "backup": paths,
        "super": by_sasl,
    }
    anonymous = visit(server, None, None, paths)
    assert (anonymous.owners, anonymous.readable) == ([], [])


def test_who_am_i(start, either, java_client, tmp_path):
    server = start(either, {"superUser": "admin"})
    for name, more in ("alice", []), ("admin", ["super:"]):
        named = jaas.write(tmp_path, Client=jaas.user(name, PASSWORDS[name]))
        found = java_client.visit(server.port, named | jaas.NO_FIPS)
        assert found == Visit([f"sasl:{name}"], [IP, f"sasl:{name}", *more])


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({}, Error.AUTH_FAILED),
        (jaas.SASL_REQUIRED, Error.AUTH_REQUIRED),
        (jaas.SASL_REQUIRED | {"allowSaslFailedClients": "true"}, Error.AUTH_REQUIRED),
    ],
    ids=["optional", "required", "required-and-failure-allowed"],
)
def test_a_failed_login_closes_the_connection(start, either, settings, error):
    with Client(start(either, settings)) as client:
        reply = log_in(client, digest("alice", "wrong"))
        assert (reply.error, reply.body) == (error, (None,))
        assert_closed(client)


def test_requests_behind_a_failed_login_do_not_run(start, rookery):
    server = start(rookery, {})
    with Client(server) as client:
        mechanism = digest("alice", "wrong")
        response = mechanism.process(client.must(sasl(b""))[0])
        client.send(sasl(response), create("/behind"))
        assert client.next_reply().error == Error.AUTH_FAILED
        assert_closed(client)
    with Client(server) as client:
        assert not client.exists("/behind")


def test_an_allowed_failure_stays_anonymous(start, either):
    with Client(start(either, {"allowSaslFailedClients": "true"})) as client:
        reply = log_in(client, digest("alice", "wrong"))
        assert (reply.error, reply.body) == (Error.OK, (None,))
        assert who_am_i(client) == [IP]


def test_a_login_ends_with_its_connection(start, either):
    server = start(either, jaas.SASL_REQUIRED)
    with Client(server) as first:
        log_in(first, digest("alice", "alice-secret"))
        assert who_am_i(first) == [IP, "sasl:alice"]
    for request in Request(Op.PING), create("/anonymous"):
        with Client(server, resume=first.session) as client:
            assert client.session.session_id == first.session.session_id
            assert client.call(request).error == Error.AUTH_REQUIRED
            assert_closed(client)


@pytest.mark.parametrize(
    ("schemes", "admitted"), [("digest", ["digest"]), ("digest,sasl", ["digest", "sasl"])]
)
def test_enforced_schemes(start, either, schemes, admitted):
    server = start(either, {"enforce.auth.enabled": "true", "enforce.auth.schemes": schemes})
    ways = {
        "none": lambda _: None,
        "digest": lambda client: client.must(login("carol:secret")),
        "sasl": lambda client: log_in(client, digest("alice", "alice-secret")),
    }
    for name, identify in ways.items():
        with Client(server) as client:
            identify(client)
            error = client.call(read(Op.EXISTS, "/")).error
            assert error == (Error.OK if name in admitted else Error.AUTH_REQUIRED), name


def test_a_login_without_the_provider_gives_no_acls(start, either):
    with Client(start(either, dict.fromkeys(jaas.SASL_ACLS))) as client:
        assert log_in(client, digest("alice", "alice-secret")).error == Error.OK
        assert who_am_i(client) == [IP, "sasl:"]
        assert client.call(create("/a", acl=[Acl(ALL, "sasl", "alice")])).error == Error.INVALID_ACL


def test_an_identity_counts_through_a_follower(new_cluster, subject, tmp_path):
    named = jaas.write(tmp_path, Server=jaas.users(**PASSWORDS)) | jaas.NO_FIPS
    ensemble = new_cluster([subject] * 2, jaas.SASL_ACLS | {"superUser": "admin"}, named).start()
    (follower,) = ensemble.in_mode("follower")
    with Client(follower) as client:
        client.must(create("/alice", acl=[Acl(ALL, "sasl", "alice")]))
    for name, error in ("alice", Error.OK), ("bob", Error.NO_AUTH), ("admin", Error.OK):
        with Client(follower) as client:
            log_in(client, digest(name, PASSWORDS[name]))
            assert client.call(create(f"/alice/{name}")).error == error


def test_the_ensemble_scheme(new_server, either):
    provider = f"{jaas.PROVIDERS}.EnsembleAuthenticationProvider"
    settings = {"authProvider.1": provider, "ensembleAuthName": "east, west"}
    with Client(new_server(either, settings).start()) as client:
        client.run(auth("ensemble", name) for name in (b"east", b"west", b""))
        assert who_am_i(client) == [IP]
        client.send(auth("ensemble", b"north"))
        assert_closed(client)


def test_digest_md5_works_in_fips_mode(start, rookery):
    with Client(start(rookery, {}, properties={})) as client:
        log_in(client, digest("alice", "alice-secret"))
        assert who_am_i(client) == [IP, "sasl:alice"]
