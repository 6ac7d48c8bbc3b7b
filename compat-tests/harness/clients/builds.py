"""Builds the puppet of each stock client. Each function returns the command that runs it."""

import functools
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from harness import software

_SOURCES = software.PROGRAMS / "puppets"
_HOSTS = _SOURCES / "hosts"
_JAVA_RELEASES = ("3.4", "3.5", "3.6", "3.8", "3.9")


def _build(language: str, *command: str) -> Path:
    """Runs the command in a copy of the language's directory, once for each state of it."""
    source = _SOURCES / language

    def fill(copy: Path) -> None:
        shutil.copytree(source, copy)
        subprocess.run(command, cwd=copy, stdout=sys.stderr, check=True)

    name = f"{language}-{software.fingerprint(*sorted(source.iterdir()), *command)}"
    return software.install_once(software.CACHE / "puppets" / name, fill)


def _java(release: str) -> list[str]:
    # What compiles against the oldest release runs on all.
    oldest = software.zookeeper_jars(software.RELEASES[_JAVA_RELEASES[0]])
    classes, _ = software.compiled(oldest, _SOURCES / "Puppet.java").split(":")
    jars = software.zookeeper_jars(software.RELEASES[release])
    return [*software.jvm(f"{classes}:{jars}/*"), f"-Djdk.net.hosts.file={_HOSTS}", "Puppet"]


def _c() -> list[str]:
    software.require("/usr/include/zookeeper/zookeeper.h", "libzookeeper-mt-dev")
    command = [
        software.require("gcc", "gcc"),
        "-std=gnu23",
        "-Wall",
        "-Wextra",
        "-Wno-unused-parameter",
    ]
    command += ["-Werror", "-o", "puppet", "puppet.c", "-lzookeeper_mt"]
    return [f"{_build('c', *command)}/puppet"]


def _go() -> list[str]:
    return [f"{_build('go', software.go(), 'build', '-buildvcs=false')}/puppet"]


def _node() -> list[str]:
    built = _build("node", software.require("npm", "npm"), "ci", "--no-audit", "--no-fund")
    return [software.require("node", "nodejs"), f"{built}/puppet.js"]


def _rust() -> list[str]:
    built = _build("rust", "cargo", "build", "--quiet", "--locked", "--target-dir=target")
    return [f"{built}/target/debug/puppet"]


BUILDS: dict[str, Callable[[], list[str]]] = {
    **{f"java-{release}": functools.partial(_java, release) for release in _JAVA_RELEASES},
    "c": _c,
    "go": _go,
    "node": _node,
    "rust": _rust,
}
