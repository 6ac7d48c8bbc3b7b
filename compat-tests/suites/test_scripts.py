"""The stand-ins for ZooKeeper's and Kafka's scripts, in a directory with a blank in its name."""

import json
import os
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import software
from harness.client import Client
from harness.ensemble import Ensemble, Member
from harness.ports import HOST
from harness.requests import create
from harness.scripts import (
    ending_daemons_in,
    foreground,
    must,
    processes_in,
    refusal,
    run,
    serving,
)
from harness.security import tls
from harness.security.certificates import Authority
from harness.server import Rookery, Server, ZooKeeper
from harness.waiting import PATIENCE_SECONDS, wait_until

SCRIPTS = software.ROOT / "scripts"
STARTED = "Starting zookeeper ... STARTED\n"
STOPPED = "Stopping zookeeper ... STOPPED\n"
NOT_RUNNING = "Error contacting service. It is probably not running.\n"
NO_WHITELIST = {"4lw.commands.whitelist": None}


def install(home: Path) -> Path:
    shutil.copytree(SCRIPTS, home / "bin")
    (home / "bin" / "rookery").symlink_to(software.rookery_binary())
    return home


@pytest.fixture
def home(tmp_path):
    with ending_daemons_in(tmp_path):
        yield install(tmp_path / "my rookery")


@pytest.fixture
def server(home):
    """Not started. Its zoo.cfg is the installation's default."""
    with Server(home / "conf", Rookery()) as server:
        yield server


@pytest.fixture
def zk_server(home):
    return home / "bin" / "zkServer.sh"


@pytest.fixture
def initialize(home):
    return home / "bin" / "zkServer-initialize.sh"


def pid_file(server):
    return server.data_dir / "zookeeper_server.pid"


def found(port, ssl="false"):
    return f"Client port found: {port}. Client address: {HOST}. Client SSL: {ssl}.\n"


def answers(server, word):
    return "not in the whitelist" not in server.word(word)


def test_start_restart_and_stop(home, zk_server, server):
    started = run(zk_server, "start")
    assert (started.returncode, started.stdout) == (0, STARTED)
    assert started.stderr == f"Using config: {server.config_file}\n"
    log = home / "logs" / "zookeeper-tester-server-here.out"
    assert re.search("Rookery .* is listening on", log.read_text())
    [pid] = processes_in(home)
    assert pid_file(server).read_text() == str(pid)

    again = run(zk_server, "start")
    assert again.returncode == 1
    assert again.stdout == f"Starting zookeeper ... already running as process {pid}.\n"

    assert must(zk_server, "restart") == STOPPED + STARTED
    assert processes_in(home) == [int(pid_file(server).read_text())] != [pid]
    assert log.read_text().count("is listening on") == 2
    assert serving(server) == "standalone"

    assert must(zk_server, "stop") == STOPPED
    assert not processes_in(home) and not pid_file(server).exists()
    missing = f"no zookeeper to stop (could not find file {pid_file(server)})"
    assert must(zk_server, "stop") == f"Stopping zookeeper ... {missing}\n"


def test_of_simultaneous_starts_one_wins(home, zk_server, server):
    with ThreadPoolExecutor(4) as pool:
        outputs = sorted(pool.map(lambda _: run(zk_server, "start").stdout, range(4)))
    [pid] = processes_in(home)
    assert pid_file(server).read_text() == str(pid)
    assert outputs == [
        STARTED,
        *[f"Starting zookeeper ... already running as process {pid}.\n"] * 3,
    ]


def test_the_daemon_outlives_its_terminal(zk_server, server):
    must(zk_server, "start")
    pid = int(pid_file(server).read_text())
    assert os.getpgid(pid) == pid
    os.kill(pid, signal.SIGHUP)
    assert serving(server) == "standalone"


def test_a_failed_start_says_why(zk_server, server, new_server):
    # The log then holds an earlier success.
    must(zk_server, "start")
    must(zk_server, "stop")
    server.configure({"clientPort": (port := new_server(Rookery()).start().port)})
    result = run(zk_server, "start")
    assert (result.returncode, result.stdout) == (1, "Starting zookeeper ... FAILED TO START\n")
    assert str(port) in result.stderr.splitlines()[-1]
    assert not pid_file(server).exists()


