"""Each word and command answers in ZooKeeper's shape, standalone and in each role."""

import re
import socket
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from harness import web
from harness.client import Client
from harness.ensemble import Ensemble, Member
from harness.requests import Flags, Op, create, read, set_data
from harness.server import Server
from harness.waiting import wait_until

ROLES = ["standalone", "leader", "follower", "observer"]
WORDS = "ruok isro srvr stat conf cons dump wchs wchc wchp dirs hash gtmk".split()  # noqa: SIM905
VERSION = r"3\.9\.\d+-[A-Za-z0-9.-]+, built on \d{4}-\d\d-\d\d \d\d:\d\d UTC"
# Rookery has no such parts, or they are the JVM's.
INTERNALS = re.compile(
    r"jvm_|prep_process|sync_process|commit_?proc|final_proc|session_queue|om_|dead_watcher"
    r"|response_packet_|outstanding_changes_|learner_|netty_|socket_closing|_committed_time"
    r"|request_commit_queued|proposal_process|close_session_prep|inflight_|_ack_latency(?<!m_ack_latency)"
    r"|stale_re|request_throttle|connection_token|insecure_admin|cnxn_closed|startup_txns_load_time"
)


class Subject(NamedTuple):
    server: Server
    site: web.Site


def launch(cleanup, directory, kind):
    """The observer has the Prometheus provider, which changes `mntr`."""
    members = [Member(kind), Member(kind), Member(kind, observer=True)]
    ensemble = cleanup.enter_context(Ensemble(directory, members))
    alone = cleanup.enter_context(Server(directory / "alone", kind))
    subjects = [Subject(each, web.open_admin_port(each)) for each in [alone, *ensemble.servers]]
    metrics = web.open_metrics_port(ensemble.servers[2])
    for subject in subjects:
        subject.server.launch()
    return subjects, metrics


def populate(cleanup, subjects):
    by_role = {subject.server.wait_for_mode(): subject for subject in subjects}
    for role in ROLES:
        client = cleanup.enter_context(Client(by_role[role].server))
        client.sync()
        client.call(create("/a", b"data"))
        client.run([create("/a/e-", flags=Flags.EPHEMERAL_SEQUENTIAL)])
        client.run([set_data("/a", b"data")] * 130)
        by_role[role, "client"] = client
    for role in ROLES:
        by_role[role, "client"].sync()
        by_role[role, "client"].run(
            [read(Op.GET_DATA, "/a", True), read(Op.GET_CHILDREN, "/", True)]
        )
    return by_role


@pytest.fixture(scope="module")
def sides(tmp_path_factory, subject):
    """Ours, then ZooKeeper's."""
    with ExitStack() as cleanup:
        kinds = subject, web.ZooKeeperWithHttp()
        launched = [launch(cleanup, tmp_path_factory.mktemp("shapes"), kind) for kind in kinds]
        yield [populate(cleanup, subjects) | {"metrics": metrics} for subjects, metrics in launched]


def text_shape(server, word):
    """With numbers and dates masked. Where the order and number of lines vary, their kinds."""
    text = server.word(word).replace(str(server.directory), "DIRECTORY")
    text = re.sub(r"\w{3} \w{3} \d\d [\d:]{8} \S+ \d{4}", "DATE", re.sub(VERSION, "V", text))
    text = re.sub(r"\d+(\.\d+)?", "N", re.sub(r"0x[0-9a-f]+|(?m:^[0-9a-f]+(?=:))", "HEX", text))
    lines = text.splitlines(keepends=True)
    return list(dict.fromkeys(sorted(lines) if word == "cons" else lines))


def json_shape(value):
    """Types for values, and one entry for those of a list or of a map by number."""
    if isinstance(value, dict):
        shapes = {}
        for key, item in value.items():
            key = re.sub(r"^\d+$", "N", key)
            shapes[key] = shapes.get(key) or json_shape(item)
        return shapes
    return [json_shape(item) for item in value[:1]] if isinstance(value, list) else type(value)


@pytest.mark.parametrize("role", ROLES)
def test_words(sides, role):
    ours, theirs = ({word: text_shape(side[role].server, word) for word in WORDS} for side in sides)
    assert ours == theirs


