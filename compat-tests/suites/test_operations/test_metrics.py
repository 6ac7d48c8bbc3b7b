"""The metrics count what happens, and Prometheus can answer all that conf/ asks of it."""

import json
import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlencode

import pytest

from harness import replicas, software, web
from harness.client import Client
from harness.ports import HOST
from harness.requests import Flags, Op, auth, create, delete, read, set_data, set_watches
from harness.security import tls
from harness.security.certificates import Authority
from harness.waiting import wait_until

CONF = software.ROOT / "conf"


def test_traffic_is_counted_exactly(new_server, subject):
    settings = {"enforceQuota": "true", "metricsProvider.jmxPrefix": "zookeeper_"}
    server = new_server(subject, settings)
    site = web.open_metrics_port(server)
    with Client(server.start()) as client:
        client.call(read(Op.EXISTS, '/q"', True))
        client.run([create('/q"', b"12345"), *[read(Op.GET_DATA, '/q"', True)] * 10])
        client.run([read(Op.GET_CHILDREN, "/", True), set_data('/q"', b"1")])
        quota = '/zookeeper/quota/q"'
        client.run(
            [
                create(quota),
                create(f"{quota}/zookeeper_limits", b"count=-1,bytes=-1=;countHardLimit=1"),
            ]
        )
        client.must(create(f"{quota}/zookeeper_stats"))
        assert client.call(create('/q"/over')).error == -125
        client.run([create("/gone"), read(Op.EXISTS, "/gone", True), delete("/gone")])
        seen = site.metrics()
    key = r'{key="q\""}'
    wanted = {
        "packets_received": 22,
        "packets_sent": 26,
        "zookeeper_packetsreceived": 22,
        "readlatency_count": 13,
        "updatelatency_count": 9,
        "proposal_count": 9,
        "commit_count": 9,
        "connection_request_count": 1,
        f"read_per_namespace_sum{key}": 10 * (3 + 5 + 68),
        f"write_per_namespace_sum{key}": 3 + 5 + 3 + 1,
        f"quota_exceeded_error_per_namespace{key}": 1,
        f"quota_count_limit_per_namespace{key}": 1,
        f"quota_bytes_usage_per_namespace{key}": 1,
    } | {f"node_{it}_watch_count_sum": 1 for it in ["created", "deleted", "changed", "children"]}
    assert {name: seen[name] for name in wanted} == wanted
    for name in [
        "readlatency_sum",
        "updatelatency_sum",
        "fsynctime_sum",
        "watch_bytes",
        "dbinittime_sum",
    ]:
        assert seen[name] > 0, name
    assert seen["process_resident_memory_bytes"] == pytest.approx(server.memory("VmRSS"), rel=0.3)


def test_trouble_is_counted(new_server, subject):
    settings = {
        "tickTime": 50,
        "maxClientCnxns": 2,
        "nio.sessionlessCnxnTimeout": 300,
        "ensembleAuthName": "a",
    }
    provider = "org.apache.zookeeper.server.auth.EnsembleAuthenticationProvider"
    server = new_server(subject, settings | {"authProvider.1": provider})
    site = web.open_metrics_port(server)
    server.start()
    logins = [("ensemble", b"a"), ("ensemble", b""), ("ensemble", b"b"), ("unknown", b"")]
    for request in [*(auth(*login) for login in logins), create("/large", bytes(2 << 20))]:
        with Client(server) as client, suppress(ConnectionError):
            client.call(request)
        wait_until(lambda: not site.metrics()["num_alive_connections"], "the connection to close")
    silent = [socket.create_connection((HOST, server.port)) for _ in range(3)]
    assert [stream.recv(1) for stream in silent] == [b""] * 3
    wait_until(lambda: site.metrics()["stale_sessions_expired"] == 5, "the sessions to expire")
    seen = site.metrics()
    once = "ensemble_auth_success ensemble_auth_skip ensemble_auth_fail auth_failed_count"
    once += " large_requests_rejected connection_rejected"
    wanted = dict.fromkeys(once.split(), 1) | {"sessionless_connections_expired": 2}
    assert {name: seen[name] for name in wanted} == wanted
    assert re.search(r"session 0x1[0-9a-f]+\): a frame announces 2097\d+ bytes", server.log())
    assert f"Refused a connection from {HOST}" in server.log()