@pytest.mark.parametrize(
    ("variable", "outcome"),
    [("ZOOPIDFILE", "FAILED TO WRITE PID"), ("ZOO_LOG_DIR", "FAILED TO START")],
)
def test_nothing_starts_without_its_pid_file_and_log(home, zk_server, server, variable, outcome):
    result = run(zk_server, "start", env={variable: server.config_file / "below"})
    assert (result.returncode, result.stdout) == (1, f"Starting zookeeper ... {outcome}\n")
    assert not processes_in(home)


@pytest.mark.full
def test_a_silent_server_starts_and_a_stuck_one_is_not_called_stopped(zk_server, server):
    assert must(zk_server, "start", env={"ROOKERY_LOG": "off"}) == STARTED
    os.kill(int(pid_file(server).read_text()), signal.SIGSTOP)
    result = run(zk_server, "stop")
    assert (result.returncode, result.stdout) == (1, "Stopping zookeeper ... FAILED TO STOP\n")
    assert pid_file(server).exists()


def test_a_stale_pid_file_harms_no_other_process(zk_server, server):
    with foreground(server, "sleep", PATIENCE_SECONDS) as bystander:
        pid_file(server).write_text(str(bystander.pid))
        assert must(zk_server, "stop") == STOPPED
        pid_file(server).write_text(str(bystander.pid))
        assert must(zk_server, "start") == STARTED
        assert bystander.poll() is None


def test_restart_replaces_a_java_server(zk_server, server):
    server.start(ZooKeeper())
    pid_file(server).write_text(str(server.process.pid))
    with Client(server) as client:
        client.must(create("/kept"))
    assert "already running" in run(zk_server, "start").stdout
    assert must(zk_server, "restart") == STOPPED + STARTED
    assert server.process.poll() == 143
    serving(server)
    assert "rookery" in server.status()["Zookeeper version"]
    with Client(server) as client:
        assert client.exists("/kept")


def test_start_foreground_becomes_the_server(home, zk_server, server):
    with foreground(server, zk_server, "start-foreground") as process:
        serving(server, process)
        assert processes_in(home) == [process.pid]
        process.terminate()
        assert process.wait(PATIENCE_SECONDS) == 0
    with foreground(server, zk_server, "start-foreground", env={"ZOO_NOEXEC": 1}) as process:
        serving(server, process)
        [child] = set(processes_in(home)) - {process.pid}
        os.kill(child, signal.SIGTERM)
        assert process.wait(PATIENCE_SECONDS) == 0
    server.configure({"tickTime": "soon"})
    assert run(zk_server, "start-foreground").returncode == 2


def test_print_cmd_prints_a_command_that_works(home, zk_server, server):
    server.configure(NO_WHITELIST)
    (home / "logs").mkdir()
    flags = {"JVMFLAGS": "-Xmx1g -Dzookeeper.4lw.commands.whitelist=*"}
    with foreground(server, "bash", "-c", must(zk_server, "print-cmd", env=flags)) as process:
        serving(server, process)
        assert server.word("ruok") == "imok"


def test_version_needs_no_configuration(zk_server):
    line = r"Apache ZooKeeper, version 3\.9\.\d+-rookery-\S+ \d{4}-\d\d-\d\d \d\d:\d\d UTC\n"
    assert re.fullmatch(line, must(zk_server, "version"))


def test_status_with_crlf_files(zk_server, server):
    server.configure(NO_WHITELIST)
    server.config_file.write_text(server.config_file.read_text(), newline="\r\n")
    flags = "\nJVMFLAGS=-Dzookeeper.4lw.commands.whitelist=ruok\nZOO_LOG_DIR=$ZOOCFGDIR/out\n"
    (server.directory / "java.env").write_text(flags, newline="\r\n")
    down = run(zk_server, "status")
    assert (down.returncode, down.stdout) == (1, found(server.port) + NOT_RUNNING)
    must(zk_server, "start")
    serving(server)
    assert must(zk_server, "status") == found(server.port) + "Mode: standalone\n"
    assert server.word("ruok") == "imok"
    assert pid_file(server).exists() and (server.directory / "out").is_dir()


