"""The ensemble under an application: its outages, and what the application keeps in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import replicas, tree
from harness.client import Client
from harness.ensemble import Ensemble, Member
from harness.identities import SUPER, login
from harness.replies import Error
from harness.requests import Op, on_path, read
from harness.server import Kind


def three_servers(directory: Path, kind: Kind, first_id: int = 1) -> Ensemble:
    members = [Member(kind)] * 3
    return Ensemble(directory, members, replicas.SETTINGS, replicas.PROPERTIES, first_id)


@contextmanager
def leader_killed(ensemble: Ensemble) -> Iterator[None]:
    """The block begins during the election, and runs on the two servers that are left."""
    leader = ensemble.leader()
    leader.kill()
    try:
        yield
    finally:
        leader.start()


def restart_in_turn(ensemble: Ensemble) -> None:
    """Makes every client reconnect. A quick election alone spares the idle ones on Rookery."""
    for server in ensemble.servers:
        server.kill()
        ensemble.leader()
        server.start()


def node(ensemble: Ensemble, path: str) -> tree.Node | None:
    return nodes(ensemble, path, depth=0).get(path)


def children(ensemble: Ensemble, path: str) -> tree.Tree:
    """By name."""
    below = nodes(ensemble, path, depth=1)
    return {each.rpartition("/")[2]: found for each, found in below.items() if each != path}


def sessions(ensemble: Ensemble, path: str) -> dict[str, int]:
    """The session that owns each child of a node."""
    return {name: child.stat.ephemeralOwner for name, child in children(ensemble, path).items()}


def nodes(ensemble: Ensemble, path: str, depth: int = 100) -> tree.Tree:
    """A node and those below it, read by the super user. Others may be writing meanwhile."""

    def visit(client: Client, path: str, depth: int) -> Iterator[tuple[str, tree.Node]]:
        asked = read(Op.GET_DATA, path), on_path(Op.GET_ACL, path), read(Op.GET_CHILDREN, path)
        content, acl, listing = replies = list(client.pipeline(asked))
        if any(reply.error == Error.NO_NODE for reply in replies):
            return
        yield path, tree.Node(content.body[0], acl.body[0], content.body[1])
        for name in listing.body[0] if depth else ():
            yield from visit(client, tree.child_path(path, name), depth - 1)

    with replicas.session(ensemble.leader()) as client:
        client.must(login(SUPER))
        return dict(visit(client, path, depth))
