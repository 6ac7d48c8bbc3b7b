"""Makes the files in fixtures/ again, with real ZooKeeper servers."""

import argparse
import tempfile
from pathlib import Path

from harness.software import ROOT
from tools import data_fixtures, wire_fixtures

MAKERS = {
    **{f"wire/{name}.txt": maker for name, maker in wire_fixtures.MAKERS.items()},
    **{f"data/{name}": maker for name, maker in data_fixtures.MAKERS.items()},
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/fixtures", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(MAKERS)}")
    names = parser.parse_args().names or MAKERS
    if unknown := set(names) - set(MAKERS):
        parser.error(f"no such fixture: {', '.join(unknown)}")
    for name in names:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            MAKERS[name](Path(scratch), ROOT / "fixtures" / name)


if __name__ == "__main__":
    main()