@pytest.mark.parametrize("role", ROLES)
def test_commands(sides, role):
    ours, theirs = (side[role].site for side in sides)
    listing = theirs.get("/commands").text
    assert ours.get("/commands").text == listing
    names = set(re.findall(r">(\w+)</a>", listing))
    assert len(names) == 28
    tested_apart = {"monitor", "environment", "system_properties", "initial_configuration"}
    aliases = "conf config cons gtmk isro lsnp lead obsr srvr stat wchc wchp wchs snap rest"
    for name in [*(names - tested_apart), *aliases.split(), "nothing", "stmk?traceMask=x"]:
        if "reset" not in name:
            own, wanted = ours.get(f"/commands/{name}"), theirs.get(f"/commands/{name}")
            assert json_shape(own.json) == json_shape(wanted.json), name
            for fact in (
                lambda r: (r.status, r.headers["content-type"]),
                lambda r: r.json["error"],
            ):
                assert fact(own) == fact(wanted), name
            assert own.json["command"] == wanted.json["command"]


@pytest.mark.parametrize("name", ["ruok", "voting_view", "watches", "is_read_only", "observers"])
def test_json_layout(sides, name):
    def layout(side):
        return re.sub(r"\d+", "N", side["follower"].site.get(f"/commands/{name}").text)

    assert layout(sides[0]) == layout(sides[1])


@pytest.mark.parametrize("role", ROLES)
def test_mntr(sides, role):
    ours, theirs = (web.mntr(side[role].server) for side in sides)
    assert list(ours)[:2] == ["version", "server_state"]
    wanted = {name for name in theirs if not INTERNALS.search(name)}
    # Each kind fills /zookeeper/config its own way.
    assert {name for name in wanted - ours.keys() if "zookeeper" not in name} == set()
    same = "server_state peer_state znode_count watch_count ephemerals_count global_sessions"
    same += " quorum_size learners synced_followers synced_observers pending_syncs"
    same += ' sum_a_read_per_namespace sum_a_write_per_namespace read_per_namespace_sum{key="a"}'
    for name in same.split():
        assert ours.get(name) == theirs.get(name), name
    if role != "observer":
        for name in wanted & ours.keys() - {"version"}:
            assert ("." in ours[name]) == ("." in theirs[name]), name
        assert all(re.fullmatch(r"\w+", name) for name in ours)
    monitor = sides[0][role].site.command("monitor")
    assert list(monitor) == [*ours, "command", "error"]


def test_prometheus_names(sides):
    def types(side):
        return dict(re.findall(r"^# TYPE (\w+) (\w+)", side["metrics"].get("/metrics").text, re.M))

    ours, theirs = (side["metrics"].metrics() for side in sides)
    missing = {name for name in theirs.keys() - ours.keys() if not INTERNALS.search(name)}
    assert {name for name in missing if "zookeeper" not in name} == set()
    own_types, their_types = map(types, sides)
    # ZooKeeper calls some counts gauges.
    differing = {name for name, kind in own_types.items() if their_types.get(name, kind) != kind}
    assert {(own_types[name], their_types[name]) for name in differing} <= {("counter", "gauge")}


def test_settings_commands(sides):
    for name in ["environment", "system_properties"]:
        ours, theirs = (side["standalone"].site.command(name) for side in sides)
        common = {"os.name", "os.version", "user.name", "user.home", "command", "error"}
        assert {key: ours[key] for key in common} == {key: theirs[key] for key in common}
    assert ours["zookeeper.4lw.commands.whitelist"] == theirs["zookeeper.4lw.commands.whitelist"]
    for side in sides:
        assert "tickTime=2000\n" in side["standalone"].site.command("icfg")["initial_configuration"]


def test_trace_mask_and_resets(sides):
    for side in sides:
        server, site = side["leader"]
        with socket.create_connection(("127.0.0.1", server.port)) as stream:
            stream.sendall(b"stmk" + (77).to_bytes(8))
            assert stream.makefile().read() == "77"
        assert site.command("gtmk")["tracemask"] == 77
        assert site.command("stmk?traceMask=306")["tracemask"] == 306
        assert server.word("crst") == "Connection stats reset.\n"
        assert re.search(r"recved=0,sent=0,sid=", server.word("cons"))
        assert server.word("srst") == "Server stats reset.\n"
        assert int(server.status()["Received"]) < 3
        for name in ["crst", "srst", "orst"]:
            assert list(site.command(name)) == ["command", "error"]
        assert site.command("observers")["observers"][0]["requests"] == 0


def test_without_a_quorum(sides):
    def answers(side):
        side["follower"].server.kill()
        server, site = side["leader"]
        wait_until(lambda: not server.mode(), "the leader to give up")
        words = {word: server.word(word).strip() for word in [*WORDS, "mntr", "srst", "crst"]}
        commands = {name: site.command(name)["error"] for name in ["ruok", "stats", "gtmk", "envi"]}
        return words, commands, site.command("zabstate"), site.get("/commands/mntr").status

    assert answers(sides[0]) == answers(sides[1])
