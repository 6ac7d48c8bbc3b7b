"""Digest identities, and the super user who can read every test's tree."""

import base64
import hashlib

from harness import requests
from harness.jute import Acl


def digest_id(credential: str) -> str:
    digest = base64.b64encode(hashlib.sha1(credential.encode()).digest()).decode()
    return f"{credential.partition(':')[0]}:{digest}"


def digest_acl(credential: str, perms: int = requests.ALL) -> Acl:
    return Acl(perms, "digest", digest_id(credential))


def login(credential: str) -> requests.Request:
    return requests.auth("digest", credential.encode())


SUPER = "super:secret"
SUPER_PROPERTIES = {"zookeeper.DigestAuthenticationProvider.superDigest": digest_id(SUPER)}