def test_status_of_members_whose_ports_are_in_their_server_lines(home, zk_server):
    with Ensemble(home / "ensemble", [Member(Rookery())] * 3) as ensemble:
        for server in ensemble.servers:
            server.configure({"clientPort": None, "clientPortAddress": None})
            must(zk_server, "--config", server.directory, "start")
        modes = [serving(server) for server in ensemble.servers]
        assert sorted(modes) == ["follower", "follower", "leader"]
        for server, mode in zip(ensemble.servers, modes, strict=True):
            status = must(zk_server, "status", server.config_file)
            assert status == f"{found(server.port)}Mode: {mode}\n"


def test_status_of_a_server_with_only_tls(zk_server, server, tmp_path):
    authority = Authority(tmp_path)
    trusted = authority.trust_store()
    port = tls.open_secure_port(server)
    server.configure({"clientPort": None, "clientPortAddress": None})
    server.configure(tls.stores(authority.issue("/CN=server").store(), trusted))
    login = tls.java_login(authority.issue("/CN=operator").store(), trusted)
    flags = " ".join(f"-D{name}={value}" for name, value in login.items())
    (server.directory / "java.env").write_text(f'CLIENT_JVMFLAGS="{flags}"\n')
    must(zk_server, "start")
    status = wait_until(lambda: (r := run(zk_server, "status")).returncode == 0 and r, "a status")
    assert status.stdout.endswith(found(port, "true") + "Mode: standalone\n")
    must(zk_server, "stop")
    down = run(zk_server, "status")
    assert down.returncode == 1 and down.stdout.endswith(NOT_RUNNING)


def test_the_operators_files_set_flags_and_places(home, zk_server, server):
    server.configure(NO_WHITELIST)
    server.config_file.rename(server.directory / "other.cfg")
    (server.directory / "zookeeper-env.sh").write_text(
        'ZOOCFG=other.cfg\nZOOPIDFILE="$ZOOCFGDIR/run/zk.pid"\nZOO_LOG_DIR="$ZOOCFGDIR/out"\n'
        "ZOO_LOG_FILE=zk.log\nROOKERY_LOG_FORMAT=json\nWORD=envi\n"
        "SERVER_JVMFLAGS=-Dzookeeper.4lw.commands.whitelist=ruok\n"
    )
    (server.directory / "java.env").write_text(
        'JVMFLAGS="$NEVER_SET -Xmx1g -Dzookeeper.4lw.commands.whitelist=$WORD"\nfalse\n'
    )
    started = run(zk_server, "start", env={"JMXPORT": 9999})
    assert started.stdout == STARTED and "JMXPORT has no effect" in started.stderr
    serving(server)
    assert answers(server, "envi") and not answers(server, "ruok")
    assert processes_in(home) == [int((server.directory / "run" / "zk.pid").read_text())]
    log = (server.directory / "out" / "zk.log").read_text()
    assert [json.loads(line) for line in log.splitlines()]
    assert "does not run" not in log
    assert must(zk_server, "stop") == STOPPED


def test_no_server_starts_without_the_flags_in_an_unreadable_file(zk_server, server):
    (server.directory / "java.env").touch(mode=0)
    unprivileged = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)
    assert "java.env cannot be read" in refusal(*unprivileged, zk_server, "start")


