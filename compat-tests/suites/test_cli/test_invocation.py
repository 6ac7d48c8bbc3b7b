"""Flags, unreachable servers, pipes and large jobs."""

import os
import socket
import subprocess
import time

import pytest

from harness import offline, zkcli
from harness.client import Client
from harness.ports import HOST
from harness.requests import create


@pytest.fixture
def refusing():
    """The address of a port where nothing listens."""
    with socket.socket() as bound:
        bound.bind((HOST, 0))
        yield f"{HOST}:{bound.getsockname()[1]}"


@pytest.fixture
def silent():
    """The address of a port that accepts connections and never answers."""
    with socket.create_server((HOST, 0)) as listener:
        yield f"{HOST}:{listener.getsockname()[1]}"


def cli(address, *words, typed=""):
    return zkcli.once([*zkcli.rookery(), "-server", address, *words], typed)


def assert_one_line(done, status, *parts):
    assert (done.status, done.stderr.count("\n")) == (status, 1), done
    assert done.stderr.startswith("rookery: ") and all(part in done.stderr for part in parts), done


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-sever", "x"], '"-sever" is not a flag'),
        (["-timeout"], "-timeout needs a value"),
        (["-timeout", "soon"], '"soon" is not a positive number'),
        (["-timeout", "0"], '"0" is not a positive number'),
        (["-server", f"{HOST}:port"], '"port" is not a port'),
        (["-server", f"{HOST}:1/a/"], "Path must not end with /"),
        (["-server", ""], "names no server"),
        (["-client-configuration", "/missing.properties"], "/missing.properties: cannot be read"),
        (["-Dzookeeper.client.secure=yes"], '"yes" is not true or false'),
        (["-Dzookeeper.client.secure=true"], "needs a trust store"),
        (["-Djava.security.auth.login.config=/missing.jaas"], "/missing.jaas: cannot be read"),
        (["-Dzookeeper.sasl.clientconfig=Mine"], 'no JAAS section named "Mine"'),
    ],
)
def test_a_bad_flag(refusing, flags, cause):
    done = cli(refusing, *flags)
    assert_one_line(done, 2, cause)
    assert done.stdout == ""


def test_a_setting_in_the_wrong_place_is_named(shared_server, tmp_path):
    file = tmp_path / "client.properties"
    file.write_text("java.security.auth.login.config=/client.jaas\n")
    done = cli(shared_server.address, "-client-configuration", file, "ls", "/")
    assert_one_line(done, 0, f"{file}:1", "pass it as -Djava.security.auth.login.config")


@pytest.mark.parametrize("words", [["ls", "/"], []], ids=["arguments", "pipe"])
def test_a_refused_connection(refusing, words):
    assert_one_line(cli(refusing, *words, typed="ls /\n"), 1, refusing, "Connection refused")


def test_each_server_has_its_cause_within_the_timeout(refusing, silent):
    began = time.monotonic()
    done = cli(f"{refusing},{silent}", "-timeout", 600, "ls", "/")
    assert time.monotonic() - began < 10
    assert_one_line(done, 1, f"{refusing}: Connection refused", f"{silent}: no answer in time")


def test_waiting_ends_with_the_timeout(refusing):
    began = time.monotonic()
    done = cli(refusing, "-waitforconnection", "-timeout", 1000, "ls", "/")
    assert 0.2 < time.monotonic() - began < 10
    assert_one_line(done, 1, "Connection refused")


def test_waiting_finds_a_server_that_starts_later(new_server, subject):
    server = new_server(subject)
    command = [*zkcli.rookery(), "-waitforconnection", "-server", server.address]
    with zkcli.Shell(command) as shell:
        shell.until("Connecting to")
        server.launch()
        assert "[zookeeper]" in shell.type("ls /").stdout


def test_dead_servers_hide_no_live_one(shared_server, refusing, silent):
    done = cli(f"{refusing},{silent},{shared_server.address}", "-timeout", 3600, "sync", "/")
    assert (done.status, done.stdout.splitlines()[-1]) == (0, "Sync is OK")


def test_help_and_version_need_no_server(refusing):
    assert cli(refusing, "help").status == 127
    assert "ZooKeeper CLI version: 3.9" in cli(refusing, "version").stdout
    assert "-waitforconnection" in zkcli.once([*zkcli.rookery(), "--help"]).stdout


def test_arguments_after_the_verb_are_the_commands(shared_server):
    assert cli(shared_server.address, "create", "/dashes", "--", "--help").status == 0
    assert cli(shared_server.address, "get", "/dashes").stdout.endswith("\n--help\n")


def test_what_ends_zkcli_fails_only_its_command(shared_server):
    typed = "set -v x / 1\nset -b / !\naddWatch a\nreconfig -file /missing\nredo x\nsync /\n"
    done = cli(shared_server.address, typed=typed)
    assert (done.status, done.stderr.count("\n")) == (0, 5)
    assert done.stdout.endswith("Sync is OK\n")


def test_a_failed_connect_leaves_the_shell_running(shared_server, refusing):
    typed = f"connect {refusing}\nls /\nconnect {shared_server.address}\nsync /\n"
    done = cli(shared_server.address, typed=typed)
    assert_one_line(done, 0, refusing)
    assert "Not connected\n" in done.stdout and done.stdout.endswith("Sync is OK\n")


def test_a_closed_pipe_stops_nothing_and_a_full_disk_fails(shared_server):
    command = [*zkcli.rookery(), "-server", shared_server.address]
    named = {"stderr": subprocess.PIPE, "env": zkcli.environment(), "text": True}
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        done = subprocess.run(command, input="ls /\ncreate /unheard\n", stdout=closed, **named)
    assert (done.returncode, done.stderr) == (0, "Created /unheard\n")
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*command, "ls", "/"], stdout=full, **named)
    assert done.returncode == 1 and "No space left" in done.stderr


def test_a_listing_and_a_batch_beyond_the_largest_request(shared_server):
    paths = [f"/wide/{number:04}{'x' * 1100}" for number in range(1500)]
    with Client(shared_server) as client:
        client.run(map(create, ["/wide", *paths]))
        assert cli(shared_server.address, "ls", "-R", "/wide").stdout.split()[-1500:] == paths
        assert cli(shared_server.address, "deleteall", "/wide")[::2] == (0, "")
        assert not client.exists("/wide")


def test_the_old_form_of_delete_checks_its_version(shared_server):
    def status(*words):
        return offline.run("cli", "-server", shared_server.address, *words).returncode

    assert status("create", "/versioned") == 0
    assert [status("delete", "/versioned", version) for version in (7, "x", 0)] == [1, 1, 0]
