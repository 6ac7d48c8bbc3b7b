"""MIT's Kerberos KDC on loopback, with all its files in one directory."""

import os
import socket
import subprocess
import time
from pathlib import Path
from typing import Self

from harness import software
from harness.jute import i32
from harness.ports import HOST, Ports
from harness.security import jaas
from harness.security.commands import run
from harness.waiting import wait_until

REALM = "EXAMPLE.TEST"
SERVICE = "zookeeper/localhost"
PEER_SERVICE = "zkquorum/localhost"
DAY = 86_400


class Kdc:
    """Leaving a `with` block kills it."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._ports = Ports()
        self._port = self._ports.reserve()
        self.config = self.write_config("krb5.conf")
        self.properties = {"java.security.krb5.conf": str(self.config)}
        profile = directory / "kdc.conf"
        # TCP alone, because the port's UDP twin is its reservation.
        profile.write_text(
            f'[kdcdefaults]\n kdc_listen = ""\n kdc_tcp_listen = {HOST}:{self._port}\n'
            f"[realms]\n {REALM} = {{\n  database_name = {directory}/principal\n"
            f"  key_stash_file = {directory}/stash\n }}\n"
            f"[logging]\n kdc = FILE:{directory}/kdc.log\n"
        )
        self._environment = {"KRB5_CONFIG": str(self.config), "KRB5_KDC_PROFILE": str(profile)}
        daemon = software.require("/usr/sbin/krb5kdc", "krb5-kdc")
        self._run("/usr/sbin/kdb5_util", "create", "-s", "-r", REALM, "-P", "throwaway")
        self.keytab(SERVICE)
        self._process = subprocess.Popen(
            [daemon, "-n"], env=os.environ | self._environment, stderr=subprocess.DEVNULL
        )

    def __enter__(self) -> Self:
        wait_until(self._listens, "the KDC to listen")
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._ports.release()

    def _listens(self) -> bool:
        assert self._process.poll() is None, f"the KDC exited: see {self._directory}/kdc.log"
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self._port)) == 0

    def _run(self, *command: object) -> None:
        run(*command, environment=self._environment)

    def _file(self, principal: str, suffix: str) -> Path:
        return self._directory / f"{principal.replace('/', '_')}.{suffix}"

    def write_config(self, name: str, clock_skew: int = 300) -> Path:
        """Writes a krb5.conf that names this KDC and never asks DNS."""
        file = self._directory / name
        file.write_text(
            f"[libdefaults]\n default_realm = {REALM}\n clockskew = {clock_skew}\n"
            " dns_lookup_kdc = false\n dns_lookup_realm = false\n rdns = false\n"
            ' dns_canonicalize_hostname = false\n qualify_shortname = ""\n'
            " udp_preference_limit = 1\n"
            f"[realms]\n {REALM} = {{\n  kdc = {HOST}:{self._port}\n }}\n"
        )
        return file

    def admin(self, *command: object) -> None:
        self._run(software.require("/usr/sbin/kadmin.local", "krb5-admin-server"), *command)

    def keytab(self, principal: str) -> Path:
        """The principal's keys. The first call adds it to the realm."""
        file = self._file(principal, "keytab")
        if not file.exists():
            self.admin("addprinc", "-randkey", principal)
            self.admin("ktadd", "-k", file, principal)
        return file

    def jaas_entry(self, principal: str, **more: object) -> str:
        return jaas.keytab(self.keytab(principal), f"{principal}@{REALM}", **more)

    def java_login(self, principal: str, service: str = SERVICE) -> dict[str, str]:
        """The properties with which a Java client logs in."""
        # One JVM serves several KDCs in turn.
        section = self.jaas_entry(principal, refreshKrb5Config="true")
        named = jaas.write(self._directory, Client=section)
        return named | self.properties | {"zookeeper.server.principal": service}

    def kinit(self, principal: str, *options: str) -> dict[str, str]:
        """The environment in which MIT's library logs in."""
        cache, keytab = self._file(principal, "ccache"), self.keytab(principal)
        kinit = software.require("kinit", "krb5-user")
        self._run(kinit, "-k", "-t", keytab, "-c", cache, *options, principal)
        return {"KRB5_CONFIG": str(self.config), "KRB5CCNAME": str(cache)}

    def kinit_unaware_of_expiry(self, principal: str, seconds: int) -> dict[str, str]:
        """Like kinit, but the client goes on presenting its ticket after these seconds."""
        first = int(time.time())
        environment = self.kinit(principal, "-S", SERVICE, "-l", f"{seconds}s")
        cache = Path(environment["KRB5CCNAME"])
        data = cache.read_bytes()
        # The client's own copy of the end time follows two copies of the time of issue.
        issued = next(t for t in range(first, int(time.time()) + 1) if 2 * i32(t) in data)
        end = data.index(2 * i32(issued)) + 8
        cache.write_bytes(data[:end] + i32(issued + DAY) + data[end + 4 :])
        return environment
