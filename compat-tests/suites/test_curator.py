"""Curator's recipes keep their promises among four rivals, while servers are killed."""

import pytest

from harness import software
from harness.clients.program import Program

RECIPES = [
    "mutex",
    "read-write-lock",
    "semaphore",
    "leader-latch",
    "barrier",
    "atomic-counter",
    "cache",
    "ttl-node",
    "service-discovery",
]


@pytest.fixture(scope="module")
def contest():
    pom = software.ROOT / "compat-tests" / "clients" / "curator.pom.xml"
    jars = software.maven_jars("curator", pom, {"zookeeper.version": software.REFERENCE_RELEASE})
    class_path = software.compiled(jars, *sorted(software.PROGRAMS.glob("curator/*.java")))
    return [*software.jvm(class_path), "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "Contest"]


@pytest.mark.parametrize(
    ("recipes", "victims"),
    [
        pytest.param(RECIPES, ["leader"], id="together"),
        *(
            pytest.param([name], ["leader", "follower", "leader"], id=name, marks=pytest.mark.full)
            for name in RECIPES
        ),
    ],
)
def test_recipes(recipes, victims, contest, new_cluster, subject, tmp_path):
    ensemble = new_cluster([subject] * 3).start()
    command = [*contest, ensemble.connect_string, *recipes]
    with Program(command, tmp_path / "curator.log") as rivals:

        def play():
            rivals.write()
            assert rivals.read() == "played"

        play()
        for mode in victims:
            ensemble.start()
            ensemble.in_mode(mode)[0].kill()
            play()
        rivals.finish()
