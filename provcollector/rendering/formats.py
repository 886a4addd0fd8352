"""The forms that a trace can be written in."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from provcollector.tracking.results import Trace

# By name, so that only the chosen one is imported.
_WRITERS = {
    "tree": "tree:write_tree",
    "json": "node_link:write_node_link",
    "csv": "timeline:write_timeline",
    "dot": "dot:write_dot",
    "prov": "prov_json:write_prov",
    "html": "page:write_page",
}


def render(trace: "Trace", format: str, out: TextIO) -> None:
    resolve_name(f"{__package__}.{_WRITERS[format]}")(trace, out)
