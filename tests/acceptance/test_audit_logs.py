import gzip
import json
from datetime import datetime
from random import Random
from unittest.mock import Mock

import pytest

from provcollector.events import ticks
from provcollector.ingest import IncompleteIngestError, drafts, flow, ingest_files
from provcollector.postgres.connection import connect
from provcollector.settings import Settings
from tests.fixtures.commands import RECORDINGS, SHARED, needs_shared, provcollector
from tests.support.audit import AuditLog
from tests.support.graph import read_graph
from tests.support.log_checks import LogGraph, check_case


def exec_start(graph, pid, time):
    at = ticks.from_datetime(datetime.fromisoformat(time))
    return [
        e for e in execs(graph) if graph.nodes[e.destination]["PID"] == pid and e.timestamp == at
    ]


def execs(graph):
    return [
        edge
        for edge in graph.starts
        if edge.properties["syscall"] == "execve" and not edge.properties.get("Derived")
    ]


def check_link(graph, link):
    [start] = exec_start(graph, link["pid"], link["start"])
    assert graph.nodes[start.destination]["Path"] == link["image"], link
    parent = start.source
    while graph.nodes[parent]["PID"] == link["pid"]:
        parent = graph.start_of[parent].source
    assert graph.nodes[parent]["PID"] == link["parent_pid"], link
    assert graph.nodes[parent].get("Path") == link["parent_image"], link
    if link["parent_start"]:
        starts = exec_start(graph, link["parent_pid"], link["parent_start"])
        assert graph.start_of[parent] in starts, link
    else:
        assert graph.start_of.get(parent) not in execs(graph), link


def graphs_by_host(database, hosts):
    """One ingest of many files is much quicker than one for each."""
    whole = LogGraph(database)
    agents = dict(database.execute("SELECT name, guid FROM guid_lookups"))
    for host in hosts:
        graph = object.__new__(LogGraph)
        graph.edges = [edge for edge in whole.edges if edge.agent == agents[host]]
        named = {node for edge in graph.edges for node in (edge.source, edge.destination)}
        graph.nodes = {node: whole.nodes[node] for node in named}
        graph.starts = graph.edges_of("ProcessStart")
        graph.start_of = {edge.destination: edge for edge in graph.starts}
        yield graph


@needs_shared
def test_recordings_agree_with_their_facts(database):
    facts = json.loads((RECORDINGS / "facts.json").read_text())["files"]
    files = ingest_files([RECORDINGS / "auditd"], Settings()).files
    assert len(files) == sum(name.startswith("auditd/") for name in facts)
    graphs = graphs_by_host(database, [file.hosts[0] for file in files])
    for file, graph in zip(files, graphs, strict=True):
        known = facts["auditd/" + file.path.rpartition("/")[2]]
        assert (file.records, file.rejected) == (known["records"], 0), file.path
        assert file.events == len(graph.edges), file.path
        assert len(execs(graph)) == known["process_starts"], file.path
        assert len(graph.starts) == len(graph.start_of), file.path
        assert known["hosts"] in ([], file.hosts)
        assert {edge.properties["Channel"] for edge in graph.edges} <= {"auditd"}
        for link in known["links"]:
            check_link(graph, link)


@needs_shared
def test_cases_give_their_expected_answers(database):
    inputs = sorted(SHARED.glob("cases/audit-*/input.log"))
    files = ingest_files(inputs, Settings()).files
    assert files
    graphs = graphs_by_host(database, [file.hosts[0] for file in files])
    for path, graph in zip(inputs, graphs, strict=True):
        check_case(graph, json.loads(path.with_name("expected.json").read_text()))


def dropper_log():
    log = AuditLog()
    log.exec(10, 9, "/bin/bash")
    log.fork(10, 11)
    log.exec(11, 10, "/bin/curl", "curl", "-o", "a b")
    log.call("connect", 11, 3, failure=115, SOCKADDR="saddr=02000050CB0071070000000000000000")
    log.call("read", 11, 3, result=99)
    log.call("openat", 11, -100, 0, 0x41, result=4, paths=[("/tmp", "PARENT"), ("a b", "CREATE")])
    log.call("exit_group", 11)
    log.call("rename", 10, paths=[("a b", "DELETE"), ("/tmp/run", "CREATE")])
    log.fork(10, 11)
    log.exec(11, 10, "/tmp/run")
    return log.lines


def test_log_cut_inside_an_event_and_loaded_backwards_gives_the_same_graph(postgres_url, tmp_path):
    lines = dropper_log()
    cut = next(n for n, line in enumerate(lines) if "a2=612062" in line)
    whole, older, newer = (tmp_path / f"audit.log{end}" for end in (".9", ".1.gz", ""))
    whole.write_text("".join(lines))
    older.write_bytes(gzip.compress("".join(lines[:cut]).encode()))
    newer.write_text("".join(lines[cut:]))

    def graph_after(case, *runs):
        summaries = [ingest_files([path], Settings(), case) for path in runs]
        with connect(Settings(), case) as conn:
            return summaries[-1], read_graph(conn), LogGraph(conn)

    summary, rows, graph = graph_after("whole", whole)
    assert summary.new_events == summary.events == len(rows.edges)
    assert graph.joins("TcpReceive", {"CommandLine": "curl -o a b"}, {"Address": "203.0.113.7"})
    assert graph.joins("FileCreate", {"Name": "curl"}, {"Path": "/tmp/a b"})
    assert graph.joins("FileRename", {"Path": "/tmp/a b"}, {"Path": "/tmp/run"})
    assert graph.joins("ImageLoad", {"Name": "run", "PID": 11}, {"PathKey": "/tmp/run"})
    assert len(graph.pick({"PathKey": "/tmp/run"})) == len(graph.pick({"PathKey": "/tmp/a b"})) == 1
    assert graph_after("forwards", older, newer)[1] == rows
    summary, backwards, _ = graph_after("backwards", newer, older)
    assert summary.rebuilt
    assert backwards == rows
    repeat = graph_after("backwards", whole)
    assert (repeat[0].new_events, repeat[0].events, repeat[1]) == (0, len(rows.edges), rows)


