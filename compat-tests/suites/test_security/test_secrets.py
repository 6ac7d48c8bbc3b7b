"""What a server must keep out of its log, its replies and others' reach."""

import os
import re
import stat
from contextlib import suppress

import pytest

from harness.client import Client
from harness.identities import SUPER, digest_acl, digest_id, login
from harness.replicas import session
from harness.requests import auth, create, set_acl
from harness.security import jaas, tls
from harness.security.certificates import PASSWORD
from harness.security.logins import digest, log_in
from harness.security.visits import kazoo_visit

WORDS = ["conf", "cons", "dump", "envi", "mntr", "stat"]


@pytest.fixture
def traced(new_secure_cluster, rookery, use, peer_tls, peer_sections, ca, own):
    """A follower, its secure port and its ensemble, with every feature on and all logged."""
    use({"ROOKERY_LOG": "trace"})
    settings = peer_tls | jaas.PEER_SASL | jaas.SASL_ACLS | {"audit.enable": "true"}
    settings |= {"authProvider.1": f"{jaas.PROVIDERS}.EnsembleAuthenticationProvider"}
    settings |= {"ensembleAuthName": "east"}
    sections = peer_sections["digest"] | {"Server": jaas.users(alice="alice-secret", super="x")}
    properties = tls.stores(own.store(), ca.trust_store(), "zookeeper.ssl")
    properties["zookeeper.SASLAuthenticationProvider.superPassword"] = "super-secret"
    ensemble = new_secure_cluster([rookery] * 2, settings, sections, properties)
    follower, leader = ensemble.servers
    port = tls.open_secure_port(follower)
    return follower, port, ensemble.start_under(leader)


def visit(port, ca, identity):
    files = {"certfile": identity.certificate, "keyfile": identity.key}
    return kazoo_visit(port, use_ssl=True, ca=str(ca.certificate), **files)


def spellings(secret):
    """As text, in hexadecimal, and as Rust prints bytes."""
    return [secret.decode("latin-1"), secret.hex(), str(list(secret))[1:-1]]


def test_no_secret_is_logged_or_told(traced, ca, own, alice):
    server, port, ensemble = traced
    assert visit(port, ca, alice)
    with Client(server) as refused:
        log_in(refused, digest("alice", "mistyped-secret"))
    with Client(server) as refused:
        refused.call(auth("unknown", b"unknown-secret"))
    with session(server) as client:
        log_in(client, digest("super", "super-secret"))
        client.run([login("carol:carol-secret"), login("colonless-secret"), login(SUPER)])
        client.run([create("/a"), set_acl("/a", [digest_acl("carol:carol-secret")])])
        told = "".join(server.word(word) for word in WORDS)

    names = ["alice", "mistyped", "unknown", "super", "carol", "colonless", "peer"]
    secrets = [PASSWORD, SUPER, *(f"{name}-secret" for name in names)]
    secrets += [digest_id(each).partition(":")[2] for each in (SUPER, "carol:carol-secret")]
    secrets.append(own.key.read_text().splitlines()[3])
    text = told + "".join(each.log() for each in ensemble.servers)
    assert "DEBUG" in text
    for secret in *map(str.encode, secrets), client.session.password:
        assert [each for each in spellings(secret) if each in text] == []


def test_no_client_can_forge_a_log_line(traced, ca):
    server, port, ensemble = traced
    text = "x\nforged"
    assert visit(port, ca, ca.issue(f"/CN={text}"))
    assert not visit(port, ca, ca.issue(f"/CN={text}", expired=True))
    for attempt in [
        lambda client: log_in(client, digest(text, "secret")),
        lambda client: client.call(auth(text, b"")),
        lambda client: client.call(auth("ensemble", text.encode())),
        lambda client: client.run([login(f"{text}:secret"), create("/a")]),
        lambda client: client.call(create(f"/{text}")),
    ]:
        with Client(server) as client, suppress(ConnectionError):
            attempt(client)
    for each in ensemble.servers:
        each.stop()
    assert "forged" in server.log()
    assert not re.search("^forged", "".join(each.log() for each in ensemble.servers), re.M)


def test_data_files_are_not_for_everyone(new_cluster, rookery):
    ensemble = new_cluster([rookery] * 2, {"snapCount": 10})
    umask = os.umask(0)
    try:
        ensemble.start()
    finally:
        os.umask(umask)
    with session(ensemble.leader()) as client:
        client.run(create(f"/{n}") for n in range(30))
    for server in ensemble.servers:
        server.stop()
        files = list(server.data_dir.glob("version-2/*"))
        assert {"log", "snapshot", "currentEpoch"} <= {file.stem for file in files}
        assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o640}
