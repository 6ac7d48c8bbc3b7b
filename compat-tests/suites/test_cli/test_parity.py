"""`rookery cli` prints and returns what zkCli does. Each gets a server of its own."""

import re
from pathlib import Path

import pytest

from harness import zkcli
from harness.client import Client
from harness.differential.program import PROPERTIES
from harness.requests import create

HERE = Path(__file__).parent
SCRIPTS = {"commands": HERE.parent / "zkcli_commands.txt", "corners": HERE / "corners.txt"}
PROGRAMS = (zkcli.rookery, zkcli.stock)
UNDER_A_CHROOT = [
    "ls /",
    "get -w /",
    "set / top",
    "create -s /item-",
    "create -e /here",
    "addWatch /",
    "create /a",
    "create /a",
    "ls -R /",
    "getEphemerals",
    "config",
    "get /missing",
    "deleteall /a",
    "getAllChildrenNumber /",
    "printwatches off",
]
FEW = ["create -e /a 1", "get -s /a", "create /a", "nonesuch"]


def script(name):
    lines = SCRIPTS[name].read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def without_intended_differences(text):
    """The shell's own version, and the secrets that `history` hides."""
    text = re.sub(r"(?<=CLI version: 3\.9\.6)-.*", "", text)
    return re.sub(r"(?m)(?<= - addauth) .*", "", text)


def assert_same(ours, theirs):
    for our, their in zip(ours, theirs, strict=True):
        our, their = (
            each._replace(stdout=without_intended_differences(each.stdout)) for each in (our, their)
        )
        assert our == their


@pytest.fixture
def fresh(new_server, any_server):
    settings = {"maxSessionTimeout": 3_600_000}
    return lambda: new_server(any_server, settings, PROPERTIES).start()


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_piped_script(fresh, name):
    assert_same(*(zkcli.run(fresh(), script(name), program()) for program in PROGRAMS))


@pytest.mark.parametrize(
    "program", [zkcli.rookery, pytest.param(zkcli.stock, marks=pytest.mark.full)]
)
def test_the_last_piped_command_gives_the_exit_status(shared_server, program):
    scripts = {"get /missing\nsync /\n": 0, "get /missing\nquit\nsync /\n": 1, "nonesuch": 127}
    command = [*program(), "-server", shared_server.address]
    assert {typed: zkcli.once(command, typed).status for typed in scripts} == scripts


def test_a_chroot(fresh):
    def outputs(program):
        server = fresh()
        with Client(server) as client:
            client.must(create("/jail"))
        return zkcli.run(server, UNDER_A_CHROOT, program(), "/jail")

    assert_same(*map(outputs, PROGRAMS))


def one_at_a_time(server, program, commands):
    start = [*program(), "-waitforconnection", "-timeout", 3_600_000, "-server", server.address]
    for command in commands:
        words = [re.sub(r'^"(.*)"$', r"\1", word) for word in re.findall(r'".*?"|\S+', command)]
        status, stdout, stderr = zkcli.once([*start, *words])
        # Rookery closes the sessions that zkCli leaves to expire, which takes zxids.
        stdout = re.sub(r"Zxid = \w+", "Zxid", zkcli.comparable(server, command, stdout))
        yield zkcli.Output(command, f"{stdout}exit status {status}", stderr)


def test_a_command_in_the_arguments(fresh):
    assert_same(*(one_at_a_time(fresh(), program, FEW) for program in PROGRAMS))


@pytest.mark.full
@pytest.mark.parametrize("name", SCRIPTS)
def test_the_exit_status_of_every_command(new_server, subject, name):
    # These need earlier lines, or race with zkCli's exit.
    left_out = ("history", "redo", "connect", "close")
    commands = [line for line in script(name) if not line.startswith(left_out)]
    settings = {"maxSessionTimeout": 3_600_000}
    servers = [new_server(subject, settings, PROPERTIES).start() for _ in PROGRAMS]
    assert_same(*map(one_at_a_time, servers, PROGRAMS, [commands] * 2, strict=True))


def test_reconfig(new_cluster, any_server, open_shell, tmp_path):
    settings = {"reconfigEnabled": "true", "skipACL": "yes"}
    ensemble = new_cluster([any_server] * 3, settings).start()
    leader = ensemble.leader()
    spare = ensemble.peers[next(each for each in ensemble.servers if each is not leader)]
    shell = open_shell(leader.address)

    def members(command):
        output = shell.type(command)
        assert output.stdout.startswith("Committed new configuration:\n"), output
        return set(re.findall(r"^server\..*", output.stdout, re.M))

    everyone = {str(peer) for peer in ensemble.peers.values()}
    assert members(f"reconfig -remove {spare.myid}") == everyone - {str(spare)}
    stale = shell.type(f"reconfig -v 1 -add {spare}")
    assert stale.stderr == "version No is not valid : \n"
    assert members(f"reconfig -add {spare}") == everyone
    file = tmp_path / "members"
    file.write_text("\n".join(everyone - {str(spare)}))
    assert members(f"reconfig -file {file}") == everyone - {str(spare)}
    assert members(f"reconfig -members {','.join(everyone)}") == everyone

    # zkCli lists the addresses in hash order.
    commands = ["config", "config -c", "printwatches off"]
    ours, theirs = (zkcli.run(leader, commands, program()) for program in PROGRAMS)
    assert ours[1] == theirs[1]
    our_words, their_words = (re.split(r"[\s,]", each[2].stdout) for each in (ours, theirs))
    assert sorted(our_words) == sorted(their_words)
