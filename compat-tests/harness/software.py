"""Finds, installs or builds the programs that the harness runs."""

import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
POM = ROOT / "compat-tests" / "pom.xml"
PROGRAMS = ROOT / "compat-tests" / "programs"
CACHE = ROOT / "target" / "compat"

RELEASES = {
    "3.4": "3.4.14",
    "3.5": "3.5.10",
    "3.6": "3.6.4",
    "3.7": "3.7.2",
    "3.8": "3.8.6",
    "3.9": "3.9.6",
}
REFERENCE_RELEASE = RELEASES["3.9"]

# These JVMs live for seconds, so start-up time counts for more than peak speed.
LIGHT_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m")


def require(program: str, package: str) -> str:
    """Returns the program's path. Root gets its Debian package installed if it is missing."""
    if not shutil.which(program) and os.geteuid() == 0 and shutil.which("apt-get"):
        print(f"Installing {package}", file=sys.stderr)
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for arguments in (["update"], ["install", "--yes", package]):
            subprocess.run(["apt-get", "-qq", *arguments], env=environment, check=True)
    path = shutil.which(program)
    if path is None:
        raise RuntimeError(f"{program} is missing: install it (on Debian, the package {package})")
    return path


@functools.cache
def zookeeper_jars(release: str) -> Path:
    """Returns a directory with the jars of one ZooKeeper release."""
    jars = CACHE / "jars" / f"{release}-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    if jars.is_dir():
        return jars
    print(f"Installing ZooKeeper {release}", file=sys.stderr)
    jars.parent.mkdir(parents=True, exist_ok=True)
    # Published by renaming, so that an interrupted download is never taken for a whole one.
    with tempfile.TemporaryDirectory(dir=jars.parent) as staging:
        command = [require("mvn", "maven"), "--batch-mode", "--quiet", "--file", str(POM)]
        command += ["dependency:copy-dependencies", f"-Dzookeeper.version={release}"]
        command += [f"-DoutputDirectory={staging}/jars", f"-DmarkersDirectory={staging}/markers"]
        environment = {"MAVEN_OPTS": " ".join(LIGHT_JVM)} | dict(os.environ)
        subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
        Path(staging, "jars").rename(jars)
    return jars


def java(release: str, flags: tuple[str, ...] = LIGHT_JVM) -> list[str]:
    """The start of a command that runs a class from a ZooKeeper release."""
    # ZooKeeper digests paths in the JVM's default charset.
    command = [require("java", "default-jre-headless"), *flags, "-Dfile.encoding=UTF-8"]
    return [*command, "-cp", f"{zookeeper_jars(release)}/*"]


@functools.cache
def rookery_binary() -> Path:
    """$ROOKERY_BIN, or else a fresh release build."""
    if given := os.environ.get("ROOKERY_BIN"):
        return Path(given).resolve()
    subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "rookery"


def go() -> str:
    return require("go", "golang-go")
