import csv
import io
import json
import subprocess
from datetime import datetime
from xml.etree import ElementTree

import msgspec
import networkx
import pytest
from prov import model as prov

from provcollector.rendering.labels import basis, folder_and_name, label
from provcollector.rendering.page.content import content
from provcollector.rendering.spreadsheet import csv_cell
from provcollector.text import printable
from provcollector.tracking.results import Node, Step
from provcollector.tracking.times import period
from tests.support.deployment import need
from tests.support.traces import Story, rendered

TEXT_FORMATS = ("tree", "json", "csv", "dot", "prov")
HOSTILE = [
    "\x1b[2J\x1b]0;title\x07\x9b31m\x7f",
    "one\ntwo\rthree\u2028four",
    "invoice\u202efdp.exe",
    '"]; x -> y [label="',
    "C:\\New\\N\\G\\l\\",
    "<b>&amp;&#65;</b>[red]{0}",
    "=cmd|'/c calc'!A1",
    "rêve, 文書",
]


def upload():
    story = Story(Address="203.0.113.9", Port=443)
    curl = story.add(story.seed, "TcpSend", "Process", Name="curl", PID=7)
    secret = story.add(curl, "FileRead", "File", Path="/srv/secret")
    story.link(curl, "FileRead", secret, IOSize=12)
    shell = story.add(curl, "ProcessStart", "Process", Path="/bin/sh", PID=6)
    story.add(shell, "LoginSuccess", "Account", Name="ann", Domain="CORP")
    return story, curl, secret, shell


def hostile():
    story = Story("Process", Name=HOSTILE[0], PID=1, CommandLine=" ".join(HOSTILE))
    for text in HOSTILE:
        file = story.add(story.seed, "FileRead", "File", Path=text, **{text: {"$": text}})
        story.link(story.seed, "FileRead", file, **{text: text})
    everything = "".join(HOSTILE)
    return story.trace(query={"text": everything}, coverage={everything: ["FileRead"]})


def graphviz(source):
    need("dot")
    done = subprocess.run(["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True)
    assert not done.stderr
    return [text.text for text in ElementTree.fromstring(done.stdout).iterfind(".//{*}text")]


def rows(trace):
    return list(csv.DictReader(io.StringIO(rendered(trace, "csv"))))


@pytest.mark.parametrize(
    ("type", "properties", "expected"),
    [
        ("Process", {"Path": r"C:\Windows\cmd.exe", "PID": 0}, "cmd.exe (PID 0)"),
        ("Process", {"PID": 4}, "process (PID 4)"),
        ("Ip", {"Address": "::1", "Port": 53}, "[::1]:53"),
        ("Account", {"Name": "ann@corp.example", "Domain": "CORP"}, "ann@corp.example"),
        ("Account", {"SID": "S-1-5-18", "Name": ""}, "S-1-5-18"),
        ("File", {"Path": ["a", 1]}, '["a", 1]'),
        ("File", {"Path": None, "Inode": 5}, "Path=null Inode=5"),
        ("Gadget", {}, "unnamed Gadget"),
    ],
)
def test_every_node_has_a_label(type, properties, expected):
    assert label(Node(Story().seed.id, type, "desk", properties)) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("C:\\Mail\\invoice\u202efdp.exe", ("C:\\Mail\\", r"invoice\u202efdp.exe")),
        (r"/run/dev-by\x2duuid.swap", ("/run/", r"dev-by\x2duuid.swap")),
        ("/tmp/", ("", "/tmp/")),
    ],
)
def test_a_name_is_not_split_at_an_escape(path, expected):
    assert folder_and_name(Story("File", Path=path).seed) == expected


def test_an_ancestry_and_a_path_are_called_so():
    story, curl, *_ = upload()
    ancestry = story.trace(query={"ancestry": True})
    path = story.trace(query={"to": str(curl.id)})

    assert content(ancestry)["title"] == "Ancestry of 203.0.113.9:443"
    assert content(path)["title"] == "Path from curl (PID 7) to 203.0.113.9:443"
    assert rendered(ancestry, "tree").startswith("Ancestry: ")
    assert rendered(path, "tree").startswith("Backward: a path ")


def test_a_shown_time_is_a_bound_that_includes_its_event():
    story = upload()[0]
    edge = msgspec.structs.replace(story.edges[0], timestamp=story.edges[0].timestamp + 7)
    trace = story.trace(edges=[edge])

    for [row] in (rows(trace), json.loads(rendered(trace, "json"))["edges"]):
        assert period(row["time"], row["time"]) == (edge.timestamp, edge.timestamp)


def test_events_that_share_an_id_stay_apart():
    story = Story("File", Path="/a")
    writer = story.add(story.seed, "FileWrite", "Process", PID=1)
    [first] = story.edges
    second = msgspec.structs.replace(first, timestamp=first.timestamp + 1)
    trace = story.trace(
        edges=[first, second], steps={"backward": {writer.id: Step(story.seed.id, first)}}
    )

    assert networkx.node_link_graph(json.loads(rendered(trace, "json"))).number_of_edges() == 2
    document = prov.ProvDocument.deserialize(content=rendered(trace, "prov"))
    assert len(list(document.get_records(prov.ProvGeneration))) == 2
    assert content(trace)["steps"] == {"backward": [(1, 0, 0)]}
    assert len(content(trace)["events"]["id"]) == 2


