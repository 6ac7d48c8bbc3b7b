"""What the admin port gives to whom."""

import base64
import json
import socket
import ssl
from http.client import HTTPException

import pytest

from harness import offline, web
from harness.client import Client
from harness.ensemble import Member
from harness.identities import SUPER, SUPER_PROPERTIES, digest_acl, digest_id, login
from harness.jute import Acl
from harness.ports import HOST
from harness.requests import ALL, Flags, Op, create, read, set_acl
from harness.security import tls
from harness.security.certificates import PASSWORD, Authority
from harness.waiting import wait_until

PRIVATE = ["cons", "dump", "envi", "icfg", "sysp", "wchc", "wchp", "srst", "crst", "orst", "stmk"]
EVERYONE = Acl(ALL, "world", "anyone")


def as_user(credential):
    return {"Authorization": f"digest {credential}"}


@pytest.fixture
def served(new_server, subject):
    settings = {"ssl.keyStore.password": "hush-1", "ssl.keystore.pasword": "hush-2"}
    server = new_server(subject, settings | {"admin.rateLimiterIntervalInMS": 0}, SUPER_PROPERTIES)
    site = web.open_admin_port(server)
    with Client(server.start()) as client:
        client.run([create("/classified"), create("/classified/e", flags=Flags.EPHEMERAL)])
        client.must(read(Op.GET_DATA, "/classified", True))
        yield server, site, client


def everything(site, **how):
    names = [link.split("<")[0] for link in site.get("/commands").text.split('">')[1:]]
    paths = [f"/commands/{name}" for name in names if "reset" not in name and name != "snapshot"]
    return "".join(site.get(path, **how).text for path in [*paths, "/metrics", "/status.json"])


def test_a_stranger_gets_statistics_but_no_path_client_or_secret(served):
    server, site, client = served
    trusted = everything(site)
    address = site.command("cons")["connections"][0]["remote_socket_address"]
    for secret in ["classified", address, str(client.session.session_id), str(server.data_dir)]:
        assert secret in trusted
        assert secret not in everything(site, source=web.STRANGER)
    assert "hush" not in trusted
    assert digest_id(SUPER) not in trusted
    assert site.get("/commands/mntr", source=web.STRANGER).json["znode_count"] == 7
    for name in PRIVATE:
        assert site.get(f"/commands/{name}", source=web.STRANGER).status == 401, name


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.test"},
        {"X-Forwarded-For": HOST},
        {"Sec-Fetch-Site": "cross-site"},
        {"Origin": "http://other.test"},
        {"Origin": "null"},
    ],
)
def test_a_proxy_or_a_web_page_on_loopback_is_a_stranger(served, headers):
    assert served[1].get("/commands/dump", headers).status == 401


@pytest.mark.parametrize("name", ["dump", "snapshot"])
def test_from_afar_only_a_named_identity_counts(served, name):
    _, site, client = served

    def status(headers, source=web.STRANGER):
        return site.get(f"/commands/{name}", headers, source).status

    assert status(as_user("invented:x"), HOST) == 200
    assert status(as_user("invented:x")) == 403
    assert status({"Authorization": "nothing x"}) == 401
    assert status(as_user(SUPER)) == 200
    assert status({"Authorization": f"Basic {base64.b64encode(SUPER.encode()).decode()}"}) == 200
    for origin, expected in [(f"http://{HOST}:{site.port}", 200), ("http://other.test", 403)]:
        assert status(as_user(SUPER) | {"Origin": origin}) == expected
    almost = digest_acl("reader:x", ALL - 8)
    client.must(
        set_acl("/", [EVERYONE, almost, digest_acl("owner:x"), Acl(ALL, "ip", "127.0.0.3")])
    )
    assert [status(as_user(user)) for user in ["owner:x", "owner:y", "reader:x"]] == [200, 403, 403]
    assert status({"Authorization": "ip"}, "127.0.0.3") == 200
    assert status({"Authorization": "ip", "X-Forwarded-For": "127.0.0.3"}) == 403


