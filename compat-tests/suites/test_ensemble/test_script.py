"""scripts/ensemble, as a user runs it."""

import re
import signal
import subprocess
from pathlib import Path

from kazoo.client import KazooClient

from harness.software import ROOT
from harness.waiting import PATIENCE_SECONDS

SCRIPT = ROOT / "scripts" / "ensemble"


def test_it_runs_a_mixed_ensemble_until_interrupted(subject, tmp_path):
    members = [str(subject), "zookeeper", str(subject), f"{subject}:observer"]
    command = [SCRIPT, *members, "--set", "tickTime=1234"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as script:
        try:
            output = "".join(script.stdout.readline() for _ in range(len(members) + 2))
            servers = re.findall(r": (\w+), pid (\d+), in (.*)", output)
            modes = sorted(mode for mode, _, _ in servers)
            assert modes == ["follower", "follower", "leader", "observer"]
            client = KazooClient(re.search(r"Connect string: (.*)", output)[1])
            client.start(PATIENCE_SECONDS)
            assert client.create("/hello") == "/hello"
            assert "tickTime=1234" in client.command(b"conf")
            client.stop()
            client.close()
        finally:
            script.send_signal(signal.SIGINT)
        assert script.wait(PATIENCE_SECONDS) == 0
    for _, pid, directory in servers:
        assert not Path("/proc", pid).exists()
        assert not Path(directory).exists()


def test_it_refuses_an_ensemble_without_voters():
    result = subprocess.run([SCRIPT, "rookery:observer"], capture_output=True, text=True)
    assert result.returncode == 2
    assert "needs a server that votes" in result.stderr
