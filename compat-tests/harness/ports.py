"""Free loopback ports that stay free while a server restarts."""

import random
import socket

HOST = "127.0.0.1"
# Below the range from which the kernel picks the ports of outgoing connections.
CANDIDATES = range(12000, 32000)


class Ports:
    """Reserves each TCP port against other harness processes by holding its UDP twin."""

    def __init__(self) -> None:
        self._claims: list[socket.socket] = []

    def reserve(self) -> int:
        for port in random.SystemRandom().sample(CANDIDATES, 200):
            claim = socket.socket(type=socket.SOCK_DGRAM)
            try:
                claim.bind((HOST, port))
                with socket.socket() as probe:
                    probe.bind((HOST, port))
            except OSError:
                claim.close()
                continue
            self._claims.append(claim)
            return port
        raise OSError("no free loopback port")

    def release(self) -> None:
        while self._claims:
            self._claims.pop().close()
