"""The tarball, the Debian package, the container's entry point, and `cargo install`."""

import configparser
import os
import shutil
import socket
import subprocess
import tarfile
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import software, zkcli
from harness.client import Client
from harness.ensemble import Ensemble, Member
from harness.ports import HOST
from harness.requests import create
from harness.scripts import ending_daemons_in, foreground, must, refusal, run, serving
from harness.server import Rookery, Server
from harness.software import ROOT
from harness.waiting import PATIENCE_SECONDS

PACKAGE = ROOT / "scripts" / "package"
UNIT = "lib/systemd/system/rookery.service"
CONTAINER_USER = 1000


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """The tarball and the .deb."""
    software.require("dpkg-shlibdeps", "dpkg-dev")
    output = tmp_path_factory.mktemp("built packages")
    # Cargo, which finds the libraries' licences, needs the caller's variables.
    variables = {**os.environ, "ROOKERY_BIN": software.rookery_binary()}
    files = must(PACKAGE, "--fast", "--output", output, env=variables).splitlines()
    assert sorted(map(Path, files)) == sorted(output.iterdir())
    return files


@pytest.fixture(scope="module")
def place():
    """A directory that any user can enter, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="rookery packages ") as name:
        os.chmod(name, 0o755)
        with ending_daemons_in(Path(name)):
            yield Path(name)


@pytest.fixture(scope="module")
def unpacked(packages, place):
    must("tar", "-xzf", packages[0], "-C", place)
    [home] = place.glob("rookery-*")
    return home


@pytest.fixture
def extracted(packages, tmp_path):
    must("dpkg-deb", "--extract", packages[1], tmp_path / "root")
    return tmp_path / "root"


def move_to_own_ports(config, server):
    """The shipped settings stay, but for the places."""
    with config.open("a") as file:
        file.write(f"clientPort={server.port}\ndataDir={server.data_dir}\n")
        file.write(f"admin.serverAddress={HOST}\nadmin.serverPort={server.ports.reserve()}\n")


def assert_serves_stock_zkcli(server):
    _, created, got, _ = zkcli.run(server, ["create /greeting hello", "get /greeting"])
    assert created.stderr == "Created /greeting\n" and got.stdout.startswith("hello\n")


def assert_same_files(shipped, source):
    for file in source.iterdir():
        assert file.is_dir() or (shipped / file.name).read_bytes() == file.read_bytes()


def assert_completions(**files):
    for shell, file in files.items():
        assert file.read_text() == must(software.rookery_binary(), "completions", shell)


def test_the_tarball_is_laid_out_like_zookeepers(packages, unpacked):
    programs = {file.name for file in (unpacked / "bin").iterdir() if os.access(file, os.X_OK)}
    assert programs == {
        "rookery",
        "zkCleanup.sh",
        "zkCli.sh",
        "zkServer-initialize.sh",
        "zkServer.sh",
        "zookeeper-server-start.sh",
        "zookeeper-server-stop.sh",
    }
    assert (unpacked / "conf" / "zoo_sample.cfg").is_file()
    assert "Apache License" in (unpacked / "LICENSE").read_text()
    notices = (unpacked / "THIRD-PARTY-NOTICES").read_text(errors="replace")
    assert "==== tokio v" in notices and "Copyright (c) Tokio Contributors" in notices
    assert_same_files(unpacked / "examples", ROOT / "examples")
    assert_same_files(unpacked / "conf", ROOT / "conf")
    assert_same_files(unpacked / "docs", ROOT / "docs")
    names = {"bash": "rookery.bash", "zsh": "_rookery", "fish": "rookery.fish"}
    assert_completions(**{shell: unpacked / "completions" / name for shell, name in names.items()})
    with tarfile.open(packages[0]) as archive:
        assert {(each.uid, each.mode) for each in archive} == {(0, 0o644), (0, 0o755)}


def test_the_tarball_serves_stock_zkcli(unpacked, new_server, tmp_path):
    home, server = shutil.copytree(unpacked, tmp_path / "a b"), new_server(Rookery())
    move_to_own_ports(home / "conf" / "zoo.cfg", server)
    with ending_daemons_in(tmp_path):
        must(home / "bin" / "zkServer.sh", "start", cwd=tmp_path)
        assert_serves_stock_zkcli(server)
        must(home / "bin" / "zkServer.sh", "stop")
        assert server.mode() is None


def test_the_sample_data_stays_put_wherever_the_scripts_run(unpacked, new_server, tmp_path):
    home, server = shutil.copytree(unpacked, tmp_path / "a b"), new_server(Rookery())
    with (home / "conf" / "zoo.cfg").open("a") as file:
        file.write(f"clientPort={server.port}\nadmin.enableServer=false\n")
    with ending_daemons_in(tmp_path):
        must(home / "bin" / "zkServer.sh", "start", cwd=tmp_path)
        assert server.mode() == "standalone"
        must(home / "bin" / "zkServer.sh", "stop", cwd=home / "bin")
        assert server.mode() is None
    assert list(tmp_path.rglob("rookery-data")) == [home / "rookery-data"]


def test_the_deb_has_its_files_where_debian_looks(extracted):
    share = extracted / "usr" / "share"
    assert_same_files(share / "doc" / "rookery" / "conf", ROOT / "conf")
    assert_same_files(share / "doc" / "rookery" / "docs", ROOT / "docs")
    assert_completions(
        bash=share / "bash-completion" / "completions" / "rookery",
        zsh=share / "zsh" / "vendor-completions" / "_rookery",
        fish=share / "fish" / "vendor_completions.d" / "rookery.fish",
    )
    assert (share / "rookery" / "conf").readlink() == Path("/etc/rookery")
    config = extracted / "etc" / "rookery" / "zoo.cfg"
    assert must(extracted / "usr/bin/rookery", "setting", "dataDir", config) == "/var/lib/rookery\n"


def test_systemd_accepts_the_unit(extracted):
    analyze = software.require("systemd-analyze", "systemd")
    unit = extracted / UNIT
    unit.write_text(unit.read_text().replace("ExecStart=", f"ExecStart={extracted}"))
    result = run(analyze, "verify", "--man=no", "--recursive-errors=no", unit)
    assert result.returncode == 0 and "rookery" not in result.stderr, result


def test_the_units_command_reports_readiness_and_serves_stock_zkcli(extracted, new_server, place):
    unit = configparser.ConfigParser()
    unit.read(extracted / UNIT)
    assert (unit["Service"]["Type"], unit["Service"]["User"]) == ("notify", "rookery")
    program, *arguments = unit["Service"]["ExecStart"].split()
    server = new_server(Rookery())
    move_to_own_ports(extracted / "etc" / "rookery" / "zoo.cfg", server)
    variables = {"ZOOCFGDIR": extracted / "etc" / "rookery", "NOTIFY_SOCKET": place / "notify"}

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(variables["NOTIFY_SOCKET"]))
        systemd.settimeout(PATIENCE_SECONDS)
        systemd.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, True)

        def sender_of(state):
            while True:
                message, [(_, _, credentials)], _, _ = systemd.recvmsg(4096, 64)
                if state in message.splitlines():
                    return memoryview(credentials).cast("i")[0]

        with foreground(server, f"{extracted}{program}", *arguments, env=variables) as process:
            # systemd listens only to the process that it started.
            assert sender_of(b"READY=1") == process.pid
            assert server.word("ruok") == "imok"
            assert_serves_stock_zkcli(server)
            process.terminate()
            assert sender_of(b"STOPPING=1") == process.pid
            assert process.wait(PATIENCE_SECONDS) == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="the package gives files to its own user")
def test_the_deb_keeps_settings_until_a_purge_and_data_for_good(packages, tmp_path):
    software.require("systemd-sysusers", "systemd")
    root = tmp_path / "root"
    (root / "var" / "lib" / "dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", f"--log={tmp_path}/dpkg.log"]
    dpkg += ["--force-script-chrootless", "--force-depends"]
    config, data = root / "etc" / "rookery" / "zoo.cfg", root / "var" / "lib" / "rookery"

    must(*dpkg, "--install", packages[1])
    users = [line.split(":") for line in (root / "etc" / "passwd").read_text().splitlines()]
    [uid] = [int(user[2]) for user in users if user[0] == "rookery"]
    assert (data.stat().st_uid, data.stat().st_mode & 0o777) == (uid, 0o750)
    config.write_text("edited")
    (data / "myid").write_text("1")

    assert "keeps its old version" in must(*dpkg, "--install", packages[1])
    must(*dpkg, "--remove", "rookery")
    assert config.read_text() == "edited" and not (root / "usr" / "bin" / "rookery").exists()
    assert "still in /var/lib/rookery" in must(*dpkg, "--purge", "rookery")
    assert not config.parent.exists() and (data / "myid").read_text() == "1"


@pytest.mark.full
def test_lintian_finds_no_error(packages):
    result = run(software.require("lintian", "lintian"), "--fail-on", "error", packages[1])
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["rpm"], "unknown argument rpm"), (["--output"], "needs a directory"), ([], "/no/such")],
)
def test_a_mistake_in_packaging_gets_one_line(arguments, cause):
    assert cause in refusal(PACKAGE, "tarball", *arguments, env={"ROOKERY_BIN": "/no/such"})


@pytest.fixture(scope="module")
def entry_point(place):
    return shutil.copy(ROOT / "packaging" / "docker-entrypoint.sh", place)


def container(unpacked, directory, **variables):
    """The variables of an image whose directories all lie under this one."""
    names = {"CONF": "conf", "DATA": "data", "DATA_LOG": "datalog", "LOG": "logs"}
    places = {f"ZOO_{variable}_DIR": directory / name for variable, name in names.items()}
    return places | {"PATH": f"{unpacked}/bin:{os.environ['PATH']}"} | variables


def test_the_entry_point_writes_the_official_defaults_once(entry_point, unpacked, tmp_path):
    assert must(entry_point, "echo", "a  b", env=container(unpacked, tmp_path)) == "a  b\n"
    must(entry_point, "true", env=container(unpacked, tmp_path, ZOO_MY_ID=2, ZOO_TICK_TIME=1))
    assert (tmp_path / "data" / "myid").read_text() == "1\n"
    assert (tmp_path / "conf" / "zoo.cfg").read_text().splitlines() == [
        f"dataDir={tmp_path}/data",
        f"dataLogDir={tmp_path}/datalog",
        "tickTime=2000",
        "initLimit=5",
        "syncLimit=2",
        "maxClientCnxns=60",
        "standaloneEnabled=true",
        "admin.enableServer=true",
        "autopurge.snapRetainCount=3",
        "server.1=localhost:2888:3888;2181",
    ]


def test_the_entry_point_refuses_mistakes(entry_point, unpacked, tmp_path):
    assert "no command" in refusal(entry_point, env=container(unpacked, tmp_path))
    variables = container(unpacked, tmp_path, ZOO_MY_ID="zk-1")
    assert "ZOO_MY_ID: zk-1 is not a number" in refusal(entry_point, "true", env=variables)
    assert not list(tmp_path.iterdir())


def test_the_entry_point_runs_a_standalone_server(entry_point, unpacked, place):
    with Server(place / "alone", Rookery()) as server:
        peer_ports = f"{server.ports.reserve()}:{server.ports.reserve()}"
        variables = container(
            unpacked,
            server.directory,
            ZOO_SERVERS=f"server.1={HOST}:{peer_ports};{server.address}",
            ZOO_ADMINSERVER_ENABLED="false",
            ZOO_4LW_COMMANDS_WHITELIST="*",
            ZOO_TICK_TIME=1234,
            ZOO_MAX_CLIENT_CNXNS=7,
            ZOO_AUTOPURGE_PURGEINTERVAL=5,
            ZOO_CFG_EXTRA=" minSessionTimeout=3000\n maxSessionTimeout=9000",
        )
        command = entry_point, "zkServer.sh", "start-foreground"
        with foreground(server, *command, env=variables) as process:
            assert serving(server, process) == "standalone"
            assert set(server.word("conf").splitlines()) >= {
                "tickTime=1234",
                "maxClientCnxns=7",
                "minSessionTimeout=3000",
                "maxSessionTimeout=9000",
                f"dataLogDir={server.directory}/datalog/version-2",
            }
            assert "purgeInterval=5\n" in (server.directory / "conf" / "zoo.cfg").read_text()
            assert (server.data_dir / "version-2").stat().st_uid == (os.geteuid() or CONTAINER_USER)
            process.terminate()
            assert process.wait(PATIENCE_SECONDS) == 0


def test_the_entry_point_runs_three_members(entry_point, unpacked, place):
    with Ensemble(place / "three", [Member(Rookery())] * 3) as ensemble, ExitStack() as stack:
        processes = {}
        for server, peer in ensemble.peers.items():
            variables = container(
                unpacked,
                server.directory / "container",
                ZOO_MY_ID=peer.myid,
                ZOO_SERVERS=" ".join(map(str, ensemble.peers.values())),
                ZOO_ADMINSERVER_ENABLED="false",
            )
            command = entry_point, "zkServer.sh", "start-foreground"
            processes[server] = stack.enter_context(foreground(server, *command, env=variables))
        modes = sorted(serving(server, process) for server, process in processes.items())
        assert modes == ["follower", "follower", "leader"]
        with Client(ensemble.servers[0]) as writer, Client(ensemble.servers[2]) as reader:
            writer.must(create("/shared"))
            reader.sync()
            assert reader.exists("/shared")


@pytest.mark.full
@pytest.mark.parametrize(
    "source", [("--path", "."), ("--git", ROOT.as_uri(), "rookery")], ids=["path", "git"]
)
def test_cargo_install(source, new_server, tmp_path):
    """As the README has it, without --locked. `--git` takes what is committed."""
    target = software.CACHE / "cargo-install"
    command = ["cargo", "install", *source, "--root", tmp_path, "--target-dir", target]
    subprocess.run(command, cwd=ROOT, check=True)
    server = new_server(Rookery())
    with foreground(server, tmp_path / "bin" / "rookery", "server", server.config_file) as process:
        serving(server, process)
        assert_serves_stock_zkcli(server)
