"""A server that cannot be as secure as it was told to be stops, and says why."""

import pytest

from harness.security import jaas, tls
from harness.security.kdc import REALM, SERVICE
from harness.waiting import PATIENCE_SECONDS


def last_words(server):
    server.launch()
    assert server.process.wait(PATIENCE_SECONDS) > 0
    return server.log()


@pytest.fixture(params=["ssl", "ssl.quorum"])
def refusal(request, new_tls_server, new_cluster, rookery, ca, own):
    """The log of a server with these changes to its TLS settings, for clients or for peers."""

    def log(changes):
        settings = tls.stores(own.store(), ca.trust_store(), request.param)
        settings |= {f"{request.param}.{key}": value for key, value in changes.items()}
        if request.param == "ssl":
            return last_words(new_tls_server(rookery, settings)[0])
        return last_words(new_cluster([rookery] * 3, settings | {"sslQuorum": "true"}).servers[0])

    return log


@pytest.mark.parametrize("extension", ["jks", "p12", "pem"])
def test_a_wrong_password(refusal, own, extension):
    log = refusal({"keyStore.location": own.store(extension), "keyStore.password": "mistyped"})
    assert f"{own.store(extension)}: the password is wrong" in log
    assert "mistyped" not in log


@pytest.mark.parametrize("key", ["keyStore.location", "trustStore.location", "crlFile"])
def test_an_unreadable_store(refusal, tmp_path, key):
    file = tmp_path / "store.jks"
    assert f"{file}: cannot read it" in refusal({key: file})
    file.write_text("not a store")
    assert f"{file}: it " in refusal({key: file})


def test_an_expired_certificate(refusal, expired):
    log = refusal({"keyStore.location": expired.store()})
    assert f'{expired.store()}: the certificate "CN=alice,O=Example" expired on' in log


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("ocsp", "true", "ocsp=true is not supported"),
        ("crl", "true", "needs a revocation list file"),
        ("trustStore.location", None, "needs a trust store"),
        ("keyStore.type", "BCFKS", "BCFKS is not supported"),
        ("context.supplier.class", "com.example.Hardware", "context.supplier.class"),
    ],
)
def test_what_tls_cannot_do(refusal, key, value, cause):
    assert cause in refusal({key: value})


@pytest.mark.parametrize("name", [f"{jaas.PROVIDERS}.KeyAuthenticationProvider", "com.example.Own"])
def test_an_unknown_provider(new_server, rookery, name):
    assert name in last_words(new_server(rookery, {"authProvider.1": name}))


def test_a_missing_keytab_entry(new_server, rookery, kdc, tmp_path):
    keytab, principal = kdc.keytab("alice"), f"{SERVICE}@{REALM}"
    named = jaas.write(tmp_path, Server=jaas.keytab(keytab, principal))
    log = last_words(new_server(rookery, {}, named | kdc.properties))
    assert any(str(keytab) in line and principal in line for line in log.splitlines()), log


def test_a_missing_jaas_file(new_server, rookery, tmp_path):
    file = tmp_path / "absent.jaas"
    assert str(file) in last_words(
        new_server(rookery, {}, {"java.security.auth.login.config": file})
    )
