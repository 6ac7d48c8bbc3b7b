"""The settings that turn TLS on, and bare TLS connections."""

import socket
import ssl
from pathlib import Path

from harness.ports import HOST
from harness.security.certificates import PASSWORD, Authority, Identity
from harness.server import Server
from harness.waiting import PATIENCE_SECONDS

# ZooKeeper has TLS for clients only on Netty.
NETTY = {"serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory"}


def stores(keys: Path | None, trusted: Path, prefix: str = "ssl") -> dict[str, str]:
    files = {"keyStore": keys, "trustStore": trusted}
    return {
        f"{prefix}.{store}.{key}": str(value)
        for store, file in files.items()
        if file
        for key, value in (("location", file), ("password", PASSWORD))
    }


def java_login(keys: Path | None, trusted: Path) -> dict[str, str]:
    """The properties with which a Java client connects."""
    return stores(keys, trusted, "zookeeper.ssl") | {
        "zookeeper.client.secure": "true",
        "zookeeper.clientCnxnSocket": "org.apache.zookeeper.ClientCnxnSocketNetty",
    }


def open_secure_port(server: Server) -> int:
    """Adds a secureClientPort to a server that is not started yet."""
    port = server.ports.reserve()
    server.configure({"secureClientPort": port, "secureClientPortAddress": HOST, **NETTY})
    return port


def context(authority: Authority, identity: Identity | None) -> ssl.SSLContext:
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    made.load_verify_locations(authority.certificate)
    if identity:
        made.load_cert_chain(identity.certificate, identity.key)
    return made


def dial(port: int, secured_by: ssl.SSLContext | None = None) -> socket.socket:
    stream = socket.create_connection((HOST, port), PATIENCE_SECONDS)
    return secured_by.wrap_socket(stream, server_hostname=HOST) if secured_by else stream


def negotiate(port: int, secured_by: ssl.SSLContext) -> tuple[str | None, str] | None:
    """The protocol and cipher suite over which the server answers, if it does."""
    try:
        with dial(port, secured_by) as stream:
            assert isinstance(stream, ssl.SSLSocket)
            protocol, suite = stream.version(), stream.cipher()
            # Under TLS 1.3 a client hears of its refusal only when it reads.
            stream.sendall(b"ruok")
            return (protocol, suite[0]) if suite and stream.recv(4) == b"imok" else None
    except ssl.SSLError, ConnectionError:
        return None


def certificate_of(port: int, secured_by: ssl.SSLContext) -> bytes | None:
    with dial(port, secured_by) as stream:
        assert isinstance(stream, ssl.SSLSocket)
        return stream.getpeercert(binary_form=True)