def test_the_ways_to_name_a_configuration(zk_server, server, tmp_path):
    def used(*arguments, **named):
        result = run(*arguments, **named)
        assert result.returncode == 0, result
        return result.stderr.removeprefix("Using config: ").rstrip("\n")

    other = tmp_path / "other home" / "conf"
    other.mkdir(parents=True)
    for name in "zoo.cfg", "b.cfg":
        shutil.copy(server.config_file, other / name)
    assert used(zk_server, "--config", other, "print-cmd") == f"{other}/zoo.cfg"
    assert used(zk_server, "print-cmd", "b.cfg", env={"ZOOCFGDIR": other}) == f"{other}/b.cfg"
    assert used(zk_server, "print-cmd", "./b.cfg", cwd=other) == "./b.cfg"
    assert used("./zkServer.sh", "print-cmd", cwd=zk_server.parent) == str(server.config_file)
    for directory, config in (tmp_path, server.config_file), (other.parent, other / "zoo.cfg"):
        link = directory / "bin" / "zkServer.sh"
        link.parent.mkdir()
        link.symlink_to(os.path.relpath(zk_server, link.parent))
        assert used(link, "print-cmd") == str(config)


def test_a_checkout_uses_its_own_build_or_the_one_named(tmp_path):
    script = shutil.copytree(SCRIPTS, tmp_path / "scripts") / "zkServer.sh"
    shutil.copytree(software.ROOT / "conf", tmp_path / "conf")
    for profile in "debug", "release":
        binary = tmp_path / "target" / profile / "rookery"
        binary.parent.mkdir(parents=True)
        binary.symlink_to(software.rookery_binary())
        assert f" {binary} server {tmp_path}/conf/zoo.cfg " in must(script, "print-cmd")
    named = software.rookery_binary()
    assert f" {named} server " in must(script, "print-cmd", env={"ROOKERY_BIN": named})
    assert "is not a program" in refusal(script, "version", env={"ROOKERY_BIN": tmp_path})


def test_initialize_prepares_a_server_that_creates_nothing(zk_server, initialize, server):
    logs = server.directory / "txn logs"
    server.configure({"dataLogDir": logs, "db.autocreate": "false"})
    strict = {"ZOO_DATADIR_AUTOCREATE_DISABLE": 1}
    refused = run(zk_server, "start", env=strict)
    assert refused.returncode == 1
    assert refused.stdout.startswith(f"ZooKeeper data directory is missing at {server.data_dir} ")

    assert must(initialize, "--myid=7") == "Using myid of 7\n"
    assert (server.data_dir / "myid").read_text() == "7\n"
    assert must(zk_server, "start", env=strict) == STARTED
    assert serving(server) == "standalone"


def test_initialize_erases_only_by_force_and_never_under_a_server(initialize, server):
    with Client(server.start()) as client:
        client.must(create("/precious"))
    assert "stop it first" in refusal(initialize, "--force")
    server.stop()
    refused = run(initialize)
    assert refused.returncode == 1 and "already exists" in refused.stdout
    refusal(initialize, "--force", "--myid", "one")
    assert server.has_logged(b"/precious")

    must(initialize, "--configfile", server.config_file, "--force")
    assert sorted(path.name for path in server.data_dir.rglob("*")) == ["initialize", "version-2"]


def test_cleanup_keeps_the_newest_snapshots(home, server):
    logs = server.directory / "txn logs"
    server.configure({"snapCount": 2, "dataLogDir": logs, "autopurge.purgeInterval": 0})
    with Client(server.start()) as client:
        paths = []
        while len(server.snapshots()) < 6:
            paths.append(f"/node-{len(paths)}")
            client.must(create(paths[-1]))
    server.stop()
    cleanup, snapshots = home / "bin" / "zkCleanup.sh", server.snapshots()
    first_log = logs / "version-2" / "log.1"

    assert "3" in refusal(cleanup, "-n", 2)
    assert server.snapshots() == snapshots and first_log.exists()
    must(cleanup, "-n", 5)
    assert server.snapshots() == snapshots[-5:]
    must(cleanup, logs, server.data_dir, "-n", 4)
    assert server.snapshots() == snapshots[-4:] and not first_log.exists()
    must(cleanup, server.data_dir, "-n", 3)
    assert server.snapshots() == snapshots[-3:]
    with Client(server.start()) as client:
        assert all(map(client.exists, paths))


