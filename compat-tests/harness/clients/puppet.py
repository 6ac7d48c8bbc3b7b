"""A stock client that does as it is told, so that one test serves every language.

A puppet takes a connect string and a session timeout, reads one command a line, and closes its
session when its input ends. It answers `ok` and any results, or `error` and ZooKeeper's code.

    create PATH DATA FLAGS    the path
    get PATH                  the data and the stat
    set PATH DATA VERSION     the stat
    children PATH             the names
    acl PATH                  the first entry's rights, scheme and id
    delete PATH VERSION, sync PATH, auth USER:PASSWORD
    protect PATH              leaves the node to the client's identities
    multi PATH VERSION        creates PATH/new, checks and sets PATH, and deletes PATH/old
    watch-data PATH, watch-exists PATH, watch-children PATH

At any time it may print `event TYPE PATH`, `state connected` or `state expired`.
"""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

from harness.clients.program import Program
from harness.jute import Stat
from harness.replies import Error, EventType


class Puppet(Program):
    def __init__(self, command: Sequence[object], log: Path) -> None:
        super().__init__(command, log)
        self._unread: dict[str, deque[list[str]]] = {
            topic: deque() for topic in ("answer", "event", "state")
        }

    def _next(self, topic: str) -> list[str]:
        while not self._unread[topic]:
            words = self.read().split()
            self._unread["answer" if words[0] in ("ok", "error") else words[0]].append(words)
        return self._unread[topic].popleft()

    def _ask(self, *command: object) -> list[str]:
        self.write(" ".join(map(str, command)))
        return self._next("answer")

    def must(self, *command: object) -> list[str]:
        outcome, *results = self._ask(*command)
        assert outcome == "ok", f"{self}: {command} failed with {results}"
        return results

    def refusal(self, *command: object) -> Error:
        outcome, *results = self._ask(*command)
        assert outcome == "error", f"{self}: {command} succeeded"
        return Error(int(results[0]))

    def get(self, path: str) -> tuple[bytes, Stat]:
        data, *stat = self.must("get", path)
        return data.encode(), Stat(*map(int, stat))

    def next_event(self) -> tuple[EventType, str]:
        _, kind, path = self._next("event")
        return EventType(int(kind)), path

    def next_state(self) -> str:
        return self._next("state")[1]