def test_even_on_loopback_a_snapshot_needs_every_permission_on_the_root(served):
    _, site, client = served
    client.run([login("owner:x"), set_acl("/", [Acl(1, "world", "anyone"), digest_acl("owner:x")])])
    asked = [{}, as_user("other:x"), as_user("owner:x")]
    assert [site.get("/commands/snapshot", each).status for each in asked] == [401, 403, 200]
    assert site.get("/commands/restore", as_user("other:x"), body=b"x").status == 403


def test_https(new_server, subject, tmp_path):
    authority = Authority(tmp_path)
    stores = tls.stores(
        authority.issue("/CN=server").store(), authority.trust_store(), "ssl.quorum"
    )
    settings = {"admin.forceHttps": "true", "admin.needClientAuth": "true"}
    server = new_server(
        subject, stores | settings | {"X509AuthenticationProvider.superUser": "CN=a"}
    )
    server.configure(
        {"authProvider.1": "org.apache.zookeeper.server.auth.X509AuthenticationProvider"}
    )
    site = web.open_admin_port(server)
    server.start()
    for name, status in [("a", 200), ("b", 403)]:
        secured = tls.context(authority, authority.issue(f"/CN={name}"))
        answer = site.get("/commands/sysp", {"Authorization": "x509"}, web.STRANGER, tls=secured)
        assert answer.status == status
        assert PASSWORD not in answer.text
    for refused in [None, tls.context(authority, None)]:
        with pytest.raises((ssl.SSLError, ConnectionError, HTTPException)):
            site.get("/live", tls=refused)

    (tmp_path / "login").write_text("x509\n")
    stores = tls.stores(authority.issue("/CN=a").store(), authority.trust_store(), "zookeeper.ssl")
    options = [tmp_path / "backup", "--auth-file", tmp_path / "login"]
    options += [f"-D{key}={value}" for key, value in stores.items()]
    assert "try https" in offline.run("backup", f"http://{HOST}:{site.port}", *options).stderr
    assert offline.report("backup", f"https://{HOST}:{site.port}", *options)["nodes"] == 4


def test_one_address_cannot_take_every_connection(served):
    site = served[1]
    idle = [
        socket.create_connection((HOST, site.port), source_address=(web.STRANGER, 0))
        for _ in range(40)
    ]
    assert idle[-1].recv(1) == b""
    assert site.get("/ready", source="127.0.0.3").status == 200
    for stream in idle:
        stream.close()


def test_a_chosen_admin_port_that_is_taken_stops_the_server(new_server, subject):
    server = new_server(subject)
    with socket.create_server((HOST, web.open_admin_port(server).port)):
        server.launch()
        assert server.process.wait(60) == 4
    assert "cannot listen for the AdminServer" in server.log()


def test_the_default_admin_port_may_be_taken(new_server, subject):
    address = "127.0.80.80"
    server = new_server(subject, {"admin.enableServer": None, "admin.serverAddress": address})
    with socket.create_server((address, 8080)):
        assert server.start().mode() == "standalone"
    assert "Going on without HTTP" in server.log()


def test_the_log_says_why_in_json(new_ensemble, subject, monkeypatch):
    monkeypatch.setenv("ROOKERY_LOG_FORMAT", "json")
    ensemble = new_ensemble([Member(subject)] * 3).start()
    leader, follower = ensemble.leader(), ensemble.in_mode("follower")[0]
    with Client(follower) as client:
        closed = f"(session {client.session.session_id:#x}): the client closed it"
    wait_until(lambda: closed in follower.log(), "the cause of the close")
    leader.kill()
    wait_until(lambda: "because the link to leader" in follower.log(), "the cause of the election")
    lines = [json.loads(line) for line in follower.log().splitlines()[1:-1]]
    assert {"timestamp", "level", "message"} <= lines[0].keys()
