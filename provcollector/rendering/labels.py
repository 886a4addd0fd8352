"""Words for a node, and for what a result rests on. All of them are safe to print."""

import json
import re
from typing import Any

from provcollector.events.types import ObjectType
from provcollector.text import printable
from provcollector.tracking.results import Node, Trace

_NAMING_PROPERTIES = ("Path", "Name", "SID", "Address")
_TYPES_WITH_PATHS = {ObjectType.File, ObjectType.RegistryKey, ObjectType.RegistryValue}
# That of libc.so.6 is .so.
_EXTENSION = re.compile(r".(\.[a-z][a-z0-9]{0,7})(?:\.\d+)*$")
_MOST_UNSTARTED_NAMED = 20
_LONGEST_DETAIL = 200


def label(node: Node) -> str:
    """A program and its PID, a path, an address and port, or a name."""
    match node.type:
        case ObjectType.Process:
            name = _process(node)
        case ObjectType.Ip:
            name = _endpoint(node)
        case ObjectType.Account:
            name = _account(node)
        case _:
            name = _first(node, *_NAMING_PROPERTIES)
    return printable(name or _fallback(node))


def program(node: Node) -> str:
    """A process's program without its folder, or nothing if it was not logged."""
    return printable(_first(node, "Name") or _split(_first(node, "Path"))[1])


def folder_and_name(node: Node) -> tuple[str, str]:
    """A label in two parts. Only a path has a folder."""
    if node.type in _TYPES_WITH_PATHS:
        # Before controls are spelled out, as that brings backslashes of its own.
        folder, name = _split(_first(node, *_NAMING_PROPERTIES))
        if name:
            return printable(folder), printable(name)
    return "", label(node)


def extension(node: Node) -> str:
    """A file's, with its dot. Nothing for other nodes."""
    found = node.type == ObjectType.File and _EXTENSION.search(folder_and_name(node)[1].lower())
    return found[1] if found else ""


def short_id(node: Node) -> str:
    """Enough of the id to paste into another command."""
    return str(node.id)[:8]


def shorten(text: str, width: int) -> str:
    """Leaves out the middle, since a path says most at its end."""
    if len(text) <= width:
        return text
    head = width // 5
    return f"{text[:head]}…{text[head + 1 - width :]}"


def basis(trace: Trace) -> list[str]:
    """What a result rests on, a line each: the query, any cut, the logs, and unseen starts."""
    asked = (
        f"{key}={shorten(_text(value), _LONGEST_DETAIL)}"
        for key, value in trace.query.items()
        if _given(value)
    )
    lines = [f"Query: {', '.join(asked)}"]
    if trace.cut:
        lines.append(f"Incomplete: {trace.cut}")
    lines += (
        f"The logs of {host} hold only: {', '.join(event_types) or 'no events'}"
        for host, event_types in trace.coverage.items()
    )
    if trace.unstarted:
        named = [trace.nodes[process] for process in trace.unstarted[:_MOST_UNSTARTED_NAMED]]
        names = ", ".join(f"{shorten(label(n), _LONGEST_DETAIL)} {short_id(n)}" for n in named)
        if more := len(trace.unstarted) - len(named):
            names += f", and {more:,} more, which --format json lists"
        lines.append(f"Start not logged, so the parent is unknown: {names}")
    return [printable(line) for line in lines]


def _split(path: str) -> tuple[str, str]:
    """In a POSIX path, a backslash is part of a name."""
    start = max(path.rfind("/"), -1 if path.startswith("/") else path.rfind("\\")) + 1
    return path[:start], path[start:]


def _process(node: Node) -> str:
    name, pid = program(node), _first(node, "PID")
    return f"{name or 'process'} (PID {pid})" if pid else name


def _endpoint(node: Node) -> str:
    address, port = _first(node, "Address"), _first(node, "Port")
    if address and port:
        return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
    return address


def _account(node: Node) -> str:
    domain, name = _first(node, "Domain"), _first(node, "Name")
    if domain and name and not {"\\", "@"} & set(name):
        return f"{domain}\\{name}"
    return name or _first(node, "SID")


def _fallback(node: Node) -> str:
    details = " ".join(f"{key}={_text(value)}" for key, value in node.properties.items())
    return shorten(details, _LONGEST_DETAIL) or f"unnamed {node.type}"


def _first(node: Node, *keys: str) -> str:
    for key in keys:
        if _given(value := node.properties.get(key)):
            return _text(value)
    return ""


def _given(value: Any) -> bool:
    return value not in (None, "", [], {})


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
