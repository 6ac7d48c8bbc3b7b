"""Two PostgreSQL servers under Patroni, with synchronous replication."""

import json
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from harness import software
from harness.applications import coordination
from harness.applications.daemon import PATIENCE_SECONDS, Application, Daemon
from harness.applications.driver import MANIFESTS
from harness.applications.work import Work
from harness.ensemble import Ensemble
from harness.ports import HOST
from harness.waiting import wait_until

SCOPE = "/service/cluster"
# `ttl` becomes the session's timeout.
CLUSTER_SETTINGS = {"ttl": 30, "loop_wait": 1, "retry_timeout": 14, "synchronous_mode": True}
# Root's own Python may lie where no other user can run it.
PYTHON = "/usr/bin/python3"
INITDB = "/usr/lib/postgresql/*/bin/initdb"


def install() -> Path:
    """Returns Patroni's virtual environment."""
    requirements = MANIFESTS / "patroni.txt"

    def fill(venv: Path) -> None:
        python = software.require(PYTHON, "python3")
        subprocess.run([python, "-m", "venv", "--without-pip", venv], check=True)
        pip = [sys.executable, "-m", "pip", "--python", str(venv / "bin" / "python")]
        options = ["--quiet", "--disable-pip-version-check", "--requirement", str(requirements)]
        subprocess.run([*pip, "install", *options], stdout=sys.stderr, check=True)

    return software.install_once(
        software.CACHE / f"venv-patroni-{software.fingerprint(requirements)}", fill
    )


class Patroni(Application):
    def __init__(self, directory: Path, ensemble: Ensemble) -> None:
        super().__init__(directory)
        self.ensemble = ensemble
        self._programs = Path(software.require(INITDB, "postgresql")).parent
        self._password = secrets.token_hex()
        # PostgreSQL refuses root, and other users can reach neither root's checkout nor its tests.
        self._home = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        self._user: dict[str, Any] = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self._home, nobody.pw_uid, nobody.pw_gid)
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        venv = shutil.copytree(install(), self._home / "venv", symlinks=True)

        self.members = [self.add_daemon(f"member-{number}") for number in (1, 2)]
        self._database_ports = {member: self.ports.reserve() for member in self.members}
        for member in self.members:
            file = self._home / f"{member}.yaml"
            file.write_text(json.dumps(self._settings(member)))
            member.command = [str(venv / "bin" / "python"), "-m", "patroni", str(file)]
            member.environment = {"HOME": str(self._home), "LC_ALL": "C"}
            self._cleanup.callback(self.crash, member)

    def _settings(self, member: Daemon) -> dict[str, object]:
        database = f"{HOST}:{self._database_ports[member]}"
        namespace, _, scope = SCOPE.rpartition("/")
        return {
            "namespace": namespace,
            "scope": scope,
            "name": str(member),
            "zookeeper": {"hosts": self.ensemble.connect_string.split(",")},
            "restapi": {"listen": member.address, "connect_address": member.address},
            "watchdog": {"mode": "off"},
            "bootstrap": {"dcs": CLUSTER_SETTINGS, "initdb": ["no-sync", "data-checksums"]},
            "postgresql": {
                "listen": database,
                "connect_address": database,
                "bin_dir": str(self._programs),
                "data_dir": str(self._home / str(member)),
                "pgpass": str(self._home / f"{member}.pgpass"),
                "use_pg_rewind": True,
                "authentication": {
                    "superuser": {"username": "postgres", "password": self._password},
                    "replication": {"username": "replicator", "password": self._password},
                },
                "pg_hba": [f"host all,replication all {HOST}/32 scram-sha-256"],
                "parameters": {"unix_socket_directories": "", "shared_buffers": "16MB"},
                "basebackup": {"checkpoint": "fast"},
            },
        }

    def start(self) -> Self:
        """The members race for the right to create the database."""
        for member in self.members:
            self.launch(member)
        self.standby()
        self.query(self.primary(), "create table numbers (n int primary key)")
        return self

    def launch(self, member: Daemon) -> None:
        member.launch(cwd=self._home, **self._user)

    def crash(self, member: Daemon) -> None:
        """Ends Patroni, and then its PostgreSQL with no checkpoint."""
        member.kill()
        pid_file = self._home / str(member) / "postmaster.pid"
        with suppress(FileNotFoundError, ProcessLookupError):
            os.kill(int(pid_file.read_text().split()[0]), signal.SIGQUIT)
            wait_until(lambda: not pid_file.exists(), f"the database of {member} to stop")

    def _answering(self, check: str) -> Daemon:
        return self.wait_until(
            lambda: next((member for member in self.members if member.answers(check)), None), check
        )

    def primary(self) -> Daemon:
        return self._answering("/primary")

    def standby(self) -> Daemon:
        """Waits until there is one that Patroni would promote."""
        return self._answering("/synchronous")

    def lock(self) -> tuple[str, int] | None:
        """The member and the session that hold the leader's key."""
        node = coordination.node(self.ensemble, f"{SCOPE}/leader")
        return ((node.data or b"").decode(), node.stat.ephemeralOwner) if node else None

    def timeline(self) -> int:
        return int(json.loads(self.primary().request("/patroni"))["timeline"])

    def query(self, member: Daemon, sql: str) -> list[str]:
        command = [str(self._programs / "psql"), "--no-psqlrc", "--tuples-only", "--no-align"]
        command += ["--host", HOST, "--port", str(self._database_ports[member])]
        command += ["--username", "postgres", "--command", sql]
        environment = os.environ | {"PGPASSWORD": self._password}
        output = subprocess.check_output(command, env=environment, timeout=PATIENCE_SECONDS)
        return output.decode().splitlines()

    def inserting(self) -> Work:
        def committed(number: int) -> bool:
            sql = (
                f"insert into numbers values ({number}) on conflict (n) do update set n = {number}"
            )
            try:
                self.query(self.primary(), sql)
            except subprocess.CalledProcessError:
                # The primary has just stopped being one.
                return False
            return True

        return Work(self, lambda n: self.wait_until(lambda: committed(n), "a commit"), pause=0.2)

    def rows(self, member: Daemon) -> list[int]:
        return [int(row) for row in self.query(member, "select n from numbers order by n")]
