"""kazoo's own tests, from its wheel, pass against the three servers that its launcher starts."""

import pytest

from harness import software
from harness.clients.program import Program
from harness.clients.reports import count_passes
from harness.ports import HOST
from harness.security import kdc

pytestmark = pytest.mark.full

# Every module in which a test starts servers, with the number of those that run. The rest of
# kazoo's tests start none, so they are left out; some of those dial made-up hosts.
MODULES = {
    "barrier": 8,
    "build": 1,
    "cache": 17,
    "client": 101,
    "connection": 11,
    "counter": 5,
    "election": 2,
    "eventlet_handler": 91,
    "gevent_handler": 68,
    "interrupt": 1,
    "lease": 12,
    "lock": 29,
    "partitioner": 8,
    "party": 4,
    "queue": 12,
    "sasl": 6,
    "watchers": 22,
}
LEFT_OUT = {
    "test_add_remove_observer": "adds a member at 0.0.0.0, which the servers would dial",
    "test_no_super_auth": "asks to add a member at 0.0.0.0:1234",
}
TEST_SECONDS = 180
IN_KAZOOS_VENV = 'source "$0" && use_venv requirements-kazoo && exec python -m pytest "$@"'


@pytest.fixture
def kerberos(module, tmp_path, monkeypatch):
    """The environment that names the realm and keytabs which the SASL tests expect."""
    if module != "sasl":
        yield {}
        return
    monkeypatch.setattr(kdc, "REALM", "KAZOOTEST.ORG")
    with kdc.Kdc(tmp_path) as realm:
        realm.keytab(f"zookeeper/{HOST}").rename(tmp_path / "server.keytab")
        yield realm.kinit("client") | {"KRB5_TEST_ENV": str(tmp_path)}


@pytest.mark.parametrize("module", MODULES)
def test_kazoo(module, subject, kerberos, tmp_path):
    subject.command([], tmp_path)  # Installs or builds the server before a test's clock runs.
    report = tmp_path / "report.xml"
    command = ["bash", "-c", IN_KAZOOS_VENV, software.ROOT / "compat-tests" / "venv.sh"]
    command += ["--pyargs", f"kazoo.tests.test_{module}", "-p", "harness.clients.kazoo_launcher"]
    command += ["-k", " and ".join(f"not {name}" for name in LEFT_OUT), "--verbose", "--tb=short"]
    command += [f"--timeout={TEST_SECONDS}", f"--junit-xml={report}", "--show-capture=no"]
    environment = kerberos | {
        "CI": "true",
        "TMPDIR": str(tmp_path),
        "ZOOKEEPER_VERSION": software.REFERENCE_RELEASE,
        "ZOOKEEPER_CLASSPATH": "unused",
    }
    with Program(command, tmp_path / "kazoo.log", environment) as run:
        run.finish(patience=2 * TEST_SECONDS)
    assert count_passes(report) == MODULES[module]
