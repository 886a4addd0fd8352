"""One audit event: its records, and the edges that it gives."""

from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from provcollector.events.provenance_pb2 import UNIFY, IdentityOp
from provcollector.events.types import EventType
from provcollector.importers.mappings.audit import CHANNEL, Draft, edge_id
from provcollector.stitching.audit import fields, syscalls
from provcollector.stitching.audit.fields import Fields
from provcollector.stitching.audit.state import Node, Target

type Evidence = dict[str, str | int | bool]

_EVIDENCE = ("success", "exit", "ppid", "auid", "uid", "euid", "gid", "ses", "tty", "subj", "AUID")
_MESSAGE_EVIDENCE = ("auid", "uid", "ses", "AUID", "op", "hostname", "addr", "terminal", "res")
_LARGEST_NUMBER = 1 << 32


class Role(IntEnum):
    """An edge's part in its event. It makes the edge's id, so a redelivery adds no edge."""

    MAIN = 0
    SECOND = 1
    IMAGE = 2
    SCRIPT = 3
    UNLOGGED_EXEC = 4
    WOKEN_READER = 5
    # Each ancestor takes the next number.
    UNLOGGED_FORK = 6


class Account(NamedTuple):
    name: str | None
    uid: str | None


class Side(Struct, frozen=True, gc=False):
    object: Node | Target | Account
    op: IdentityOp = UNIFY
    command_line: str | None = None


class Edge(Struct, frozen=True, gc=False):
    kind: EventType
    source: Side
    destination: Side | None
    id: bytes
    timestamp: int
    properties: Evidence


class Event:
    """Raises KeyError or ValueError wherever a field is missing or unreadable."""

    def __init__(self, draft: Draft, parts: dict[str, dict[int, str]], edges: list[Edge]) -> None:
        self.draft = draft
        self.time = draft.timestamp
        self.edges = edges
        self._parts = parts
        self.fields = logged = fields.parse(draft.body)
        self.is_call = draft.type == "SYSCALL"
        self.name = syscalls.name(logged) if self.is_call else draft.type
        self.pid = number(logged["pid"])
        self.ppid = number(logged["ppid"]) if self.is_call else None
        self.image = fields.program(logged["exe"] if self.is_call else logged.get("exe"))
        self.failed = fields.plain(logged.get("success")) == "no"
        self.is_exec = self.name in ("execve", "execveat") and not self.failed
        self._arguments = logged
        if self.name == "socketcall" and "SOCKETCALL" in parts:
            self.name = syscalls.SOCKET_CALLS.get(self.argument(0), self.name)
            self._arguments = self.part("SOCKETCALL")

    @property
    def result(self) -> int:
        return number(self.fields["exit"])

    @property
    def user(self) -> str | None:
        return fields.plain(self.fields.get("UID") or self.fields.get("uid"))

    @property
    def title(self) -> str | None:
        title = fields.text(self.part("PROCTITLE").get("proctitle"))
        return title.rstrip("\0").replace("\0", " ") if title else None

    @property
    def command_line(self) -> str | None:
        return fields.command_line(self._parts.get("EXECVE", {}).values()) or self.title

    @cached_property
    def cwd(self) -> str | None:
        return fields.text(self.part("CWD").get("cwd"))

    @cached_property
    def paths(self) -> list[Fields]:
        """The PATH records that have a name, in order, but for those of parent folders."""
        found = []
        for _, body in sorted(self._parts.get("PATH", {}).items()):
            path = fields.parse(body)
            path["nametype"] = fields.plain(path.get("nametype") or path.get("objtype")) or ""
            if path["nametype"] != "PARENT" and fields.plain(path.get("name")):
                found.append(path)
        # Old kernels give no type, and list the parents first.
        while len(found) > 1 and not found[0]["nametype"] and _is_folder(found[0]):
            del found[0]
        return found

    @cached_property
    def evidence(self) -> Evidence:
        found: Evidence = {"Channel": CHANNEL, "RecordNumber": self.draft.serial}
        found["syscall" if self.is_call else "type"] = self.name
        for name in _EVIDENCE if self.is_call else _MESSAGE_EVIDENCE:
            if value := fields.plain(self.fields.get(name)):
                found[name] = value
        if key := fields.text(self.fields.get("key")):
            found["key"] = key.replace("\x01", ",")
        return found

    def part(self, kind: str) -> Fields:
        return fields.parse(self._parts[kind].get(0, "")) if kind in self._parts else {}

    def argument(self, index: int) -> int:
        """As a C int, whatever the register held above it."""
        return int(self._arguments[f"a{index}"], 16) % _LARGEST_NUMBER

    def node(self, pid: int, image: str | None = None, title: str | None = None) -> Node:
        """A node that this event is the first to tell of."""
        return Node(self.draft.id + pid.to_bytes(4), pid, image, image and self.user, title)

    def add(
        self,
        kind: EventType,
        source: Side,
        destination: Side | None,
        details: Evidence | None = None,
        role: int = Role.MAIN,
        timestamp: int | None = None,
    ) -> None:
        properties = self.evidence | details if details else self.evidence
        identifier = edge_id(self.draft.id, role)
        self.edges.append(
            Edge(kind, source, destination, identifier, timestamp or self.time, properties)
        )


def _is_folder(path: Fields) -> bool:
    return path.get("mode", "").startswith("04")


def number(value: str) -> int:
    """A PID, descriptor or size."""
    parsed = int(value)
    if not 0 <= parsed < _LARGEST_NUMBER:
        raise ValueError("a number is out of range")
    return parsed
