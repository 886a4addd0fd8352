"""A CSV timeline, with a row for each edge."""

import csv
import json
from functools import cache
from typing import TextIO

from provcollector.rendering.edges import flow
from provcollector.rendering.labels import basis, label
from provcollector.rendering.spreadsheet import csv_cell
from provcollector.tracking.results import Trace
from provcollector.tracking.times import iso

_EDGE_COLUMNS = (
    *("time", "host", "event", "source", "target", "flow", "source_type", "target_type"),
    *("source_id", "target_id", "event_id", "properties"),
)


def write_timeline(trace: Trace, out: TextIO) -> None:
    cell = cache(csv_cell)
    described = {
        node.id: (cell(node.host), cell(label(node)), cell(node.type), str(node.id))
        for node in trace.nodes.values()
    }
    # Columns, because CSV has no comments. The cut is on every row, so that no filter hides it.
    cut, rests_on = csv_cell(trace.cut or ""), csv_cell(" | ".join(basis(trace)))
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow((*_EDGE_COLUMNS, "cut", "rests_on"))
    if not trace.edges:
        writer.writerow((*("" for _ in _EDGE_COLUMNS), cut, rests_on))
    for edge in trace.edges:
        host, source, source_type, source_id = described[edge.source]
        _, target, target_type, target_id = described[edge.destination]
        what = (iso(edge.timestamp), host, cell(edge.type), source, target, flow(edge))
        details = (source_type, target_type, source_id, target_id, edge.id)
        writer.writerow((*what, *details, json.dumps(edge.properties), cut, rests_on))
        rests_on = ""