def test_summary_counts_edges_and_gives_each_unused_line_a_reason(database, tmp_path):
    log = AuditLog()
    log.exec(10, 9, "/bin/cat")
    log.call("read", 10, 7, result=5)
    log.call("openat", 10, -100, 0, 0, failure=2, paths=[("/etc/nothing", "UNKNOWN")])
    log.lines += [
        'type=CWD msg=audit(1800000000.000:99): cwd="/"\n',
        "type=EOE msg=audit(1800000000.000:99):\n",
        "type=UNKNOWN[1329] msg=g\x05\n",
    ]
    path = tmp_path / "saved.txt"
    path.write_text("----\ntime->Fri Jan 15 08:00:00 2027\n" + "".join(log.lines))
    assert json.loads(provcollector("ingest", "--json", path).stdout) == {
        "records": len(log.lines) - 1,
        "events": 2,
        "rejected": 0,
        "skipped": {
            "a system call failed": 3,
            "a call on a descriptor whose opening is not in the log": 1,
            "an audit record's SYSCALL record is missing": 1,
            "audit record EOE is not imported": 1,
            "a line with no audit stamp": 1,
        },
    }
    assert len(read_graph(database).edges) == 2


@pytest.mark.parametrize("seed", range(3))
def test_counts_are_the_same_for_new_hosts_and_for_those_with_a_history(
    postgres_url, tmp_path, seed
):
    random = Random(seed)
    lines = [f"node={host} {line}" for host in "abcd" for line in dropper_log()]
    lines += [line.replace("success=yes", "success=no ") for line in random.sample(lines, 30)]
    paths = [tmp_path / f"{number}.log" for number in range(3)]
    for path in paths:
        path.write_text("".join(random.sample(lines, len(lines) // 2)))
    earlier = tmp_path / "earlier.log"
    earlier.write_text("".join(line for line in lines if line.startswith(("node=a", "node=c"))))
    ingest_files([earlier], Settings(), "mixed")

    new, repeat, mixed = (
        [list(file.lines()) for file in ingest_files(paths, Settings(), case).files]
        for case in ("new", "new", "mixed")
    )
    assert new == repeat == mixed
    assert all(any("skipped" in line for line in file) for file in new)


def test_new_host_is_stitched_once(postgres_url, tmp_path, monkeypatch):
    monkeypatch.delattr(drafts, "take")
    path = tmp_path / "audit.log"
    path.write_text("".join(dropper_log()))
    summary = ingest_files([path], Settings())
    assert summary.events == summary.new_events > 0


def test_source_says_that_it_is_not_counted_until_a_run_finishes(database, tmp_path, monkeypatch):
    path = tmp_path / "audit.log"
    path.write_text("".join(dropper_log()))

    def interrupted(*paths):
        with monkeypatch.context() as patch:
            patch.setattr(flow.Commits, "commit", Mock(side_effect=KeyboardInterrupt))
            with pytest.raises(KeyboardInterrupt):
                ingest_files(paths, Settings())

    interrupted(path)
    [(error,)] = database.execute("SELECT error FROM sources")
    assert "not counted" in error
    ingest_files([path], Settings())
    stored = database.execute("SELECT events, error FROM sources").fetchall()
    assert stored == [(len(read_graph(database).edges), None)]

    other = tmp_path / "other.log"
    other.write_text("".join(f"node=other {line}" for line in dropper_log()))
    interrupted(path, other)
    counted = database.execute("SELECT events, error FROM sources WHERE path LIKE '%audit.log'")
    assert counted.fetchall() == stored


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("type=CWD msg=audit(01/05/2027 10:00:00.000:5) : cwd=/\n", "ausearch --raw"),
        ("type=CWD msg=audit(1800000000.000:5): cwd=" + "A" * 5_000_000 + "\n", "over the limit"),
        ('type=CWD msg=audit(1800000000.000:5): cwd="/ho', "truncated"),
    ],
    ids=["interpreted", "over-long", "truncated"],
)
def test_unreadable_line_fails_the_command_and_keeps_the_rest(ending, message, database, tmp_path):
    log = AuditLog()
    log.exec(10, 9, "/bin/cat")
    (tmp_path / "audit.log").write_text("".join(log.lines) + ending)
    with pytest.raises(IncompleteIngestError, match=f"line {len(log.lines) + 1}: .*{message}"):
        ingest_files([tmp_path / "audit.log"], Settings())
    assert len(read_graph(database).edges) == 2


def test_sent_log_gives_the_graph_that_ingest_gives(kafka, database, start_flow, tmp_path):
    path = tmp_path / "audit.log"
    path.write_text("".join(dropper_log()))
    ingest_files([path], Settings(), "ingested")
    with connect(Settings(), "ingested") as conn:
        expected = read_graph(conn)
    provcollector("setup")
    provcollector("send", path)
    processor = start_flow("processor", env={"PROVCOLLECTOR_EVENTPROCESSOR__FLUSHTIMEOUT": "1s"})
    writer = start_flow("writer")
    writer.wait_for(lambda: len(read_graph(database).edges) >= len(expected.edges), "the edges")
    processor.stop()
    writer.stop()
    assert read_graph(database) == expected
