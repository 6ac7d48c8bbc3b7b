"""TLS, DIGEST-MD5 and Kerberos, set up as for zkCli."""

import re

import pytest

from harness import zkcli
from harness.ports import HOST
from harness.security import jaas, tls
from harness.security.certificates import LOOPBACK_NAMES, PASSWORD, Authority
from harness.security.kdc import REALM, SERVICE, Kdc

KERBEROS = "com.sun.security.auth.module.Krb5LoginModule"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def realm(tmp_path_factory):
    with Kdc(tmp_path_factory.mktemp("realm")) as kdc:
        yield kdc


@pytest.fixture
def secure(new_server, authority):
    """Starts a server, and returns its plain address and its secure one."""

    def start(kind, settings=None, names=LOOPBACK_NAMES):
        stores = tls.stores(authority.issue("/CN=server", names).store(), authority.trust_store())
        server = new_server(kind, stores | (settings or {}))
        port = tls.open_secure_port(server)
        return server.start().address, f"{HOST}:{port}"

    return start


@pytest.fixture
def with_logins(new_server, tmp_path):
    def start(kind, section, properties):
        named = jaas.write(tmp_path, Server=section)
        return new_server(kind, jaas.SASL_ACLS, named | properties).start()

    return start


def who_am_i(address, properties=None, *flags, program=zkcli.rookery, **variables):
    return zkcli.once([*program(properties), *flags, "-server", address, "whoami"], **variables)


def identities(done):
    assert done.status == 0, done
    assert f"\nip: {HOST}\n" in done.stdout, done
    return re.findall(r"^(?:x509|sasl): .*", done.stdout, re.M)


def refusal(done):
    assert done.status != 0 and done.stderr.count("\n") == 1, done
    assert PASSWORD not in done.stderr
    return done.stderr


def test_tls_settings_from_each_place(secure, any_server, authority, tmp_path):
    _, address = secure(any_server)
    alice, bob = (
        tls.java_login(authority.issue(f"/CN={name}").store("p12"), authority.trust_store())
        for name in ("alice", "bob")
    )
    file = tmp_path / "client.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in alice.items()))
    hers, his = (" ".join(zkcli.flags(each)) for each in (alice, bob))
    for done in (
        who_am_i(address, alice, JVMFLAGS=his),
        who_am_i(address, CLIENT_JVMFLAGS=f"-Xmx256m {hers} -Dzookeeper.snapCount=few"),
        who_am_i(address, JVMFLAGS=hers, CLIENT_JVMFLAGS=his),
        who_am_i(address, bob, "-client-configuration", file),
        who_am_i(address, bob, "-client-configuration", file, program=zkcli.stock),
    ):
        assert (identities(done), done.stderr) == (["x509: CN=alice"], "")


def test_tls_without_a_key_of_our_own(secure, subject, authority):
    anonymous = tls.java_login(None, authority.trust_store())
    assert identities(who_am_i(secure(subject, {"ssl.clientAuth": "none"})[1], anonymous)) == []
    assert "cannot connect" in refusal(who_am_i(secure(subject)[1], anonymous))


def test_tls_refusals(secure, subject, authority, tmp_path):
    plain, address = secure(subject, names="DNS:elsewhere.test")
    keys = authority.issue("/CN=alice").store()
    login = tls.java_login(keys, authority.trust_store())
    assert HOST in refusal(who_am_i(address, login)).partition(f"{address}: ")[2]
    unchecked = login | {"zookeeper.ssl.hostnameVerification": "false"}
    assert identities(who_am_i(address, unchecked)) == ["x509: CN=alice"]

    stranger = tls.java_login(keys, Authority(tmp_path).trust_store())
    assert "unknown CA" in refusal(who_am_i(address, unchecked | stranger))
    wrong = login | {"zookeeper.ssl.keyStore.password": "wrong"}
    assert "password is wrong" in refusal(who_am_i(address, wrong))
    assert "TLS" in refusal(who_am_i(address))
    assert "TLS" in refusal(who_am_i(plain, login))


def test_digest_md5(with_logins, any_server, tmp_path, open_shell):
    server = with_logins(any_server, jaas.users(alice="hers", bob=PASSWORD), jaas.NO_FIPS)
    sections = {"Client": jaas.user("alice", "hers"), "Other": jaas.user("bob", "${secret}")}
    named = jaas.write(tmp_path, **sections) | {"secret": PASSWORD}
    assert identities(who_am_i(server.address, named)) == ["sasl: alice"]
    ours, theirs = (
        zkcli.run(server, ["whoami", "printwatches off"], program(named | jaas.NO_FIPS))
        for program in (zkcli.rookery, zkcli.stock)
    )
    # Nothing orders zkCli's login and its greeting.
    assert sorted(ours[0].stdout.split("\n")) == sorted(theirs[0].stdout.split("\n"))
    assert ours[1:] == theirs[1:]

    other = named | {"zookeeper.sasl.clientconfig": "Other"}
    assert identities(who_am_i(server.address, other)) == ["sasl: bob"]
    assert "cannot log in" in refusal(who_am_i(server.address, other | {"secret": "wrong"}))
    assert identities(who_am_i(server.address, named | {"zookeeper.sasl.client": "false"})) == []
    assert identities(who_am_i(server.address, server.properties)) == []

    shell = open_shell(server.address, properties=named)
    shell.type("")
    server.kill()
    server.start()
    shell.until("state:SaslAuthenticated")
    assert "sasl: alice" in shell.type("whoami").stdout


def test_a_login_that_the_server_does_not_offer(shared_server, tmp_path):
    named = jaas.write(tmp_path, Client=jaas.user("alice", "hers"))
    assert "cannot log in" in refusal(who_am_i(shared_server.address, named))


def test_kerberos(with_logins, any_server, realm, tmp_path):
    server = with_logins(any_server, realm.jaas_entry(SERVICE), realm.properties)
    alice = [f"sasl: alice@{REALM}"]
    assert identities(who_am_i(server.address, realm.java_login("alice"))) == alice

    by_host = jaas.write(tmp_path, Client=realm.jaas_entry("alice")) | realm.properties
    as_typed = by_host | {"zookeeper.sasl.client.canonicalize.hostname": "false"}
    assert identities(who_am_i(server.address, by_host)) == alice
    assert f"zookeeper/{HOST}" in refusal(who_am_i(server.address, as_typed))
    other_service = by_host | {"zookeeper.sasl.client.username": "nonesuch"}
    assert "nonesuch/localhost" in refusal(who_am_i(server.address, other_service))

    cached = jaas.write(tmp_path, Client=jaas.entry(KERBEROS, useTicketCache="true"))
    tickets = realm.kinit("bob")
    assert identities(who_am_i(server.address, cached, **tickets)) == [f"sasl: bob@{REALM}"]
    no_tickets = tickets | {"KRB5CCNAME": str(tmp_path / "empty")}
    assert "valid ticket" in refusal(who_am_i(server.address, cached, **no_tickets))
