"""Measures Rookery and Apache ZooKeeper in turn, and prints a table."""

import argparse
import itertools
import json
import signal
import sys
from dataclasses import asdict
from pathlib import Path

from harness.server import subject_kind
from tools.bench import events, rates, report
from tools.bench.figure import Comparison, Figure
from tools.bench.sides import TUNINGS, Side

ROWS = {"main": rates.MAIN, "wide": rates.WIDE} | {it.name: [it] for it in rates.MAIN + rates.WIDE}


def measure(label: str, side: Side, plan: argparse.Namespace) -> list[Figure]:
    rows = [row for name in plan.rows for row in ROWS.get(name, [])]
    groups = [events.GROUPS[name](side, plan.rounds) for name in plan.rows if name not in ROWS]
    figures = []
    for figure in itertools.chain(rates.measure(side, rows, plan), *groups):
        print(f"{label}: {figure.title}: {report.amount(figure)}", file=sys.stderr)
        figures.append(figure)
    return figures


def parse_arguments() -> argparse.Namespace:
    names = [*events.GROUPS, *ROWS]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", default=["main"], help=f"of: {', '.join(names)}")
    add("--rounds", type=int, default=3, help="rounds to take the median of (default: 3)")
    add("--seconds", type=float, default=2, help="length of a round of load (default: 2)")
    add("--warmup", type=float, default=8, help="ZooKeeper's seconds of warm-up (default: 8)")
    add("--tuning", action="append", dest="tunings", choices=TUNINGS, help="default: all three")
    add("--alone", action="store_true", help="measure only Rookery")
    add("--chart", type=Path, metavar="FILE", help="also draw the ratios as SVG")
    add("--json", action="store_true", help="print every round as JSON instead")
    plan = parser.parse_args()
    if unknown := set(plan.rows) - set(names):
        parser.error(f"no such row: {', '.join(unknown)}")
    if plan.rounds < 1 or plan.seconds <= 0:
        parser.error("--rounds and --seconds must be positive")
    return plan


def main() -> None:
    plan = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    ours = measure("Rookery", Side(subject_kind()), plan)
    if plan.alone:
        return
    tunings = plan.tunings or TUNINGS
    theirs = {name: measure(f"ZooKeeper ({name})", TUNINGS[name], plan) for name in tunings}
    comparisons = []
    for index, own in enumerate(ours):
        _, best = max((figures[index].merit, name) for name, figures in theirs.items())
        comparisons.append(Comparison(own, theirs[best][index], best))
    if plan.chart:
        plan.chart.write_text(report.chart(comparisons))
    as_json = json.dumps([asdict(each) | {"ratio": each.ratio} for each in comparisons], indent=2)
    print(as_json if plan.json else report.table(comparisons))


main()
