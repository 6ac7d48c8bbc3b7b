"""TLS for clients, and the identities that certificates give."""

import resource
import shutil
import ssl
import time
from contextlib import ExitStack, suppress

import pytest

from harness import web
from harness.client import Client
from harness.requests import create
from harness.security import tls
from harness.security.certificates import self_signed, trust_store
from harness.security.visits import Visit, kazoo_visit
from harness.waiting import wait_until

ALICE = "CN=alice,O=Example"
IP = "ip:127.0.0.1"
HANDSHAKE_SECONDS = 10


def admitted_as(subject, readable=()):
    return Visit([f"x509:{subject}"], [IP, f"x509:{subject}"], list(readable))


@pytest.fixture
def by_java(java_client, ca):
    def visit(port, identity, reading=(), extension="pem"):
        keys = identity and identity.store(extension)
        return java_client.visit(port, tls.java_login(keys, ca.trust_store(extension)), reading)

    return visit


@pytest.fixture
def by_kazoo(ca):
    def visit(port, identity):
        files = {"certfile": identity.certificate, "keyfile": identity.key} if identity else {}
        return kazoo_visit(port, use_ssl=True, ca=str(ca.certificate), **files)

    return visit


@pytest.fixture
def start(new_tls_server):
    def start_server(kind, settings=None):
        server, port = new_tls_server(kind, settings)
        return server.start(), port

    return start_server


@pytest.mark.parametrize("extension", ["jks", "p12", "pem"])
def test_store_formats(start, either, ca, own, alice, forged, by_java, by_kazoo, extension):
    _, port = start(either, tls.stores(own.store(extension), ca.trust_store(extension)))
    assert by_kazoo(port, forged) is None
    assert by_kazoo(port, alice).owners == [f"x509:{ALICE}"]
    assert by_java(port, alice, extension=extension) == admitted_as(ALICE)


@pytest.mark.parametrize("extension", ["jks", pytest.param("p12", marks=pytest.mark.full)])
def test_self_signed_stores(start, either, java_client, alice, tmp_path, extension):
    keys = tmp_path / f"own.{extension}"
    trusted = trust_store(self_signed(keys, ALICE), extension)
    _, port = start(either, tls.stores(keys, trusted))
    assert java_client.visit(port, tls.java_login(alice.store(), trusted)) is None
    assert java_client.visit(port, tls.java_login(keys, trusted)) == admitted_as(ALICE)


def test_wrong_missing_and_expired_certificates(
    start, either, alice, forged, expired, java_client, by_java, by_kazoo
):
    _, port = start(either)
    assert java_client.visit(port, {}) is None
    for visit in by_java, by_kazoo:
        assert [visit(port, identity) for identity in (forged, None, expired)] == [None] * 3
        assert visit(port, alice).owners == [f"x509:{ALICE}"]


def test_subjects_acls_and_the_super_user(start, either, ca, alice, by_java, guard):
    odd = ca.issue('/DC=org/O=Müller, Söhne \\+ "Co"/CN=bob/emailAddress=b@x')
    spelled = r"1.2.840.113549.1.9.1=#1603624078,CN=bob,O=Müller\, Söhne \+ \"Co\",DC=org"
    server, port = start(either, {"X509AuthenticationProvider.superUser": "CN=admin"})
    paths = guard(server, "x509", alice=ALICE, bob=spelled)
    assert by_java(port, alice, paths) == admitted_as(ALICE, ["/alice"])
    assert by_java(port, odd, paths) == admitted_as(spelled, ["/bob"])
    admin = by_java(port, ca.issue("/CN=admin"), paths)
    assert admin == Visit(["x509:CN=admin"], [IP, "super:", "x509:CN=admin"], paths)


@pytest.mark.parametrize(("mode", "owners"), [("want", [f"x509:{ALICE}"]), ("none", [])])
def test_client_auth(start, either, alice, expired, by_java, by_kazoo, mode, owners):
    _, port = start(either, {"ssl.clientAuth": mode})
    assert by_java(port, alice).owners == owners
    assert by_java(port, None) == Visit([], [IP])
    assert by_kazoo(port, expired) == (None if mode == "want" else Visit())


def test_port_unification(new_server, either, ca, own, alice, forged, java_client, by_java):
    settings = tls.stores(own.store(), ca.trust_store()) | tls.NETTY
    settings["authProvider.x509"] = "org.apache.zookeeper.server.auth.X509AuthenticationProvider"
    port = new_server(either, settings | {"client.portUnification": "true"}).start().port
    assert by_java(port, forged) is None
    assert by_java(port, alice) == admitted_as(ALICE)
    assert java_client.visit(port, {}) == Visit([], [IP])


def test_a_certificate_can_be_enforced(start, either, alice, by_kazoo):
    server, port = start(either, {"enforce.auth.enabled": "true", "enforce.auth.schemes": "x509"})
    assert kazoo_visit(server.port) is None
    assert by_kazoo(port, alice).owners == [f"x509:{ALICE}"]


