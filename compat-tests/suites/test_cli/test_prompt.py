"""The prompt, through a pseudo-terminal."""

import os
import pty
import re
import select
import stat
import subprocess
from contextlib import ExitStack

import pytest

from harness import zkcli
from harness.client import Client
from harness.requests import create, set_data
from harness.waiting import PATIENCE_SECONDS

UP, CONTROL_C, CONTROL_D = "\x1b[A", "\x03", "\x04"


class Terminal:
    def __init__(self, command, environment, cleanup):
        self._master, slave = pty.openpty()
        cleanup.callback(os.close, self._master)
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], slave)
        self.process = subprocess.Popen(command, env=environment, start_new_session=True, **streams)
        cleanup.enter_context(self.process)
        cleanup.callback(self.process.kill)
        os.close(slave)
        self._unread = b""
        self._commands = 0

    def press(self, keys):
        os.write(self._master, keys.encode())

    def until(self, text):
        """Reads through the text, and returns what came before it."""
        while text.encode() not in self._unread:
            ready, _, _ = select.select([self._master], [], [], PATIENCE_SECONDS)
            assert ready, f"no {text!r} in {self._unread}"
            self._unread += os.read(self._master, 65536)
        before, _, self._unread = self._unread.partition(text.encode())
        return before.decode()

    def enter(self, keys, commands=1):
        """Returns what is shown up to the prompt that follows the commands."""
        self.press(f"{keys}\r")
        self._commands += commands
        return self.until(f") {self._commands}] ")


@pytest.fixture
def start(shared_server, tmp_path):
    with ExitStack() as cleanup:

        def start_terminal(*words, **variables):
            environment = zkcli.environment(TERM="xterm", HOME=str(tmp_path))
            del environment["ROOKERY_HISTORY"]
            command = [*zkcli.rookery(), "-server", shared_server.address, *words]
            terminal = Terminal(command, environment | variables, cleanup)
            if not words:
                terminal.until(f"[zk: {shared_server.address}(CONNECTED) 0] ")
            return terminal

        yield start_terminal


@pytest.fixture
def other(shared_server):
    with Client(shared_server) as client:
        yield client


def test_history_lasts_and_holds_no_secret(start, tmp_path):
    first = start()
    first.enter("create /remembered value")
    first.enter("get /remembered")
    first.enter("addauth digest alice:hunter2")
    first.enter("addAuth digest alice:hunter2")
    assert "\nvalue\r\n" in first.enter(UP)
    shown = first.enter("history")
    assert "2 - addauth" in shown and "hunter2" not in shown
    first.press(CONTROL_D)
    assert first.process.wait(PATIENCE_SECONDS) == 0

    file = tmp_path / ".rookery_history"
    assert "get /remembered" in file.read_text() and "hunter2" not in file.read_text()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "\nvalue\r\n" in start().enter(UP * 2)


def test_a_history_that_cannot_be_written_stops_nothing(start, tmp_path):
    terminal = start(ROOKERY_HISTORY=str(tmp_path / "missing" / "history"))
    assert "no history is kept" in terminal.enter("sync /")
    shown = terminal.enter(UP)
    assert "Sync is OK" in shown and "no history" not in shown


def test_completion(start, other):
    names = ["/fruit", "/fruit/apple", "/fruit/apricot", "/fruit/blood orange"]
    other.run(create(name, name.upper().encode()) for name in names)
    terminal = start()
    assert "\n3\r\n" in terminal.enter("getAll\t/fr\t")
    assert "/FRUIT/BLOOD ORANGE" in terminal.enter("get /fruit/b\t")
    terminal.press("get /fruit/a\t\t")
    assert "apple" in terminal.until("apricot")
    assert "/FRUIT/APRICOT" in terminal.enter("r\t")
    assert "does not exist: /none/x" in terminal.enter("get /none/x\t")


def test_an_event_prints_above_what_is_being_typed(start, other):
    other.must(create("/watched"))
    terminal = start()
    terminal.enter("get -w /watched")
    terminal.press("get /wat")
    terminal.until("/wat")
    other.must(set_data("/watched", b"changed"))
    terminal.until("type:NodeDataChanged path:/watched")
    terminal.until("1] get /wat")
    assert "\nchanged\r\n" in terminal.enter("ched")


def test_lines_typed_ahead_or_pasted_all_run(start):
    terminal = start()
    typed = terminal.enter("create /typed\rcreate /typed/ahead", commands=2)
    pasted = terminal.enter("\x1b[200~create /pasted\rcreate /pasted/too\x1b[201~", commands=2)
    created = re.findall(r"Created (\S+)", typed + pasted)
    assert created == ["/typed", "/typed/ahead", "/pasted", "/pasted/too"]


def test_control_c_drops_the_line_and_the_prompt_shows_the_state(start, other):
    terminal = start()
    terminal.press(f"create /dropped{CONTROL_C}")
    terminal.until("\n")
    terminal.until("(CONNECTED) 0] ")
    assert terminal.enter("close").endswith("(CLOSED")
    assert not other.exists("/dropped")


def test_data_cannot_drive_the_terminal(start, other, shared_server):
    data = "\x1b]0;title\x07\x9b2J\rover\tgröße\n"
    other.must(create("/hostile", data.encode()))
    start("get", "/hostile").until(r"\u{1b}]0;title\u{7}\u{9b}2J\rover" + "\tgröße\r\n")
    start("get", "/\x1b[2J").until(r'Invalid path string "/\u{1b}[2J"')
    piped = zkcli.once([*zkcli.rookery(), "-server", shared_server.address, "get", "/hostile"])
    assert piped.stdout.endswith(f"{data}\n")
