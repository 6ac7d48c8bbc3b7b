"""One soak: faults in turn, a sample after each, and the verdict."""

import itertools
import random
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import offline, replicas
from harness.ensemble import Ensemble, Member
from harness.network import Network
from harness.requests import Op, read
from harness.server import Kind, Server
from harness.waiting import wait_until
from tools.soak import judge
from tools.soak.load import MEMBERS, WRITERS, Load

SETTINGS = replicas.SETTINGS | {"syncLimit": 6, "initLimit": 40, "snapCount": 3000}
FAULTS = ["kill", "stop", "pause", "isolate"]
# The default purge begins at 2 GiB of old files. A shorter run would never level off.
SELF_PURGING_SECONDS = 25 * 60
WRITES_PER_PHASE = 400


@dataclass
class Outcome:
    tally: Counter[str]
    peaks: list[judge.Sample]
    digest: str
    complaints: list[str]

    def __str__(self) -> str:
        lines = [", ".join(f"{count:,} {what}" for what, count in sorted(self.tally.items()))]
        for n, (memory, descriptors, disk) in enumerate(self.peaks, 1):
            sizes = f"{memory >> 20} MiB resident, {descriptors} descriptors, {disk >> 20} MiB"
            lines.append(f"Quarter {n}, at most: {sizes} on disk")
        verdict = f"All three have digest {self.digest}, and no acknowledged write was lost"
        return "\n".join(lines + (self.complaints or [verdict]))


def _progress(load: Load) -> None:
    goal = load.tally["acknowledged writes"] + WRITES_PER_PHASE
    wait_until(lambda: load.tally["acknowledged writes"] >= goal, "writes")


def _strike(fault: str, victim: Server, network: Network, load: Load) -> None:
    if fault == "isolate":
        network.isolate(victim)
        wait_until(lambda: not victim.mode(), f"{victim} to notice")
    else:
        getattr(victim, fault)()
    _progress(load)
    network.heal()
    if fault in ("kill", "stop"):
        victim.launch()
    victim.resume()


def soak(kind: Kind, directory: Path, seconds: float, seed: int) -> Outcome:
    rng, samples = random.Random(seed), list[judge.Sample]()
    ensemble = Ensemble(directory, [Member(kind)] * 3, SETTINGS, replicas.PROPERTIES)
    with ensemble, Network(ensemble) as network:
        # One is never restarted, since a restart would hide its leaks.
        veteran, *mortals = servers = ensemble.start().servers
        load, end = Load(servers), time.monotonic() + seconds
        with load.running():
            for lap in itertools.count():
                if time.monotonic() > end and lap >= 2 * len(FAULTS):
                    break
                fault = FAULTS[lap % len(FAULTS)]
                allowed = servers if fault in ("pause", "isolate") else mortals
                victim = rng.choice([it for it in [*servers, ensemble.leader()] if it in allowed])
                _strike(fault, victim, network, load)
                load.tally[f"{fault}s"] += 1
                for server in servers:
                    server.wait_for_mode()
                    _progress(load)
                    if seconds < SELF_PURGING_SECONDS:
                        offline.report("purge", server.config_file, "-n", 3)
                samples.append(judge.sample(veteran))
        digests = _settle(ensemble, load)
        complaints = load.losses + judge.growth(samples)
        complaints += [line for server in servers for line in server.digest_mismatches()]
        if any("lost history" in server.log() for server in servers):
            complaints.append("a member took its files for damaged")
        if len(digests) > 1:
            complaints.append(f"the digests differ: {digests}")
        return Outcome(load.tally, judge.peaks(samples), min(digests), complaints)


def _settle(ensemble: Ensemble, load: Load) -> set[str]:
    """Checks every server's tree, and gives the digests that their files recover to."""
    for server in ensemble.servers:
        with replicas.session(server) as client:
            wait_until(lambda: client.must(read(Op.GET_CHILDREN, MEMBERS)) == ([],), "expiry")
            for path in WRITERS:
                load.check(client, path)
    replicas.assert_agree(ensemble.servers, same_view=False)
    for server in ensemble.servers:
        server.kill()
    reports = (offline.report("check", it.config_file, "--quick") for it in ensemble.servers)
    return {report["data"]["recovery"]["digest"] for report in reports}
