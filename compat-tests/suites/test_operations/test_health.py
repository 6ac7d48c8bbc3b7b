"""The probes, `rookery status` and the status page."""

import itertools
import json
import os
import re
import subprocess
from html import unescape

import pytest

from harness import replicas, software, web
from harness.client import Client
from harness.ensemble import Member
from harness.ports import HOST, Ports
from harness.requests import Op, create, read, set_data
from harness.server import ZooKeeper
from harness.waiting import PATIENCE_SECONDS, wait_until

MARKUP = "<img src=x onerror=document.write(1)>"


def status(*arguments):
    command = [software.rookery_binary(), "status", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)


def probes(site):
    paths = "/live", "/ready", "/safe-to-stop"
    return [site.get(path, source=web.STRANGER).status for path in paths]


def test_probes_and_status_follow_a_mixed_ensemble(new_cluster, subject):
    ensemble = new_cluster([subject, subject, ZooKeeper(), Member(subject, observer=True)])
    follower, leader, java, observer = ensemble.servers
    sites = [web.open_admin_port(server) for server in (follower, leader, observer)]
    ensemble.start_under(leader)
    assert [probes(site) for site in sites] == [[200, 200, 200]] * 3
    with Client(follower):
        table = [re.split(r"  +", line) for line in status(java.address).stdout.splitlines()]
    assert table[0] == ["ID", "ADDRESS", "ROLE", "IMPLEMENTATION", "ZXID", "LAG", "CONNECTIONS"]
    assert [(*row[:3], row[3].split()[0]) for row in table[1:]] == [
        ("1", follower.address, "follower", "Rookery"),
        ("2", leader.address, "leader", "Rookery"),
        ("3", java.address, "follower", "ZooKeeper"),
        ("4", observer.address, "observer", "Rookery"),
    ]
    assert (table[1][6], table[2][5]) == ("1", "0")

    # The leader has not noticed yet.
    java.pause()
    assert probes(sites[1]) == [200, 200, 503]
    java.kill()
    assert [probes(site)[2] for site in sites] == [503, 503, 200]
    rows = json.loads(status(leader.address, "--json").stdout)
    assert [row["state"] for row in rows] == ["serving", "serving", "unreachable", "serving"]

    follower.kill()
    wait_until(lambda: probes(sites[1]) == [200, 503, 503], "the leader to be unready")
    answer = status(leader.address)
    assert (answer.returncode, "not serving" in answer.stdout) == (1, True)


def test_a_standalone_server_is_never_safe_to_stop(new_server, subject):
    server = new_server(subject)
    site = web.open_admin_port(server)
    answer = status(server.start().address)
    assert (answer.returncode, "standalone" in answer.stdout) == (0, True)
    assert probes(site) == [200, 200, 503]


@pytest.mark.parametrize("arguments", [["{free}"], ["host:port"], ["--local", "/no/such/file"]])
def test_status_fails_in_one_line(arguments):
    ports = Ports()
    answer = status(*(each.format(free=f"{HOST}:{ports.reserve()}") for each in arguments))
    ports.release()
    assert answer.returncode != 0
    assert (answer.stdout, answer.stderr.split("\n\n")[0].strip().count("\n")) == ("", 0)


def render(url, profile):
    """The page's markup once it has polled a few times."""
    command = [software.require("chromium", "chromium"), "--headless", "--disable-gpu"]
    command += ["--no-first-run", "--disable-background-networking", "--disable-component-update"]
    command += [
        "--no-proxy-server",
        f"--host-resolver-rules=MAP afar.test {HOST}, MAP * ~NOTFOUND, EXCLUDE {HOST}",
    ]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    command += [f"--user-data-dir={profile}", "--virtual-time-budget=5000", "--dump-dom", url]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


def cells(page, table):
    rows = re.search(f'<tbody id="{table}">(.*?)</tbody>', page, re.S)[1].split("</tr>")[:-1]
    texts = (re.findall(r"<td.*?>(.*?)</td>", row) for row in rows)
    return [[unescape(re.sub("<.*?>", "", text)) for text in row] for row in texts]


def test_the_page(new_cluster, subject, tmp_path):
    ensemble = new_cluster([subject] * 3)
    server = ensemble.servers[0]
    site = web.open_admin_port(server)
    ensemble.start_under(ensemble.servers[1])
    with Client(server) as client:
        client.run([create("/small"), create("/small/a"), create(f"/{MARKUP}")])
        client.run(create(f"/{MARKUP}/{number}", bytes(1024)) for number in range(100))
    work = itertools.cycle([set_data("/small", b""), read(Op.GET_DATA, "/small")])
    with replicas.load(server, work, 10):
        page = render(f"http://{HOST}:{site.port}/", tmp_path / "near")
    assert [row[2] for row in cells(page, "members")] == ["follower", "leader", "follower"]
    assert cells(page, "subtrees")[0] == [f"/{MARKUP}", "101", "100.2 KiB"]
    assert "<img" not in page
    assert cells(page, "clients")[0][0].startswith(HOST)
    assert len(re.findall(r'<path class="(?:reads|writes)" d="M[^"]*L', page)) == 4

    page = render(f"http://afar.test:{site.port}/", tmp_path / "afar")
    assert len(cells(page, "members")) == 3
    assert cells(page, "subtrees") == cells(page, "clients") == []
    assert '<p id="withheld" class="wide faint">' in page


def test_members_whose_lines_lack_client_ports(new_cluster, subject):
    ensemble = new_cluster([subject] * 3)
    lines = {peer.key: peer.value.partition(";")[0] for peer in ensemble.peers.values()}
    sites = [web.open_admin_port(server) for server in ensemble.servers]
    for server in ensemble.servers:
        server.configure(lines)
    ensemble.start_under(ensemble.servers[1])
    answer = status(ensemble.connect_string)
    assert re.findall("leader|follower", answer.stdout) == ["follower", "leader", "follower"]
    # A follower must not take its own answer for the others'.
    assert [probes(site)[2] for site in sites] == [503, 200, 503]
