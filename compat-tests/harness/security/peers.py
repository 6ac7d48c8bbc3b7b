"""Dials a server's peer ports in place of a member, to see whether it is let in."""

import socket
import ssl
from collections.abc import Callable

from harness import election
from harness.ensemble import Peer
from harness.jute import Reader, buffer, i32, i64
from harness.security import tls
from harness.security.logins import Mechanism

_SASL_MAGIC = i64(0x5F2435013501EDCC)
_SASL_CONTINUES = 0
_FOLLOWER_INFO, _LEADER_INFO = 11, 17
_PROTOCOL_VERSION = 0x10000


def ports_that_answer(
    leader: Peer,
    absent: Peer,
    secured_by: ssl.SSLContext | None = None,
    mechanism: Callable[[], Mechanism] | None = None,
) -> list[str]:
    """Speaks as `absent`, which has the higher id, and goes on even if its login fails."""

    def log_in(stream: socket.socket) -> None:
        if mechanism:
            _log_in(stream, mechanism())

    def votes(stream: socket.socket) -> bool:
        stream.sendall(election.opening(absent.myid, absent.election_port))
        log_in(stream)
        stream.sendall(buffer(election.vote(absent.myid, 1)))
        return election.receive_leader(stream) == leader.myid

    def leads(stream: socket.socket) -> bool:
        log_in(stream)
        learner = i64(absent.myid) + i32(_PROTOCOL_VERSION) + i64(0)
        stream.sendall(i32(_FOLLOWER_INFO) + i64(0) + buffer(learner) + i32(-1))
        return election.receive(stream, 4) == i32(_LEADER_INFO)

    def answers(port: int, converse: Callable[[socket.socket], bool]) -> bool:
        try:
            with tls.dial(port, secured_by) as stream:
                return converse(stream)
        except ssl.SSLError, ConnectionError:
            return False

    ports = {"election": (leader.election_port, votes), "quorum": (leader.quorum_port, leads)}
    return [name for name, probe in ports.items() if answers(*probe)]


def _log_in(stream: socket.socket, mechanism: Mechanism) -> None:
    challenge = None
    while True:
        token = mechanism.process(challenge) or b""
        stream.sendall(_SASL_MAGIC + i32(_SASL_CONTINUES) + buffer(token))
        header = Reader(election.receive(stream, 16))
        assert header.take(8) == _SASL_MAGIC
        status, length = header.i32(), header.i32()
        challenge = election.receive(stream, max(length, 0))
        if status != _SASL_CONTINUES:
            return