def test_the_basis_names_the_query_the_logs_and_unseen_starts():
    story, _, _, shell = upload()

    assert basis(story.trace(unstarted=[shell.id])) == [
        "Query: direction=backward",
        "The logs of desk hold only: FileRead, TcpSend",
        f"Start not logged, so the parent is unknown: sh (PID 6) {str(shell.id)[:8]}",
    ]


@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_every_format_says_when_it_is_cut(format):
    for story in (upload()[0], Story()):
        assert "at 5 nodes" in rendered(story.trace(cut="at 5 nodes"), format)


@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_no_format_holds_a_logged_control(format):
    assert rendered(hostile(), format).replace("\n", "").isprintable()


def test_networkx_loads_the_json_with_edges_as_stored():
    story, curl, secret, shell = upload()

    graph = networkx.node_link_graph(
        json.loads(rendered(story.trace(unstarted=[shell.id]), "json"))
    )

    assert isinstance(graph, networkx.MultiDiGraph)
    assert (len(graph), graph.number_of_edges()) == (5, 5)
    assert graph.nodes[str(curl.id)]["properties"] == {"Name": "curl", "PID": 7}
    assert graph.graph["unstarted"] == [str(shell.id)]
    read = story.edges[2]
    assert graph[str(curl.id)][str(secret.id)][str(read.id)] == {
        "id": str(read.id),
        "type": "FileRead",
        "timestamp": read.timestamp,
        "time": "2026-03-04T11:59:58.0000000Z",
        "flow": "target_to_source",
        "properties": {"IOSize": 12},
    }


def test_json_keeps_logged_text_exactly():
    nodes = json.loads(rendered(hostile(), "json"))["nodes"]

    assert [node["properties"]["Path"] for node in nodes[1:]] == HOSTILE


def test_the_timeline_has_a_row_for_each_edge_in_time_order():
    timeline = rows(upload()[0].trace())

    assert [
        (row["time"][11:19], row["source"], row["event"], row["target"]) for row in timeline
    ] == [
        ("11:59:56", r"CORP\ann", "LoginSuccess", "sh (PID 6)"),
        ("11:59:57", "sh (PID 6)", "ProcessStart", "curl (PID 7)"),
        ("11:59:58", "curl (PID 7)", "FileRead", "/srv/secret"),
        ("11:59:59", "curl (PID 7)", "FileRead", "/srv/secret"),
        ("12:00:00", "curl (PID 7)", "TcpSend", "203.0.113.9:443"),
    ]
    assert "direction=backward" in timeline[0]["rests_on"]


def test_a_timeline_with_no_edges_says_what_it_rests_on():
    [row] = rows(Story().trace())

    assert {column: text for column, text in row.items() if text} == {
        "rests_on": "Query: direction=backward | The logs of desk hold only: FileRead, TcpSend"
    }


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\uff1d1"])
def test_a_formula_stays_text(text):
    assert csv_cell(text) == f"'{text}"


def test_logged_text_stays_in_its_cell():
    assert {row["target"] for row in rows(hostile())} == set(map(csv_cell, HOSTILE))


def test_graphviz_draws_merged_edges_along_the_flow():
    story, curl, secret, _ = upload()
    source = rendered(story.trace(), "dot")

    assert f'"{secret.id}" -> "{curl.id}"' in source
    assert source.count("->") == 4
    assert 'label="curl (PID 7)", shape=box' in source
    assert {"FileRead (2)", "/srv/secret", "Query: direction=backward"} <= set(graphviz(source))


def test_graphviz_draws_logged_text_as_it_is():
    assert set(map(printable, HOSTILE)) <= set(graphviz(rendered(hostile(), "dot")))


def test_graphviz_takes_very_long_text():
    story = Story("File", Path="/x" * 20_000 + "/end")
    coverage = {f"host-{n}": ["FileRead"] for n in range(600)}

    assert graphviz(rendered(story.trace(coverage=coverage), "dot"))[-1].endswith("/x/end")


def test_the_prov_package_loads_the_prov_json():
    story, curl, secret, shell = upload()

    document = prov.ProvDocument.deserialize(content=rendered(story.trace(), "prov"))

    def arguments(kind):
        return [
            [str(value) for value in record.args if value and not isinstance(value, datetime)]
            for record in document.get_records(kind)
        ]

    curl, secret, shell, seed = (f"uuid:{n.id}" for n in (curl, secret, shell, story.seed))
    assert arguments(prov.ProvUsage) == [[curl, secret]] * 2
    assert arguments(prov.ProvGeneration) == [[seed, curl]]
    assert arguments(prov.ProvCommunication) == [[curl, shell]]
    [agent] = document.get_records(prov.ProvAgent)
    assert arguments(prov.ProvInfluence) == [[shell, str(agent.identifier)]]
    assert document.get_record(curl)[0].get_attribute("logged:PID") == {7}
    [sent] = document.get_records(prov.ProvGeneration)
    assert sent.args[2] == datetime.fromisoformat("2026-03-04T12:00Z")


def test_prov_keeps_logged_text_exactly():
    document = prov.ProvDocument.deserialize(content=rendered(hostile(), "prov"))

    entities = document.get_records(prov.ProvEntity)
    assert {path for file in entities for path in file.get_attribute("logged:Path")} == set(HOSTILE)
