"""Replaces the servers of a live ensemble one at a time, under a stock client."""

import signal
from collections.abc import Callable
from pathlib import Path

from harness import workloads
from harness.ensemble import Ensemble
from harness.replicas import assert_agree, session
from harness.requests import Op, create, read
from harness.server import Kind, Rookery
from harness.witness import Witness


def swap_there_and_back(
    ensemble: Ensemble,
    subject: Kind,
    directory: Path,
    leader_last: bool = True,
    after_swap: Callable[[int], object] = lambda step: None,
) -> None:
    """For three running servers of one kind. Fails if the client loses anything."""
    original = ensemble.servers[0].kind
    # All are watched from the start, so the last watch has to outlive every swap.
    bells = [f"/bell-{n}" for n in range(6)]
    with Witness(directory, ensemble.connect_string, bells) as witness:
        witness.wait_for("wrote", 200)
        for step, bell in enumerate(bells):
            successor = subject if step < 3 else original
            if step % 3 == 0:
                waiting = list(ensemble.servers)
            server = min(waiting, key=lambda each: (each.mode() == "leader") == leader_last)
            waiting.remove(server)

            assert server.stop() == (0 if server.kind == Rookery() else 128 + signal.SIGTERM)
            witness.wait_for_more("wrote", 100)
            server.start(successor)
            workloads.every_transaction(server, f"/all-{step}")
            with session(server) as client:
                client.must(create(bell))
                _, stat = client.must(read(Op.GET_DATA, "/witness"))
            assert witness.reports("session") == [str(stat.ephemeralOwner)]
            witness.wait_for("event", step + 1)
            witness.wait_for_more("wrote", 100)
            assert all(each.running for each in ensemble.servers)
            after_swap(step)
        acknowledged = witness.finish()

    assert witness.reports("event") == [f"NodeCreated {bell}" for bell in bells]
    nodes = assert_agree(ensemble.servers)
    assert nodes["/counter"].stat.version == int(nodes["/counter"].data or b"") == acknowledged
    assert "/witness" not in nodes
