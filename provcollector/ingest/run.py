"""One ingest, from the files to the summary."""

from collections.abc import Container, Sequence
from dataclasses import asdict
from pathlib import Path

from psycopg.types.json import Jsonb

from provcollector.counters import counters
from provcollector.importers import open_sources
from provcollector.ingest.flow import resolve
from provcollector.ingest.history import Histories, LiveRowsError
from provcollector.ingest.reading import Input
from provcollector.ingest.recipe import for_import
from provcollector.ingest.summary import FileSummary, IncompleteIngestError, OnProgress, Summary
from provcollector.pipeline.garbage import collect_garbage_rarely
from provcollector.pipeline.steps import run_chain
from provcollector.postgres.connection import Connection, connect, describe, explained
from provcollector.postgres.graph import GraphWriter
from provcollector.postgres.queries import load_queries
from provcollector.postgres.schema import ensure_schema
from provcollector.postgres.turns import take_turn
from provcollector.settings import Settings

_SQL = load_queries(__file__)


def ingest_files(
    paths: Sequence[Path | str],
    settings: Settings,
    case: str | None = None,
    host: str | None = None,
    on_progress: OnProgress = lambda *_: None,
) -> Summary:
    """Brings the graph up to date with the files. Safe to repeat after any failure.

    Raises IncompleteIngestError if part of the input could not be used, once the rest is stored.
    """
    processing = for_import(settings.event_processor)
    # A wrong list of processors must fail before a rebuild has emptied any host.
    run_chain(processing)
    sources = open_sources(list(map(Path, paths)), host)
    collect_garbage_rarely()
    with explained("ingest"), connect(settings, case) as conn, Input() as given:
        ensure_schema(conn)
        given.read(sources, on_progress)
        summary = Summary(describe(conn), given.files)
        problems = [file.error for file in given.files if file.error]

        take_turn(conn)
        writer = GraphWriter(conn, processing.identity_retention)
        histories = Histories(conn, writer, processing)
        # A draft gives any number of edges, so those of its host are counted in the graph.
        edges_before = sum(map(histories.edge_count, given.stitched_hosts))
        new_hosts, refusals = _merge(given, histories, summary, on_progress)
        problems += refusals
        _store_evidence(conn, writer, given)
        reduced_before = counters["events_reduced"]
        with given.counting_drafts(new_hosts):
            resolve(conn, histories, writer, processing, on_progress)
        summary.reduced = counters["events_reduced"] - reduced_before
        if given.stitched_hosts:
            _store_sources(conn, given.files)
        added = sum(map(histories.edge_count, given.stitched_hosts)) - edges_before
        summary.new_events = min(summary.new_events + max(added, 0), summary.events)
    if problems:
        raise IncompleteIngestError(problems, summary)
    return summary


def _merge(
    given: Input, histories: Histories, summary: Summary, on_progress: OnProgress
) -> tuple[set[bytes], list[str]]:
    """Returns the agents that had no history, and a message for each that was refused."""
    new_hosts, refusals = set(), []
    for agent, claims in given.hosts(lambda done: on_progress("Sorting", done, given.claim_count)):
        name = given.name(agent)
        try:
            merged = histories.merge(agent, claims)
        except LiveRowsError as refused:
            refusals.append(
                f"nothing was added to host {name}: it needs a rebuild ({refused}), which would "
                "delete edges that did not come from ingest; use --case NAME for these files"
            )
            continue
        if merged.is_new_host:
            new_hosts.add(agent)
        if agent not in given.stitched_hosts:
            summary.new_events += merged.new_events
        if merged.rebuilt_because:
            summary.rebuilt[name] = merged.rebuilt_because
    return new_hosts, refusals


def _store_evidence(conn: Connection, writer: GraphWriter, given: Input) -> None:
    """Stores the hosts' names, the rejected events and the list of files."""
    for agent, name in given.names.items():
        writer.name_agent(agent, name)
    for rejections in given.rejected():
        for reason, payload in rejections:
            # One origin for all files, so that files which overlap add no second copy.
            writer.reject(reason, payload, origin="ingest")
        writer.commit()
    _store_sources(conn, given.files_before_counting(), given.files_with_drafts)


def _store_sources(
    conn: Connection, files: Sequence[FileSummary], uncounted: Container[int] = ()
) -> None:
    """The files whose numbers are in `uncounted` keep the counts that an earlier run stored."""
    rows = [
        asdict(file) | {"skipped": Jsonb(file.skipped), "counted": number not in uncounted}
        for number, file in enumerate(files)
    ]
    conn.cursor().executemany(_SQL["save_source"], rows)
