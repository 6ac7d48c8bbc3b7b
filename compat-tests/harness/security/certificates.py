"""Certificates and stores, made by openssl and keytool."""

import itertools
import ssl
from dataclasses import dataclass
from pathlib import Path

from harness import software
from harness.ports import HOST
from harness.security.commands import run

PASSWORD = "store-password-7f3a"
LOOPBACK_NAMES = f"DNS:localhost,IP:{HOST}"
EC = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
RSA = ("-newkey", "rsa:2048")


def openssl(*arguments: object) -> None:
    run(software.require("openssl", "openssl"), *arguments)


def keytool(store: Path, *arguments: object) -> None:
    """Works on a store whose extension gives its format."""
    program = software.require("keytool", "default-jre-headless")
    flags = [f"-J{flag}" for flag in software.LIGHT_JVM]
    format_ = {".jks": "JKS", ".p12": "PKCS12"}[store.suffix]
    options = ("-keystore", store, "-storetype", format_, "-storepass", PASSWORD, "-noprompt")
    run(program, *flags, *arguments, *options)


def trust_store(certificate: Path, extension: str) -> Path:
    store = certificate.with_suffix(f".trust.{extension}")
    if store.exists():
        return store
    if extension == "pem":
        store.write_bytes(certificate.read_bytes())
    else:
        keytool(store, "-importcert", "-alias", "trusted", "-file", certificate)
    return store


def self_signed(store: Path, subject: str) -> Path:
    """Makes a key store as ZooKeeper's manual does, and returns its exported certificate."""
    certificate = store.with_suffix(".crt")
    key = ("-alias", "own", "-keyalg", "RSA", "-keysize", 2048, "-keypass", PASSWORD)
    keytool(store, "-genkeypair", *key, "-dname", subject, "-ext", f"san={LOOPBACK_NAMES}")
    keytool(store, "-exportcert", "-rfc", "-alias", "own", "-file", certificate)
    return certificate


@dataclass(frozen=True)
class Identity:
    """A certificate and its key, both in PEM."""

    certificate: Path
    key: Path

    @property
    def der(self) -> bytes:
        return ssl.PEM_cert_to_DER_cert(self.certificate.read_text())

    def store(self, extension: str = "pem") -> Path:
        """A key store under PASSWORD: `jks`, `p12` or `pem`."""
        store, password = self.key.with_suffix(f".{extension}"), f"pass:{PASSWORD}"
        if store.exists():
            return store
        if extension == "jks":
            source = ("-srckeystore", self.store("p12"), "-srcstorepass", PASSWORD)
            keytool(store, "-importkeystore", *source)
        elif extension == "p12":
            pair = ("-in", self.certificate, "-inkey", self.key)
            openssl("pkcs12", "-export", *pair, "-passout", password, "-out", store)
        else:
            # Java cannot read the newer PBES2 in a PEM file.
            cipher = ("-v1", "PBE-SHA1-3DES", "-passout", password)
            openssl("pkcs8", "-topk8", "-in", self.key, *cipher, "-out", store)
            store.write_text(store.read_text() + self.certificate.read_text())
        return store


class Authority:
    """All have the same name, so that only a signature tells them apart."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._numbers = itertools.count(1)
        self.certificate, key = directory / "ca.crt", directory / "ca.key"
        files = ("-keyout", key, "-out", self.certificate)
        openssl("req", "-x509", *EC, "-nodes", "-subj", "/CN=Test CA", *files)
        (directory / "index").touch()
        (directory / "ca.cnf").write_text(
            f"[ca]\ndefault_ca = own\n[own]\ncertificate = {self.certificate}\n"
            f"private_key = {key}\ndatabase = {directory}/index\nnew_certs_dir = {directory}\n"
            "rand_serial = yes\ndefault_md = sha256\ndefault_days = 30\ndefault_crl_days = 30\n"
            "unique_subject = no\ncopy_extensions = copy\npolicy = any\n"
            "[any]\ncommonName = supplied\n"
        )

    def _ca(self, *arguments: object) -> None:
        openssl("ca", "-batch", "-config", self._directory / "ca.cnf", *arguments)

    def trust_store(self, extension: str = "pem") -> Path:
        return trust_store(self.certificate, extension)

    def issue(
        self,
        subject: str,
        names: str = LOOPBACK_NAMES,
        key_type: tuple[str, ...] = EC,
        expired: bool = False,
    ) -> Identity:
        """The subject is in openssl's form, such as `/O=Example/CN=alice`."""
        stem = self._directory / f"issued-{next(self._numbers)}"
        certificate, key, request = map(stem.with_suffix, (".crt", ".key", ".csr"))
        fields = ("-utf8", "-subj", subject, "-addext", f"subjectAltName={names}")
        openssl("req", "-new", *key_type, "-nodes", *fields, "-keyout", key, "-out", request)
        dates = ("-startdate", "200101000000Z", "-enddate", "200201000000Z") if expired else ()
        self._ca("-preserveDN", "-notext", *dates, "-in", request, "-out", certificate)
        return Identity(certificate, key)

    def revoke(self, identity: Identity) -> Path:
        """Returns the revocation list, which is always the same file."""
        file = self._directory / "revoked.crl"
        self._ca("-revoke", identity.certificate)
        self._ca("-gencrl", "-out", file)
        return file