def test_zkcli_passes_arguments_flags_and_status(home, server, tmp_path):
    cli = home / "bin" / "zkCli.sh"
    authority = Authority(tmp_path)
    keys, trusted = authority.issue("/CN=alice").store(), authority.trust_store()
    port = tls.open_secure_port(server)
    server.configure(tls.stores(keys, trusted))
    server.start()
    must(cli, "-server", server.address, "create", "/a", "two words *")
    assert must(cli, "-server", server.address, "get", "/a").endswith("\ntwo words *\n")
    assert run(cli, "-server", server.address, "get", "/b").returncode == 1

    flags = " ".join(f"-D{name}={value}" for name, value in tls.java_login(keys, trusted).items())
    (tmp_path / "java.env").write_text(f'CLIENT_JVMFLAGS="{flags}"\n')
    assert "CN=alice" in must(cli, "--config", tmp_path, "-server", f"{HOST}:{port}", "whoami")


def test_kafkas_start_script_runs_in_the_foreground(home, server):
    server.configure(NO_WHITELIST)
    start = home / "bin" / "zookeeper-server-start.sh"
    flags = {"KAFKA_HEAP_OPTS": "-Xmx512M -Dzookeeper.4lw.commands.whitelist=ruok"}
    with foreground(server, start, server.config_file, env=flags) as process:
        serving(server, process)
        assert server.word("ruok") == "imok"
        must(home / "bin" / "zookeeper-server-stop.sh", env={"SIGNAL": "KILL"})
        assert process.wait(PATIENCE_SECONDS) == -signal.SIGKILL


def test_kafkas_stop_script_stops_only_what_its_start_script_started(
    home, server, new_server, tmp_path
):
    kafka = tmp_path / "kafka"
    (kafka / "config").mkdir(parents=True)
    (kafka / "bin").mkdir()
    start, stop = (kafka / "bin" / f"zookeeper-server-{verb}.sh" for verb in ("start", "stop"))
    for link in start, stop:
        link.symlink_to(home / "bin" / link.name)
    plain, neighbour = new_server(Rookery()).start(), new_server(Rookery())
    must(install(tmp_path / "next door") / "bin" / start.name, "-daemon", neighbour.config_file)

    assert must(start, "-daemon", server.config_file) == ""
    assert "is listening on" in (kafka / "logs" / "zookeeper.out").read_text()
    second = refusal(start, "-daemon", server.config_file, env={"LOG_DIR": tmp_path})
    assert f"see {tmp_path}/zookeeper.out" in second

    assert must(stop) == ""
    wait_until(lambda: not processes_in(server.directory), "the server to end")
    nothing = run(stop)
    assert (nothing.returncode, nothing.stdout) == (1, "No zookeeper server to stop\n")
    assert serving(plain) == serving(neighbour) == "standalone"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("zkServer.sh", "Usage: "),
        ("zkServer.sh begin", "Usage: "),
        ("zkServer.sh --config", "needs a directory"),
        ("zkServer.sh --config /no/such start", "/no/such: no such directory"),
        ("zkServer.sh start", "zoo.cfg: no such configuration file"),
        ("zkServer.sh start-foreground none.cfg", "none.cfg: no such configuration file"),
        ("zkServer.sh status /no/such.cfg", "/no/such.cfg: no such configuration file"),
        ("zkCleanup.sh", "Usage: "),
        ("zkCleanup.sh -n 3", "zoo.cfg: no such configuration file"),
        ("zkCleanup.sh /no/such -n 3", "/no/such"),
        ("zkServer-initialize.sh --forse", "unknown option --forse"),
        ("zkServer-initialize.sh --myid", "needs a number"),
        ("zkServer-initialize.sh --configfile=/no/such.cfg", "/no/such.cfg: no such"),
        ("zookeeper-server-start.sh -daemon", "USAGE: "),
        ("zookeeper-server-start.sh -demon file", "USAGE: "),
        ("zookeeper-server-start.sh /no/such.properties", "/no/such.properties"),
        ("zookeeper-server-start.sh -daemon /no/such.properties", "/no/such.properties"),
        ("zookeeper-server-stop.sh now", "takes no arguments"),
    ],
)
def test_a_mistake_gets_one_line(home, command, cause):
    script, *arguments = command.split()
    assert cause in refusal(home / "bin" / script, *arguments)
