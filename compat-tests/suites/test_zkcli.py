"""Every zkCli command prints the same against Rookery as against ZooKeeper."""

import re
from pathlib import Path

import pytest

from harness import zkcli
from harness.differential.program import PROPERTIES
from harness.server import Server, ZooKeeper

SCRIPT = Path(__file__).with_name("zkcli_commands.txt").read_text(encoding="utf-8")
COMMANDS = [line for line in SCRIPT.splitlines() if line and not line.startswith("#")]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("zkcli"), ZooKeeper(), properties=PROPERTIES) as server:
        return zkcli.run(server.start(), COMMANDS)


def test_output_is_the_same(new_server, subject, expected):
    actual = zkcli.run(new_server(subject, properties=PROPERTIES).start(), COMMANDS)
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours == theirs, f"at the command {theirs.command!r}"


def test_every_command_is_tried(expected):
    usage = next(output for output in expected if output.command == "help")
    offered = set(re.findall(r"^\t(\w+)", usage.stdout + usage.stderr, re.M))
    tried = {output.command.partition(" ")[0] for output in expected}
    assert tried - {"", "help"} == offered


def test_a_difference_would_show(new_server, expected):
    lax = new_server(ZooKeeper(), properties={**PROPERTIES, "zookeeper.skipACL": "yes"})
    pairs = zip(zkcli.run(lax.start(), COMMANDS), expected, strict=True)
    assert next(ours.command for ours, theirs in pairs if ours != theirs) == "set /app/container x"
