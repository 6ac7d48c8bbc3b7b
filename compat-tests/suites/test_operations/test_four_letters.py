"""The four-letter words give true values, and only if they are on the whitelist."""

import re

import pytest

from harness.client import Client
from harness.requests import Op, create, read
from harness.server import Server, ZooKeeper

WORDS = ["ruok", "isro", "srvr", "stat", "conf", "envi", "mntr", "cons", "wchp", "dump"]
VERSION = r"3\.9\.\d+-[A-Za-z0-9.-]+, built on \d{4}-\d\d-\d\d \d\d:\d\d UTC"


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("words"), ZooKeeper()) as server:
        yield server.start()


def test_conf_values(shared_server, reference):
    def conf(server):
        text = server.word("conf").replace(str(server.directory), "DIRECTORY")
        return re.sub(r"Size=\d+", "Size=N", text.replace(f"Port={server.port}\n", "Port=OWN\n"))

    assert conf(shared_server) == conf(reference)


def test_envi(shared_server):
    heading, *lines = shared_server.word("envi").splitlines()
    assert heading == "Environment:"
    values = dict(line.split("=", 1) for line in lines)
    assert re.fullmatch(VERSION, values["zookeeper.version"])
    assert {"host.name", "os.name", "os.arch", "user.dir"} <= values.keys()


def test_srvr_follows_the_tree(shared_server):
    with Client(shared_server) as client:
        before = int(shared_server.status()["Node count"])
        zxid = client.call(create("/counted")).zxid
        status = shared_server.status()
    assert (status["Zxid"], status["Mode"]) == (hex(zxid), "standalone")
    assert int(status["Node count"]) == before + 1


def test_an_unknown_word_gets_no_answer(shared_server):
    assert shared_server.word("what") == ""


@pytest.mark.parametrize(
    ("whitelist", "allowed"), [(None, {"srvr"}), ("ruok , conf", {"srvr", "ruok", "conf"})]
)
def test_whitelist(new_server, subject, whitelist, allowed):
    server = new_server(subject, {"4lw.commands.whitelist": whitelist}).start()
    refusal = "{} is not executed because it is not in the whitelist.\n"
    answers = {word: server.word(word) for word in WORDS}
    assert all(answers.values())
    assert {word for word in WORDS if answers[word] != refusal.format(word)} == allowed


def test_a_path_cannot_start_a_line_of_its_own(shared_server):
    with Client(shared_server) as client:
        client.call(read(Op.EXISTS, "/x\n0xbad", True))
        assert shared_server.word("wchp").splitlines()[0] == "/x\ufffd0xbad"
