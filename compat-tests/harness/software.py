"""Finds, installs or builds the programs that the harness runs."""

import fcntl
import functools
import glob
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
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


def _find(program: str) -> str | None:
    return max(glob.glob(program), default=None) if program[0] == "/" else shutil.which(program)


def require(program: str, package: str) -> str:
    """Returns the path of a program, or of any file given by an absolute path or pattern.

    Root gets its Debian package installed if it is missing.
    """
    if not _find(program) and os.geteuid() == 0 and shutil.which("apt-get"):
        print(f"Installing {package}", file=sys.stderr)
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for arguments in (["update"], ["install", "--yes", "--no-install-recommends", package]):
            subprocess.run(["apt-get", "-qq", *arguments], env=environment, check=True)
    path = _find(program)
    if path is None:
        raise RuntimeError(f"{program} is missing: install it (on Debian, the package {package})")
    return path


def fingerprint(*inputs: Path | str) -> str:
    """A short digest of files' contents and of texts, to name what is made from them."""
    digest = hashlib.sha256()
    for each in inputs:
        digest.update(each.read_bytes() if isinstance(each, Path) else each.encode())
    return digest.hexdigest()[:8]


def install_once(directory: Path, fill: Callable[[Path], object]) -> Path:
    """Has `fill` make the directory, unless an earlier call has finished doing so."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    # Written last, so that an interrupted download is never taken for a whole one.
    finished = directory / ".installed"
    with directory.with_name(f"{directory.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            print(f"Installing {directory.name}", file=sys.stderr)
            shutil.rmtree(directory, ignore_errors=True)
            fill(directory)
            finished.touch()
    return directory


def unpacked(package: str) -> Path:
    """The files of a Debian package whose installation would start a service."""

    def unpack(root: Path) -> None:
        if os.geteuid() == 0:
            subprocess.run(["apt-get", "-qq", "update"], check=True)
        root.mkdir()
        subprocess.run(["apt-get", "-qq", "download", package], cwd=root, check=True)
        subprocess.run(["dpkg-deb", "--extract", next(root.glob("*.deb")), root], check=True)

    return install_once(CACHE / "debian" / package, unpack)


def maven_jars(name: str, pom: Path, properties: Mapping[str, str] | None = None) -> Path:
    """Returns a directory with the jars that a pom depends on, given these Maven properties."""
    definitions = [f"-D{key}={value}" for key, value in (properties or {}).items()]

    def download(jars: Path) -> None:
        command = [require("mvn", "maven"), "--batch-mode", "--quiet", "--file", str(pom)]
        command += ["dependency:copy-dependencies", *definitions]
        command += [f"-DoutputDirectory={jars}", f"-DmarkersDirectory={jars}/markers"]
        environment = {"MAVEN_OPTS": " ".join(LIGHT_JVM)} | dict(os.environ)
        subprocess.run(command, env=environment, stdout=sys.stderr, check=True)

    return install_once(CACHE / "jars" / f"{name}-{fingerprint(pom, *definitions)}", download)


@functools.cache
def zookeeper_jars(release: str) -> Path:
    """Returns a directory with the jars of one ZooKeeper release."""
    return maven_jars(f"zookeeper-{release}", POM, {"zookeeper.version": release})


def compiled(jars: Path, *sources: Path, on_java_17: bool = False) -> str:
    """Compiles Java sources against a directory of jars. Returns the class path of both."""

    def compile_into(classes: Path) -> None:
        command = [require("javac", "default-jdk-headless"), *(f"-J{flag}" for flag in LIGHT_JVM)]
        command += [
            "-Xlint:all,-classfile,-path",
            "-Werror",
            "--release",
            "17" if on_java_17 else "25",
        ]
        command += ["-proc:none", "-encoding", "UTF-8", "-cp", f"{jars}/*", "-d", str(classes)]
        subprocess.run([*command, *sources], stdout=sys.stderr, check=True)

    name = f"{sources[0].stem}-{fingerprint(str(jars), *sources)}"
    return f"{install_once(CACHE / 'classes' / name, compile_into)}:{jars}/*"


def jvm(class_path: str, flags: tuple[str, ...] = LIGHT_JVM, on_java_17: bool = False) -> list[str]:
    """The start of a command that runs a class."""
    if on_java_17:
        command = [require("/usr/lib/jvm/java-17-openjdk-*/bin/java", "openjdk-17-jre-headless")]
    else:
        # Netty and snappy use both, and the warnings would end up in output that tests compare.
        allowed = ["--sun-misc-unsafe-memory-access=allow", "--enable-native-access=ALL-UNNAMED"]
        command = [require("java", "default-jre-headless"), *allowed]
    # ZooKeeper digests paths in the JVM's default charset.
    return [*command, *flags, "-Dfile.encoding=UTF-8", "-cp", class_path]


def java(release: str, flags: tuple[str, ...] = LIGHT_JVM) -> list[str]:
    """The start of a command that runs a class from a ZooKeeper release."""
    return jvm(f"{zookeeper_jars(release)}/*", flags)


@functools.cache
def rookery_binary() -> Path:
    """$ROOKERY_BIN, or else a fresh release build."""
    if given := os.environ.get("ROOKERY_BIN"):
        return Path(given).resolve()
    subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "rookery"


def go() -> str:
    return require("go", "golang-go")
