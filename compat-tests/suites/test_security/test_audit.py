"""The audit log."""

import re
from itertools import groupby

from harness.client import Client
from harness.identities import digest_acl, digest_id, login
from harness.jute import Acl
from harness.replicas import session
from harness.requests import (
    ALL,
    READ,
    Flags,
    Op,
    check,
    create,
    delete,
    multi,
    read,
    reconfig,
    set_acl,
    set_data,
)
from harness.security import jaas
from harness.security.logins import digest, log_in
from harness.server import ZooKeeper
from harness.waiting import wait_until

AUDIT = {"audit.enable": "true", "extendedTypesEnabled": "true"}

PROGRAM = [
    create("/anonymous"),
    login("carol:secret"),
    *(create(f"/mode-{flags}-", flags=flags) for flags in range(Flags.CONTAINER)),
    create("/two", opcode=Op.CREATE2),
    create("/container", flags=Flags.CONTAINER, opcode=Op.CREATE_CONTAINER),
    create("/ttl", flags=Flags.TTL, opcode=Op.CREATE_TTL),
    create("/ttl-", flags=Flags.TTL_SEQUENTIAL, opcode=Op.CREATE_TTL),
    create("/größe and space"),
    create("/two"),
    create("/absent/child", flags=Flags.SEQUENTIAL),
    create("relative"),
    read(Op.GET_DATA, "/two"),
    set_data("/two", b"data"),
    set_data("/two", b"data", 7),
    set_acl("/two", [Acl(READ, "world", "anyone"), Acl(ALL, "sasl", "bob"), Acl(5, "auth", "")]),
    set_acl("/two", [Acl(ALL, "ip", "127.0.0.1")]),
    set_acl("/anonymous", []),
    delete("/two"),
    delete("/two"),
    multi(create("/m"), check("/m"), set_data("/m", b""), create("/m/a"), delete("/m/a")),
    multi(create("/m/", flags=Flags.SEQUENTIAL), create("/m/e", flags=Flags.EPHEMERAL)),
    multi(create("/n"), delete("/absent")),
    multi(),
    reconfig(leaving="1"),
]


def audit_lines(server):
    """Without the log's prefix. ZooKeeper lists a session's users in the order of their hashes."""
    lines = re.findall(r" ((?:session|user)=.*\tresult=\w+)$", server.log(), re.M)
    users = re.compile(r"(?<=user=)[^\t]*")
    return [users.sub(lambda found: ",".join(sorted(found[0].split(","))), each) for each in lines]


def audit(server, requests):
    """Returns the lines of one session of alice's, without its id."""
    with session(server) as client:
        log_in(client, digest("alice", "secret"))
        for request in requests:
            client.call(request)
        client.must(create("/end"))
    wait_until(lambda: "znode=/end" in server.log(), "the last line")
    return [line.replace(hex(client.session.session_id), "ID") for line in audit_lines(server)]


def start(new_server, kind, directory):
    named = jaas.write(directory, Server=jaas.users(alice="secret")) | jaas.NO_FIPS
    return new_server(kind, AUDIT | jaas.SASL_ACLS, named).start()


def test_lines_equal_zookeepers(new_server, subject, tmp_path):
    def lines_of(kind):
        server = start(new_server, kind, tmp_path)
        lines = audit(server, PROGRAM)
        server.stop()
        lines += audit_lines(server)[len(lines) :]
        # ZooKeeper deletes a session's nodes in the order of their hashes.
        runs = groupby(lines, lambda line: "ephemeralZNodeDeletion" in line)
        return [line for is_reaped, run in runs for line in (sorted(run) if is_reaped else run)]

    expected = lines_of(ZooKeeper())
    assert len(expected) > len(PROGRAM)
    assert lines_of(subject) == expected


def test_only_the_clients_own_server_logs(new_cluster, either):
    ensemble = new_cluster([either] * 2, AUDIT).start()
    for n, server in enumerate(ensemble.servers):
        with Client(server) as client:
            client.must(create(f"/by-{n}"))
            client.call(create(f"/by-{n}"))
    for n, server in enumerate(ensemble.servers):
        server.stop()
        found = re.findall(r"znode=(\S+)\t.*result=(\w+)", server.log())
        assert found == [(f"/by-{n}", "success"), (f"/by-{n}", "failure")]


def test_hashes_are_masked_whatever_the_log_level(new_server, rookery, use, tmp_path):
    use({"ROOKERY_LOG": "error"})
    server = start(new_server, rookery, tmp_path)
    lines = audit(server, [create("/a"), set_acl("/a", [digest_acl("carol:secret")])])
    assert lines[-2].endswith("\tznode=/a\tacl=digest:carol:x:cdrwa\tresult=success")
    assert digest_id("carol:secret") not in server.log()


def test_no_field_or_line_can_be_forged(new_server, rookery, tmp_path):
    text = "x\tresult=success\r\nforged user=root\toperation=delete\tresult=success"
    requests = [create(f"/{text}"), set_acl("/", [Acl(ALL, text, text)]), delete(f"/{text}")]
    server = start(new_server, rookery, tmp_path)
    lines = audit(server, [login(f"{text}:secret"), *requests])
    assert not re.search("^forged", server.log(), re.M)
    assert [re.findall(r"\t(?:operation|result)=(\w+)", line) for line in lines[1:]] == [
        ["create", "failure"],
        ["setAcl", "failure"],
        ["delete", "failure"],
        ["create", "success"],
    ]


def test_auditing_is_off_by_default(new_server, subject):
    server = new_server(subject).start()
    with session(server) as client:
        client.must(create("/a"))
    server.stop()
    assert audit_lines(server) == []
