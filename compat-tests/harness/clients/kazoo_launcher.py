"""A pytest plugin for kazoo's own tests: their launcher starts the server under test.

The server gets kazoo's zoo.cfg and -D flags as they are, but for its ports and addresses, with
DIGEST-MD5 allowed.
"""

import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from kazoo.testing import KazooTestHarness, common

from harness.ports import HOST, Ports
from harness.security.jaas import NO_FIPS
from harness.server import subject_kind

_LOOPBACK_ONLY = f"""
clientPortAddress={HOST}
secureClientPortAddress={HOST}
admin.serverAddress={HOST}
"""
_ports = Ports()
_ServerInfo = common.ServerInfo


def _on_free_ports(server_id: int, *ports_and_role: object) -> object:
    *ports, role = ports_and_role
    return _ServerInfo(server_id, *(_ports.reserve() for _ in ports), role)


def _launch(args: list[str]) -> subprocess.Popen[bytes]:
    config = Path(args[-1])
    config.write_text(config.read_text() + _LOOPBACK_ONLY)
    flags = [flag for flag in args if flag.startswith("-D")]
    flags += [f"-D{key}={value}" for key, value in NO_FIPS.items()]
    # Beside kazoo's directory, which it deletes even after a failure.
    with Path(tempfile.gettempdir(), f"server-{config.parent.name}.log").open("ab") as log:
        return subprocess.Popen(subject_kind().command(flags, config), stdout=log, stderr=log)


def pytest_configure() -> None:
    common.ServerInfo = _on_free_ports
    common.subprocess = SimpleNamespace(Popen=_launch)


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    """Keeps the tests that start servers."""
    items[:] = [item for item in items if item.cls and issubclass(item.cls, KazooTestHarness)]
