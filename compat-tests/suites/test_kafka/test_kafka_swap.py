"""Kafka keeps working while its ensemble goes from ZooKeeper to Rookery and back."""

import pytest

from harness.applications.kafka import Kafka
from harness.rolling import swap_there_and_back
from harness.server import ZooKeeper


@pytest.mark.full
def test_rolling_swap(new_cluster, subject, tmp_path):
    ensemble = new_cluster([ZooKeeper()] * 3).start()
    with Kafka(tmp_path, ensemble) as kafka:
        kafka.start().create_topic("swap")
        sessions = kafka.sessions()

        def work(step):
            kafka.create_topic(f"step-{step}")
            assert kafka.sessions() == sessions
            if step == 2:
                # No ZooKeeper is left, and the session that has to expire was opened on one.
                kafka.brokers[kafka.replace_controller()].launch()
                kafka.wait_for_brokers()
                for topic in kafka.topics():
                    kafka.wait_for_in_sync(topic, set(kafka.brokers))
                sessions.update(kafka.sessions())
            messages.wait_for_more()

        with kafka.producing("swap") as messages:
            swap_there_and_back(ensemble, subject, tmp_path, after_swap=work)
        assert kafka.consume("swap") == messages.done
