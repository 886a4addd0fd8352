"""`provcollector track`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from provcollector.cli.find import (
    OnHostOption,
    ParentOption,
    SinceOption,
    TypeOption,
    UntilOption,
    WhereOption,
    properties,
)
from provcollector.cli.options import CaseOption, SetOption
from provcollector.errors import ProvCollectorError
from provcollector.pipeline.garbage import garbage_collection_paused
from provcollector.tracking.limits import MAX_EDGES, MAX_NODES

if TYPE_CHECKING:
    from provcollector.tracking.results import Trace


def _types_option(help: str) -> Any:
    return typer.Option(metavar="TYPE,...", help=help)


def _limit_option(help: str, least: int = 1) -> Any:
    return typer.Option(min=least, max=10**9, metavar="N", help=help)


@garbage_collection_paused()
def track(
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID...]", help="Nodes to start from. A unique prefix is enough."),
    ] = None,
    seeds_file: Annotated[
        Path | None, typer.Option("--seeds", metavar="CSV", help="Start from this file's nodes.")
    ] = None,
    text: Annotated[
        str | None, typer.Option("--text", metavar="TEXT", help="Nodes that mention this.")
    ] = None,
    types: TypeOption = None,
    host: OnHostOption = None,
    where: WhereOption = None,
    parent: ParentOption = None,
    direction: Annotated[
        Literal["backward", "forward", "both"] | None,
        typer.Option(case_sensitive=False, help="To causes (the default), to effects, or both."),
    ] = None,
    ancestry: Annotated[
        bool, typer.Option("--ancestry", help="Only the chain of parent processes.")
    ] = False,
    to: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Only a shortest path to this node, either way."),
    ] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    depth: Annotated[int | None, _limit_option("Follow at most this many edges.", 0)] = None,
    events: Annotated[list[str] | None, _types_option("Follow only these events.")] = None,
    skip_events: Annotated[list[str] | None, _types_option("Do not follow these events.")] = None,
    objects: Annotated[list[str] | None, _types_option("Enter only these nodes.")] = None,
    skip_objects: Annotated[list[str] | None, _types_option("Do not enter these nodes.")] = None,
    max_nodes: Annotated[int, _limit_option("Cut the result at this many nodes.")] = MAX_NODES,
    max_edges: Annotated[int, _limit_option("Cut the result at this many edges.")] = MAX_EDGES,
    format: Annotated[
        Literal["tree", "json", "csv", "dot", "prov", "html"], typer.Option(case_sensitive=False)
    ] = "tree",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")
    ] = None,
    case: CaseOption = None,
    overrides: SetOption = None,
) -> None:
    """Show where nodes came from, or what they went on to affect.

    Start from ids, from a CSV file, or from what --text, --type, --where and --parent find.
    """
    from provcollector.tracking.graph import Bounds, Graph, Seed
    from provcollector.tracking.seeds import read_seeds

    filters = {"text": text, "type": types, "where": properties(where), "parent": parent}
    search: dict[str, Any] = {name: value for name, value in filters.items() if value}
    if bool(search) == bool(ids or seeds_file):
        raise ProvCollectorError(
            "say where to start, either with ids or --seeds, or with --text, --type, --where or "
            "--parent; to limit the types that are followed, use --objects"
        )
    if ancestry and (to or direction not in (None, "backward")):
        raise ProvCollectorError("--ancestry goes backward, and cannot be combined with --to")
    bounds = Bounds(
        host=host,
        since=since,
        until=until,
        depth=depth,
        events=events,
        skip_events=skip_events,
        objects=objects,
        skip_objects=skip_objects,
        max_nodes=max_nodes,
        max_edges=max_edges,
    )
    with Graph.open(case=case) as graph, graph.snapshot():
        seeds: list[Seed] = [*(ids or ())]
        if seeds_file:
            seeds += read_seeds(graph, seeds_file, host)
        if search:
            seeds += graph.find(**search, host=host, limit=max_nodes + 1)
            if not seeds:
                raise ProvCollectorError("no node matches, so there is none to start from")
        if to is not None:
            if len(seeds) > 1:
                raise ProvCollectorError(f"--to needs one node to start from, not {len(seeds):,}")
            trace = graph.path(seeds[0], to, direction or "both", **bounds)
        elif ancestry:
            trace = graph.ancestry(seeds, **bounds)
        else:
            trace = graph.track(seeds, direction or "backward", **bounds)
    if search:
        trace.query["find"] = search | ({"where": where} if where else {})
    _write(trace, format, output)
    if trace.cut:
        print(
            f"The result is {trace.cut}; narrow the search, or raise --max-nodes or --max-edges.",
            file=sys.stderr,
        )


def _write(trace: "Trace", format: str, output: Path | None) -> None:
    from provcollector.rendering.formats import render

    if output is None or str(output) == "-":
        render(trace, format, sys.stdout)
        return
    try:
        with output.open("w", encoding="utf-8", newline="") as file:
            render(trace, format, file)
    except OSError as error:
        raise ProvCollectorError(f"cannot write {output}: {error.strerror}") from None