def offer(context, newest, suite="ALL"):
    context.maximum_version = newest
    context.set_ciphers(suite)
    return context


def test_protocols_and_suites(start, either, ca, alice):
    old, new, client = ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3, tls.context(ca, alice)
    _, port = start(either)
    assert tls.negotiate(port, offer(client, new))[0] == "TLSv1.3"
    assert tls.negotiate(port, offer(client, old))[0] == "TLSv1.2"

    _, port = start(either, {"ssl.enabledProtocols": "TLSv1.3"})
    assert tls.negotiate(port, offer(client, new))[0] == "TLSv1.3"
    assert tls.negotiate(port, offer(client, old)) is None

    suite = "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"
    _, port = start(either, {"ssl.enabledProtocols": "TLSv1.2", "ssl.ciphersuites": suite})
    assert tls.negotiate(port, offer(client, new)) == ("TLSv1.2", "ECDHE-RSA-AES256-GCM-SHA384")
    assert tls.negotiate(port, offer(client, old, "ECDHE-RSA-AES128-GCM-SHA256")) is None


def test_no_cbc_suites(start, rookery, ca, alice):
    _, port = start(rookery)
    for suite, served in ("ECDHE-RSA-AES128-SHA256", False), ("ECDHE-RSA-AES128-GCM-SHA256", True):
        client = offer(tls.context(ca, alice), ssl.TLSVersion.TLSv1_2, suite)
        assert bool(tls.negotiate(port, client)) == served


def test_a_certificate_beside_its_key(start, rookery, own, alice, by_java):
    files = {"ssl.keyStore.location": own.key, "ssl.keyStore.certificateFile": own.certificate}
    _, port = start(rookery, files | {"ssl.keyStore.password": None})
    assert by_java(port, alice) == admitted_as(ALICE)


def test_revocation(start, rookery, ca, alice, by_java):
    early, late = ca.issue("/CN=early"), ca.issue("/CN=late")
    _, port = start(rookery, {"ssl.crl": "true", "ssl.crlFile": ca.revoke(early)})
    assert by_java(port, early) is None
    assert by_java(port, late) == admitted_as("CN=late")
    ca.revoke(late)
    wait_until(lambda: not tls.negotiate(port, tls.context(ca, late)), "the new list", 0.2)
    assert by_java(port, alice) == admitted_as(ALICE)


def test_reloading(start, rookery, ca, own, alice, forged, tmp_path):
    keys, trusted = tmp_path / "keys.pem", tmp_path / "trusted.pem"
    shutil.copy(own.store(), keys)
    shutil.copy(ca.certificate, trusted)
    server, port = start(rookery, tls.stores(keys, trusted))
    client, renewed = tls.context(ca, alice), ca.issue("/CN=renewed")

    keys.write_text("half a file")
    wait_until(lambda: "the old contents stay in use" in server.log(), "the complaint")
    assert tls.certificate_of(port, client) == own.der

    shutil.copy(renewed.store(), keys)
    wait_until(lambda: tls.certificate_of(port, client) == renewed.der, "the new key", 0.2)

    shutil.copy(forged.certificate, trusted)
    wait_until(lambda: tls.negotiate(port, tls.context(ca, forged)), "the new trust", 0.2)
    assert tls.negotiate(port, client) is None


def wait_for_hang_up(stream):
    with suppress(ConnectionError):
        while stream.recv(4096):
            pass


def dial_silently(stack, port, count):
    """Every other one stops within its first record."""
    streams = [stack.enter_context(tls.dial(port)) for _ in range(count)]
    for stream in streams[::2]:
        stream.sendall(b"\x16\x03\x01\x02\x00\x01")
    return streams


def test_silent_handshakes_hold_up_nobody(start, rookery, ca, alice):
    server, port = start(rookery)
    with ExitStack() as stack:
        began = time.monotonic()
        streams = dial_silently(stack, port, 200)
        assert tls.negotiate(port, tls.context(ca, alice))
        with Client(server) as client:
            client.must(create("/served"))
        assert time.monotonic() - began < HANDSHAKE_SECONDS
        for stream in streams:
            wait_for_hang_up(stream)


@pytest.fixture
def many_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_the_oldest_handshake_gives_way(start, rookery, ca, alice, many_files):
    server, port = start(rookery)
    with ExitStack() as stack:
        began = time.monotonic()
        [oldest] = dial_silently(stack, port, 1)
        # Handshakes that are dialled together may begin in any order.
        wait_until(lambda: web.mntr(server)["outstanding_tls_handshake"] == "1", "the first")
        dial_silently(stack, port, 1099)
        assert tls.negotiate(port, tls.context(ca, alice))
        wait_for_hang_up(oldest)
        assert time.monotonic() - began < HANDSHAKE_SECONDS
