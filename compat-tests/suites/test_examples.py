"""The programs in examples/ do their jobs on three servers."""

import itertools
import sys
from collections import Counter
from contextlib import ExitStack

import pytest

from harness import replicas, software
from harness.clients.program import Program
from harness.requests import Op, read
from harness.waiting import wait_until

RIVALS = 4
INTERRUPTED = 130


@pytest.fixture
def ensemble(new_cluster, subject):
    # The cap shortens the wait for a killed program's session.
    return new_cluster([subject] * 3, {"maxSessionTimeout": 4000}).start()


@pytest.fixture
def start(ensemble, tmp_path):
    """Starts an example, which is killed after the test."""
    numbers = itertools.count()
    with ExitStack() as cleanup:

        def example(name, *arguments):
            # A shell's background job would inherit an ignored Ctrl-C.
            command = ["env", "--default-signal=INT", sys.executable]
            command += [software.ROOT / "examples" / f"{name}.py", *arguments]
            log = tmp_path / f"{name}-{next(numbers)}.log"
            hosts = {"ZOOKEEPER_HOSTS": ensemble.connect_string}
            return cleanup.enter_context(Program(command, log, hosts))

        yield example


@pytest.fixture
def await_children(ensemble):
    def wait(path, *counts):
        def reached():
            return (
                client.exists(path) and client.must(read(Op.EXISTS, path))[0].numChildren in counts
            )

        with replicas.session(ensemble.leader()) as client:
            wait_until(reached, f"{counts} nodes under {path}")

    return wait


def skip_to(program, line):
    while program.read() != line:
        pass


def break_connections(ensemble):
    for server in ensemble.servers:
        server.kill()
    ensemble.start()


def test_configuration(start, ensemble):
    watcher = start("configuration", "colour")
    assert watcher.read() == "colour is unset"
    start("configuration", "colour", "red").finish()
    skip_to(watcher, "colour = 'red'")
    ensemble.leader().kill()
    start("configuration", "colour", "blue").finish()
    assert watcher.read() == "colour = 'blue'"


def test_naming(start):
    rivals = [start("naming", "db1") for _ in range(RIVALS)]
    outcomes = Counter((each.wait(), each.next_line() or each.errors()) for each in rivals)
    assert outcomes == {(0, "db1 is yours"): 1, (1, "db1 is taken\n"): RIVALS - 1}


def test_unique_ids(start):
    rivals = [start("naming") for _ in range(RIVALS)]
    assert sorted(int(*each.finish()) for each in rivals) == list(range(RIVALS))
    assert start("naming").finish() == [str(RIVALS)]


def test_discovery(start):
    balancer = start("discovery", "web")

    def deal(count):
        for _ in range(count):
            balancer.write("request")
        return Counter(balancer.read().removeprefix("request goes to ") for _ in range(count))

    assert deal(1) == {"nobody": 1}
    first, *_ = [start("discovery", "web", address) for address in ("a:80", "b:80", "c:80")]
    wait_until(lambda: deal(6) == {"a:80": 2, "b:80": 2, "c:80": 2}, "three to share the load")
    assert first.interrupt() == INTERRUPTED
    wait_until(lambda: deal(6) == {"b:80": 3, "c:80": 3}, "two to share the load")


def test_membership(start):
    staying = start("membership", "staying")
    assert staying.read() == "members: staying"
    polite = start("membership", "polite")
    assert staying.read() == polite.read() == "members: polite staying"
    with start("membership", "killed"):
        assert staying.read() == "members: killed polite staying"
        assert start("membership", "killed").wait() == 1
        polite.interrupt()
        assert staying.read() == "members: killed staying"
    assert staying.read() == "members: staying"


def test_barrier(start, await_children):
    early = [start("barrier", 3) for _ in range(2)]
    await_children("/barrier", 2)
    assert all(each.is_silent() for each in early)
    late = start("barrier", 3)
    for each in (*early, late):
        assert each.read() == "all are ready; press Enter to finish"
    for each in early:
        each.write()
    # The node of the late one stays, and so does the first in order.
    await_children("/barrier", 1, 2)
    assert all(each.is_silent() for each in early)
    late.write()
    for each in (*early, late):
        assert each.finish() == ["all have finished"]


def test_lock(start, await_children):
    queue = []
    for place in range(1, RIVALS + 1):
        queue.append(start("lock", "sh", "-c", "echo holding; read -r _"))
        await_children("/lock", place)
    while queue:
        holder = queue.pop(0)
        assert holder.read() == "holding"
        assert all(each.is_silent() for each in queue)
        holder.write()
        holder.finish()


def test_a_lock_holder_stops_its_command_when_cut_off(start, ensemble):
    holder = start("lock", "sh", "-c", "echo holding; read -r _")
    assert holder.read() == "holding"
    break_connections(ensemble)
    assert holder.wait() != 0
    assert start("lock", "echo", "next").finish() == ["next"]


def test_election(start, ensemble, await_children):
    candidates = []
    for place, name in enumerate("abc", start=1):
        candidates.append(start("election", name))
        await_children("/election", place)
    first, second, third = candidates
    assert first.read() == "a is master"
    assert second.is_silent()
    assert first.interrupt() == INTERRUPTED
    assert second.read() == "b is master"
    assert third.is_silent()
    break_connections(ensemble)
    assert (second.wait(), "lost touch" in second.errors()) == (1, True)
    assert third.read() == "c is master"
