"""Runs a local ensemble of any mix of Rookery and ZooKeeper servers until Ctrl-C."""

import argparse
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

from harness.ensemble import Ensemble, parse_member


def key_and_value(text: str) -> tuple[str, str]:
    key, value = text.split("=", 1)
    return key, value


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/ensemble", description=__doc__)
    parser.add_argument(
        "members",
        nargs="*",
        type=parse_member,
        default=[parse_member("rookery")] * 3,
        metavar="KIND[:observer]",
        help="rookery, zookeeper or zookeeper-RELEASE, such as zookeeper-3.8 (default: 3 rookery)",
    )
    for flag, name, meaning in ("--set", "settings", "zoo.cfg line"), ("-D", "flags", "-D flag"):
        parser.add_argument(
            flag,
            dest=name,
            action="append",
            default=[],
            type=key_and_value,
            metavar="KEY=VALUE",
            help=f"a {meaning} for every server",
        )
    arguments = parser.parse_args()
    if all(member.observer for member in arguments.members):
        parser.error("an ensemble needs a server that votes")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, signal.default_int_handler)
    settings, flags = dict(arguments.settings), dict(arguments.flags)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="ensemble-") as directory,
        Ensemble(Path(directory), arguments.members, settings, flags) as ensemble,
    ):
        for server in ensemble.start().servers:
            print(f"{server}: {server.mode()}, pid {server.process.pid}, in {server.directory}")
        print(f"Connect string: {ensemble.connect_string}")
        print("Ctrl-C stops the servers and deletes their data.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
