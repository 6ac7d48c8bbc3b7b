"""JAAS files, and the settings that turn SASL on."""

import tempfile
from pathlib import Path

PROVIDERS = "org.apache.zookeeper.server.auth"
SASL_ACLS = {"authProvider.sasl": f"{PROVIDERS}.SASLAuthenticationProvider"}
SASL_REQUIRED = {"sessionRequireClientSASLAuth": "true"}
PEER_SASL = {
    "quorum.auth.enableSasl": "true",
    "quorum.auth.learnerRequireSasl": "true",
    "quorum.auth.serverRequireSasl": "true",
}
# ZooKeeper refuses DIGEST-MD5 without this.
NO_FIPS = {"zookeeper.fips-mode": "false"}


def entry(module: str, **options: object) -> str:
    pairs = " ".join(f'{key}="{value}"' for key, value in options.items())
    return f"{module} required {pairs};"


def users(**passwords: str) -> str:
    """The entry of one who accepts DIGEST-MD5 logins."""
    options = {f"user_{name}": password for name, password in passwords.items()}
    return entry(f"{PROVIDERS}.DigestLoginModule", **options)


def user(name: str, password: str) -> str:
    """The entry of one who logs in by DIGEST-MD5."""
    return entry(f"{PROVIDERS}.DigestLoginModule", username=name, password=password)


def keytab(file: Path, principal: str, **more: object) -> str:
    options = {"useKeyTab": "true", "keyTab": file, "storeKey": "true", "useTicketCache": "false"}
    module = "com.sun.security.auth.module.Krb5LoginModule"
    return entry(module, **options, principal=principal, **more)


def write(directory: Path, **sections: str) -> dict[str, str]:
    """Writes a new file, and returns the property that names it."""
    with tempfile.NamedTemporaryFile("w", dir=directory, suffix=".jaas", delete=False) as file:
        file.writelines(f"{name} {{\n  {body}\n}};\n" for name, body in sections.items())
    return {"java.security.auth.login.config": file.name}
