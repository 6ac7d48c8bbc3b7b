"""Does each step on both sides, and stops at the first difference."""

import itertools
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from harness import tree
from harness.differential.side import Observation, Side
from harness.replies import Error, Event, Reply, Result
from harness.requests import Op, Request


class Divergence(AssertionError):
    pass


@dataclass
class Coverage:
    opcodes: Counter[int] = field(default_factory=Counter)
    errors: Counter[int] = field(default_factory=Counter)
    events: Counter[int] = field(default_factory=Counter)

    @property
    def success_share(self) -> float:
        return self.errors[Error.OK] / self.errors.total()

    def count(self, requests: Sequence[Request], seen: list[Observation]) -> None:
        self.opcodes.update(request.opcode for request in requests)
        self.events.update(frame.type for frame in seen if isinstance(frame, Event))
        self.errors.update(outcome(frame) for frame in seen if isinstance(frame, Reply))


def outcome(reply: Reply) -> int:
    """The reply's error, or else the first one among the results of a multi."""
    results = reply.body[0] if reply.body and isinstance(reply.body[0], list) else []
    errors = (result.error for result in results[:-1] if isinstance(result, Result))
    return reply.error or next(filter(None, errors), Error.OK)


class Comparison:
    """A step is one request or one handshake. Methods return what the reference answered."""

    def __init__(self, reference: Side, subject: Side, seed: int) -> None:
        self.reference = reference
        self.subject = subject
        self.seed = seed
        self.steps = 0
        self.coverage = Coverage()
        self._history: deque[tuple[int, int, object, list[Observation]]] = deque(maxlen=25)

    def connect(self, slot: int, **options: Any) -> list[Observation]:
        expected = self.reference.connect(slot, **options)
        self._compare(slot, f"connect {options}", expected, self.subject.connect(slot, **options))
        self.steps += 1
        return expected

    def exchange(self, slot: int, *requests: Request, closes: bool = False) -> list[Reply]:
        """Sends the requests in one write. `closes` says that the server should then hang up."""
        self.reference.send(slot, requests)
        self.subject.send(slot, requests)
        expected = self.reference.receive(slot, closes)
        self._compare(slot, requests, expected, self.subject.receive(slot, closes))
        self.steps += len(requests)
        self.coverage.count(requests, expected)
        return [frame for frame in expected if isinstance(frame, Reply)]

    def drain(self, slot: int) -> Reply:
        """Compares the events that the connection has not read yet."""
        return self.exchange(slot, Request(Op.PING))[0]

    def compare_trees(self, ignored: Sequence[str]) -> None:
        expected, actual = self.reference.dump(), self.subject.dump()
        for path in ignored:
            del expected[path], actual[path]
        if differences := tree.differences(expected, actual):
            raise Divergence("\n".join([f"seed {self.seed}: the final trees differ", *differences]))

    def _compare(
        self, slot: int, action: object, expected: list[Observation], actual: list[Observation]
    ) -> None:
        if expected == actual:
            self._history.append((self.steps, slot, action, expected))
            return
        lines = [f"seed {self.seed}, step {self.steps}: the servers differ. Before that:"]
        for step, earlier_slot, earlier, seen in self._history:
            lines += [f"  {step} client {earlier_slot}: {earlier}"[:600], f"      {seen}"[:400]]
        lines.append(f"Step {self.steps}, client {slot}:")
        lines += [f"  {part}" for part in (action if isinstance(action, tuple) else [action])]
        for wanted, got in itertools.zip_longest(expected, actual):
            if wanted != got:
                lines += [f"reference: {wanted!r}"[:3000], f"subject:   {got!r}"[:3000]]
                break
            lines.append(f"both:      {wanted}"[:300])
        raise Divergence("\n".join(lines))
