"""ZooKeeper's throttling settings."""

from contextlib import suppress

import pytest

from harness import web
from harness.client import Client
from harness.requests import Op, Request, create, read, set_data
from harness.waiting import wait_until

THROTTLED = -127


def test_handshakes_beyond_the_tokens_are_dropped(new_server, subject):
    rules = {"tokens": 3, "fill_time": 3_600_000, "freeze_time": 0, "drop_increase": 0.25}
    server = new_server(subject, {f"connection_throttle_{k}": v for k, v in rules.items()}).start()
    admitted = []

    def chance():
        with suppress(ConnectionError), Client(server) as client:
            admitted.append(client.session)
        return float(web.mntr(server)["connection_drop_probability"])

    wait_until(lambda: chance() == 1, "every handshake to be dropped")
    assert len(admitted) == 3
    assert int(web.mntr(server)["connection_rejected"]) >= 4


def test_large_requests_share_an_allowance(new_server, subject):
    settings = {"largeRequestThreshold": 1000, "largeRequestMaxBytes": 5000}
    with Client(server := new_server(subject, settings).start()) as client:
        for _ in range(3):
            client.must(set_data("/", bytes(4000)))
        with pytest.raises(ConnectionError):
            client.call(set_data("/", bytes(6000)))
    assert web.mntr(server)["large_requests_rejected"] == "1"


def test_a_request_that_waits_too_long_is_refused(new_cluster, subject):
    settings = {"request_throttle_max_requests": 1, "throttled_op_wait_time": 1}
    ensemble = new_cluster([subject] * 2, settings).start()
    leader, follower = ensemble.leader(), ensemble.in_mode("follower")[0]
    with Client(leader) as client:
        follower.pause()
        client.send(create("/first"))
        wait_until(lambda: leader.status()["Outstanding"] == "1", "the first write")
        client.send(create("/second"), Request(Op.PING))
        began = int(web.mntr(leader)["uptime"])
        wait_until(lambda: int(web.mntr(leader)["uptime"]) > began + 200, "time to pass")
        follower.resume()
        assert [client.next_reply().error for _ in range(3)] == [0, THROTTLED, 0]
        assert client.call(read(Op.EXISTS, "/second")).error == -101
    assert web.mntr(leader)["throttled_ops"] == "1"
