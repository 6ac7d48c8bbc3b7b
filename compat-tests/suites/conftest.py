import itertools
import signal
from contextlib import ExitStack

import pytest

from harness import replicas
from harness.ensemble import Ensemble, Member
from harness.network import Network
from harness.server import Server, parse_kind, subject_kind


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked as full")
    parser.addoption("--seed", type=int, default=1, help="the first seed of the random programs")


def pytest_configure():
    # Unwinds like Ctrl-C, so that no server outlives the run.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_report_header():
    return f"server under test: {subject_kind()}"


def pytest_collection_modifyitems(config, items):
    if not config.getoption("full"):
        slow = [item for item in items if item.get_closest_marker("full")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]


@pytest.fixture(scope="session")
def subject():
    """The kind of server under test."""
    return subject_kind()


@pytest.fixture
def seed(request):
    return request.config.getoption("seed")


@pytest.fixture
def new_server(tmp_path):
    """Makes a Server that is not started yet, and is killed after the test."""
    yield from _factory(Server, tmp_path)


@pytest.fixture
def new_ensemble(tmp_path):
    """Makes an Ensemble that is not started yet, and is killed after the test."""
    yield from _factory(Ensemble, tmp_path)


@pytest.fixture
def new_cluster(new_ensemble):
    """Like new_ensemble, from kinds or members, and on top of the settings in `replicas`."""

    def make(members, settings=None, properties=None, **named):
        members = [each if isinstance(each, Member) else Member(each) for each in members]
        settings = replicas.SETTINGS | (settings or {})
        return new_ensemble(members, settings, replicas.PROPERTIES | (properties or {}), **named)

    return make


@pytest.fixture
def new_network():
    """Puts proxies between the members of an ensemble that is not started yet."""
    with ExitStack() as cleanup:
        yield lambda ensemble: cleanup.enter_context(Network(ensemble))


@pytest.fixture
def kind(subject):
    """Reads a kind of server from a test's parameters, where `subject` is the one under test."""
    return lambda name: subject if name == "subject" else parse_kind(name)


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory, subject):
    """A running server under test with default settings, for a whole suite."""
    with Server(tmp_path_factory.mktemp("shared"), subject) as server:
        yield server.start()


def _factory(build, directory):
    directories = (directory / f"{build.__name__.lower()}-{n}" for n in itertools.count(1))
    with ExitStack() as cleanup:
        yield lambda *args, **named: cleanup.enter_context(build(next(directories), *args, **named))
