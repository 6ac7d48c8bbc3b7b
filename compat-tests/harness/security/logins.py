"""SASL on the raw-socket client, where the server's exact answers show."""

from typing import Any

from puresasl.client import SASLClient

from harness.client import Client
from harness.replies import Error, Reply
from harness.requests import Op, Request, sasl

# Its process() turns each challenge into a response.
Mechanism = Any


def digest_options(name: str, password: str) -> dict[str, str]:
    """As kazoo takes them."""
    return {"mechanism": "DIGEST-MD5", "username": name, "password": password}


def digest(name: str, password: str) -> Mechanism:
    return SASLClient("zk-sasl-md5", "zookeeper", **digest_options(name, password))


def peer_digest(name: str, password: str) -> Mechanism:
    return SASLClient("zk-quorum-sasl-md5", "zookeeper-quorum", **digest_options(name, password))


def gssapi(service: str) -> Mechanism:
    """Uses the ticket cache that the environment names."""
    name, host = service.split("/")
    return SASLClient(host, name, mechanism="GSSAPI")


def log_in(client: Client, mechanism: Mechanism) -> Reply:
    """Returns the server's last reply."""
    token = mechanism.process(None)
    while True:
        reply = client.call(sasl(token or b""))
        if reply.error != Error.OK or reply.body == (None,) or mechanism.complete:
            return reply
        token = mechanism.process(reply.body[0])
        if mechanism.complete and not token:
            return reply


def who_am_i(client: Client) -> list[str]:
    return sorted(f"{scheme}:{name}" for scheme, name in client.must(Request(Op.WHO_AM_I))[0])
