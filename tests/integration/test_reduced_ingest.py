from provcollector.ingest import ingest_files
from provcollector.postgres.connection import connect
from provcollector.settings import Settings
from provcollector.simulation.fleet import Fleet
from provcollector.simulation.saving import save
from tests.support.graph import read_graph


def test_reduced_graph_is_the_same_whole_or_in_halves(postgres_url, tmp_path):
    events = list(Fleet(agents=1, events=2000, disorder=0).payloads())
    halves = [tmp_path / "first.pb", tmp_path / "second.pb"]
    save(events[:1000], halves[0])
    save(events[1000:], halves[1])
    settings = Settings(EventProcessor={"Processors": ["IdentityResolver", "FDReduction"]})

    summary = ingest_files(list(map(str, halves)), settings, case="whole")
    reduced = sum(ingest_files([half], settings, case="halves").reduced for half in halves)

    with connect(settings, "whole") as whole, connect(settings, "halves") as in_halves:
        assert read_graph(in_halves) == read_graph(whole)
        [(edges,)] = whole.execute("SELECT count(*) FROM edges")
    assert 0 < edges < len(events) * 0.8
    assert f"FDReduction gave no edge to {len(events) - edges:,} events" in summary.lines()
    assert reduced >= summary.reduced
