"""JUnit's XML reports, which pytest writes too."""

from pathlib import Path
from xml.etree import ElementTree


def count_passes(report: Path) -> int:
    """The number of tests in a report. None may have failed or been skipped."""
    cases = ElementTree.parse(report).findall(".//testcase")
    faults = [
        f"{case.get('name')}: {fault.tag}: {(fault.text or '')[:1500]}"
        for case in cases
        for fault in case
        if fault.tag in ("failure", "error", "skipped")
    ]
    assert not faults, "\n".join([f"{len(faults)} of {len(cases)} did not pass", *faults])
    return len(cases)
