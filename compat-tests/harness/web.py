"""The HTTP ports of either kind of server."""

import http.client
import json
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import software
from harness.ports import HOST
from harness.server import Server, ZooKeeper
from harness.waiting import PATIENCE_SECONDS

PROMETHEUS_PROVIDER = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"
# Rookery takes only 127.0.0.1 for its own machine.
STRANGER = "127.0.0.2"


class ZooKeeperWithHttp(ZooKeeper):
    """With the jars that its AdminServer and its Prometheus provider need."""

    def command(self, flags: list[str], config: Path) -> list[str]:
        pom = software.ROOT / "compat-tests" / "operations" / "pom.xml"
        command = super().command(flags, config)
        command[command.index("-cp") + 1] += f":{software.maven_jars('operations', pom)}/*"
        return command


@dataclass(frozen=True)
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class Site:
    port: int

    def get(
        self,
        path: str,
        headers: Mapping[str, str] | None = None,
        source: str = HOST,
        body: bytes | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> Response:
        """With a body, it is a POST."""
        options: dict[str, Any] = {"timeout": PATIENCE_SECONDS, "source_address": (source, 0)}
        connection = (
            http.client.HTTPSConnection(HOST, self.port, context=tls, **options)
            if tls
            else http.client.HTTPConnection(HOST, self.port, **options)
        )
        try:
            connection.request("GET" if body is None else "POST", path, body, dict(headers or {}))
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())
        finally:
            connection.close()

    def command(self, name: str) -> Any:
        return self.get(f"/commands/{name}").json

    def metrics(self) -> dict[str, float]:
        """By series, such as `fsynctime{quantile="0.5"}`."""
        lines = self.get("/metrics").text.replace(",}", "}").splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in pairs}


def open_admin_port(server: Server) -> Site:
    """For a server that is not started yet, like the next."""
    port = server.ports.reserve()
    server.configure(
        {"admin.enableServer": "true", "admin.serverAddress": HOST, "admin.serverPort": port}
    )
    return Site(port)


def open_metrics_port(server: Server) -> Site:
    port = server.ports.reserve()
    settings = {"className": PROMETHEUS_PROVIDER, "httpHost": HOST, "httpPort": port}
    server.configure({f"metricsProvider.{key}": value for key, value in settings.items()})
    return Site(port)


def mntr(server: Server) -> dict[str, str]:
    pairs = (line.split("\t") for line in server.word("mntr").splitlines())
    return {name.removeprefix("zk_"): value for name, value in pairs}