def queries():
    """Alerts lose their thresholds, so that a healthy server gives them data."""
    panels = json.loads((CONF / "grafana-dashboard.json").read_text())["panels"]
    asked = [target["expr"] for panel in panels for target in panel["targets"]]
    asked = [it.replace("$instance", ".+").replace("$__rate_interval", "1m") for it in asked]
    rules = (CONF / "alerts.yml").read_text()
    alerts = re.findall(r"expr: (.*) (?:[<>]|==) [\d.]+$", rules, re.M)
    assert len(alerts) == rules.count("- alert:")
    return asked + alerts


def test_prometheus_answers_the_dashboard_and_the_rules(new_cluster, subject, tmp_path):
    authority = Authority(tmp_path)
    stores = tls.stores(authority.issue("/CN=server").store(), authority.trust_store())
    ensemble = new_cluster([subject] * 3, stores | {"client.portUnification": "true"})
    sites = [web.open_metrics_port(server) for server in ensemble.servers]
    job = {
        "job_name": "rookery",
        "static_configs": [{"targets": [f"{HOST}:{it.port}" for it in sites]}],
    }
    often = {"scrape_interval": "250ms", "evaluation_interval": "250ms"}
    config = {"global": often, "rule_files": [str(CONF / "alerts.yml")], "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    prometheus = web.Site(ensemble.servers[0].ports.reserve())
    command = [
        software.unpacked("prometheus") / "usr/bin/prometheus",
        "--config.file=prometheus.yml",
    ]
    command += ["--storage.tsdb.path=series", f"--web.listen-address={HOST}:{prometheus.port}"]

    def values(query):
        with suppress(ConnectionError, json.JSONDecodeError):
            answer = prometheus.get(f"/api/v1/query?{urlencode({'query': query})}").json
            return [
                float(it["value"][1]) for it in answer["data"]["result"] if it["value"][1] != "NaN"
            ]

    def unanswered():
        for client in clients:
            client.run([create("/work/n-", flags=Flags.SEQUENTIAL), read(Op.GET_DATA, "/work")])
        left[:] = [query for query in left if not values(query)]
        return left

    ensemble.start()
    clients, left = [Client(server) for server in ensemble.servers], queries()
    clients[0].must(create("/work"))
    with subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            with suppress(TimeoutError):
                wait_until(lambda: not unanswered(), "data for every query", 0.2)
            assert left == []
            assert values("rookery_certificate_expiry_seconds")[0] == pytest.approx(
                time.time() + 30 * 86400, abs=600
            )
            for name in ["election_time", "unavailable_time", "proposal_ack_creation_latency"]:
                assert all(site.metrics()[f"{name}_count"] > 0 for site in sites), name
            leader = sites[ensemble.servers.index(ensemble.leader())]
            for server in ensemble.in_mode("follower"):
                assert web.mntr(server)["follower_sync_time_count"] != "0.0"
                server.kill()
            wait_until(lambda: values('ALERTS{alertname="RookeryWithoutQuorum"}'), "the alert")
            assert leader.metrics()["quit_leading_due_to_disloyal_voter"] >= 1
        finally:
            process.kill()
            for client in clients:
                client.disconnect()


@pytest.mark.full
def test_a_million_watches_are_listed_while_requests_go_on(new_server, subject):
    server = new_server(subject, {"maxSessionTimeout": 600_000}).start()
    with Client(server, timeout=600_000) as watcher, replicas.session(server) as client:
        for start in range(0, 1_000_000, 50_000):
            paths = [f"/watched/{number}" for number in range(start, start + 50_000)]
            watcher.must(set_watches(0, [], paths, []))
        with ThreadPoolExecutor() as pool:
            listing, answered = pool.submit(server.word, "wchp"), 0
            while not listing.done():
                client.run([set_data("/", b""), read(Op.GET_DATA, "/zookeeper", True)])
                answered += 1
        assert listing.result().count("/watched/") == 1_000_000
        assert answered > 10
