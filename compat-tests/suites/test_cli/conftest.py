from contextlib import ExitStack

import pytest

from harness import zkcli


@pytest.fixture(params=["subject", pytest.param("zookeeper", marks=pytest.mark.full)])
def any_server(request, kind):
    """The kind of server behind the shell, which must work with ZooKeeper too."""
    return kind(request.param)


@pytest.fixture
def open_shell():
    """Starts `rookery cli` behind pipes, and waits until it is connected."""
    with ExitStack() as cleanup:

        def start(address, *flags, properties=None):
            command = [*zkcli.rookery(properties), "-server", address, *flags]
            shell = cleanup.enter_context(zkcli.Shell(command))
            shell.until("Connected")
            return shell

        yield start
