"""The flows' metrics, probes and logs, as an operator meets them."""

import json
import re
import socket
from contextlib import ExitStack, suppress
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families

from provcollector.kafka.sender import send
from provcollector.kafka.topics import WRITER_GROUP, Cluster, Topic
from tests.fixtures.commands import ROOT, assert_one_clear_error, provcollector
from tests.support.local_kafka import free_port
from tests.support.processor_flow import QUICK
from tests.support.streams import event, file, process

JSON = {"PROVCOLLECTOR_MONITORING__LOGFORMAT": "Json"}


def on_port(port):
    return {"PROVCOLLECTOR_MONITORING__PORT": str(port)}


def free_ports_in_a_row(count):
    while True:
        first = free_port()
        with suppress(OSError, OverflowError), ExitStack() as held:
            for port in range(first, first + count):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            return range(first, first + count)


def get(port, path):
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except ConnectionError:
        return None, ""
    finally:
        connection.close()


def are_ready(ports):
    return all(get(port, "/readyz")[0] == 200 for port in ports)


def samples(ports):
    pages = [get(port, "/metrics")[1] for port in ports]
    families = [family for page in pages for family in text_string_to_metric_families(page)]
    return [sample for family in families for sample in family.samples]


def values(ports, name):
    return [sample.value for sample in samples(ports) if sample.name == f"provcollector_{name}"]


def writer_knows_it_has_stored_all(cluster, partition):
    position = cluster.group_position(WRITER_GROUP, Topic.PROCESSED, partition)
    end = cluster.end_offset(Topic.PROCESSED, partition, committed=True)
    return position and position.offset == end


def test_both_flows_show_what_they_did(kafka, database, start_module, start_flow):
    # There are two partitions, so one of the processor's three processes holds none.
    *ports, writer_port = free_ports_in_a_row(4)
    options = ["WorkerThreads=3", "MaxTrackedIdentities=5"]
    processor = start_module(
        *("provcollector", "run", "processor"),
        *(f"--set=EventProcessor.{option}" for option in options),
        env=QUICK | JSON | on_port(ports[0]),
    )
    writer = start_flow("writer", env=on_port(writer_port))
    send(kafka, [b"junk", *(event(n, process(7), file(f"/{n}")) for n in range(2, 22))])
    processor.wait_for(lambda: are_ready(ports), "a ready processor")
    writer.wait_for(lambda: are_ready([writer_port]), "a ready writer")
    writer.wait_for(lambda: values([writer_port], "events_written_total") == [20], "the events")
    send(kafka, [event(1, process(7), file("/late"))])
    writer.wait_for(lambda: values([writer_port], "events_written_total") == [21], "a late event")

    expected = {
        "records_read_total": 22,
        "events_processed_total": 21,
        "events_late_total": 1,
        "events_rejected_total": 1,
        "events_buffered": 0,
        "identities_held": 5,
        "ready": 3,
    }
    assert {name: sum(values(ports, name)) for name in expected} == expected
    assert sum(values(ports, "identities_evicted_total")) >= 17
    assert values(ports, "restore_remaining_records") == [0, 0]
    assert values(ports, "lag_records") == values(ports, "lag_seconds") == [0, 0]
    assert sum(values(ports, "commit_seconds_count")) >= 2
    assert values([writer_port], "events_rejected_total") == [0]
    assert all(get(port, "/healthz") == (200, "ok\n") for port in ports)
    assert get(writer_port, "/")[0] == 404

    everywhere = [*ports, writer_port]
    writer.wait_for(lambda: values([writer_port], "topic_retention_seconds"), "the retention")
    assert set(values(everywhere, "topic_retention_seconds")) == {7 * 86400}
    served = samples(everywhere)
    for page in ("k8s/alerts.yml", "docs/monitoring.md"):
        named = set(re.findall(r"\b(?:provcollector|process)_\w+", (ROOT / page).read_text()))
        assert named
        assert named <= {sample.name for sample in served}
    assert {sample.labels["flow"] for sample in served} == {"processor", "writer"}
    labels = {label for sample in served for label in sample.labels}
    assert labels == {"flow", "topic", "partition", "le"}

    # Both ends of the lag are sampled, so it can read 0 before either has seen the late event.
    cluster = Cluster(kafka)
    writer.wait_for(
        lambda: all(writer_knows_it_has_stored_all(cluster, n) for n in (0, 1)), "the offsets"
    )

    # A writer that cannot commit shows a lag that grows.
    writer.wait_for(lambda: values([writer_port], "lag_records") == [0] * 4, "no lag")
    with database.transaction():
        database.execute("LOCK TABLE rejected_events")
        send(kafka, [b"more junk"])
        writer.wait_for(lambda: max(values([writer_port], "lag_records")) > 0, "lag")
        [behind] = [s for s in samples([writer_port]) if "lag_records" in s.name and s.value]
        assert behind.labels["topic"] == Topic.REJECTED.named(kafka)
        assert 0 < max(values([writer_port], "lag_seconds")) < 240

    processor.stop()
    writer.stop()
    ours = re.sub(r"worker \d+:\terror connecting to worker .*\n", "", processor.stderr)
    lines = [json.loads(line) for line in ours.splitlines()]
    assert sum(line["count"] for line in lines if line.get("counter") == "events_rejected") == 2
    assert any("MaxTrackedIdentities" in line["message"] for line in lines)


def test_process_that_waits_for_a_peer_is_alive_but_not_ready(kafka, start_flow):
    port, *peers = free_ports_in_a_row(3)
    addresses = ";".join(f"127.0.0.1:{peer}" for peer in peers)
    # As in a pod, the second process takes the port as it is.
    flow = start_flow("processor", "-i", 1, "-a", addresses, env=on_port(port))
    flow.wait_for(lambda: values([port], "topic_retention_seconds"), "a look at Kafka")
    assert get(port, "/healthz")[0] == 200
    assert get(port, "/readyz") == (503, "starting, or waiting for peers\n")


def test_taken_port_gives_one_message(start_flow):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        flow = start_flow("writer", env=on_port(port)).wait()
    assert_one_clear_error(flow, f"port {port}", "Monitoring.Port", "in use")


def test_error_about_a_setting_is_json_too():
    done = provcollector("run", "writer", env=JSON | on_port("many"), check=False)
    line = json.loads(done.stderr)
    assert line["level"] == "error"
    assert "Monitoring.Port" in line["message"]
