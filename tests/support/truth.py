"""Checks a database against the labels of the traced nginx build."""

import csv
import gzip

from tests.fixtures.commands import RECORDINGS
from tests.support.streams import assert_same_grouping

BUILD = RECORDINGS / "native" / "build.pb.gz"
BUILD_TRUTH = RECORDINGS / "native" / "build.truth.tsv.gz"


def read_build_truth():
    """Each event id's (source, destination) labels. An event with one object is a self-loop."""
    with gzip.open(BUILD_TRUTH, "rt", newline="") as lines:
        _header, *rows = csv.reader(lines, delimiter="\t")
    return {event: (source or target, target or source) for event, source, target in rows}


def assert_matches_build_truth(conn):
    """One edge for each event, and one node for each true object. The database holds no more."""
    truth = read_build_truth()
    rows = conn.execute("SELECT id::text, source_id::text, destination_id::text FROM edges")
    rows = rows.fetchall()
    edges = {event: sides for event, *sides in rows}
    doubled, missing, unknown = len(rows) - len(edges), truth.keys() - edges, edges.keys() - truth
    assert not doubled, f"{doubled} edges are doubled"
    assert not missing, f"{len(missing)} edges are missing, such as {min(missing)}"
    assert not unknown, f"{len(unknown)} edges match no event, such as {min(unknown)}"

    named = [node for event in truth for node in edges[event]]
    assert_same_grouping([label for labels in truth.values() for label in labels], named)

    nodes = conn.execute("SELECT id::text, timestamp FROM nodes").fetchall()
    assert len(nodes) == len(set(nodes)), "a node has two rows for one day"
    stray = {node for node, _ in nodes} ^ set(named)
    assert not stray, f"{len(stray)} nodes lack a row or an edge, such as {min(stray)}"
