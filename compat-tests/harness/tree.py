"""The whole tree, as a client sees it."""

from typing import NamedTuple

from harness.client import Client
from harness.identities import SUPER, login
from harness.jute import Acl, Stat
from harness.requests import Op, on_path, read


class Node(NamedTuple):
    data: bytes | None
    acl: list[Acl]
    stat: Stat


Tree = dict[str, Node]


def child_path(parent: str, name: str) -> str:
    return f"{parent.rstrip('/')}/{name}"


def dump(client: Client) -> Tree:
    """Logs in as the super user and reads every node. Nothing may be writing meanwhile."""
    client.must(login(SUPER))
    tree: Tree = {}
    level = ["/"]
    while level:
        contents = client.run(read(Op.GET_DATA, path) for path in level)
        acls = client.run(on_path(Op.GET_ACL, path) for path in level)
        listings = client.run(read(Op.GET_CHILDREN, path) for path in level)
        below: list[str] = []
        for path, (data, stat), (acl, _), (names,) in zip(
            level, contents, acls, listings, strict=True
        ):
            tree[path] = Node(data, acl, stat)
            below += (child_path(path, name) for name in names)
        level = below
    return dict(sorted(tree.items()))


def differences(before: Tree, after: Tree) -> list[str]:
    """The first few nodes that differ."""
    paths = sorted(path for path in before | after if before.get(path) != after.get(path))
    return [f"{path[:200]}: {before.get(path)} became {after.get(path)}" for path in paths[:10]]
