"""Turns one audit record into a draft, which `stitching.audit` completes from its neighbours.

A draft's id and place come from its record alone, never from its file or its neighbours.
"""

import re
from hashlib import blake2b
from uuid import uuid5

from msgspec import Struct

from provcollector.events import ticks
from provcollector.events.provenance_pb2 import PropertyData, ProvenanceEvent
from provcollector.events.types import NAMESPACE
from provcollector.events.views_pb2 import EventView
from provcollector.events.wire import field
from provcollector.importers.mappings.order import MILLISECOND, Phase, place
from provcollector.importers.records import Skip
from provcollector.importers.tally import Tally

CHANNEL = "auditd"
# auditd's own limit is 8,970 bytes.
MAX_LINE = 1 << 16

UNSTAMPED = "a line with no audit stamp"
TOO_LONG = f"a line is over the limit of {MAX_LINE} characters"
CUT_SHORT = "the last audit record is truncated"
INTERPRETED = (
    "`ausearch -i` output has lost its time zone and its quoting; export with `ausearch --raw`"
)

# These describe the SYSCALL record that has their stamp.
PARTS = frozenset(
    {"EXECVE", "CWD", "PATH", "PROCTITLE", "SOCKADDR", "FD_PAIR", "SOCKETCALL", "OPENAT2"}
)
_WHOLES = frozenset(
    {"SYSCALL", "SYSTEM_BOOT", "USER_LOGIN", "USER_AUTH", "USER_CMD", "USER_CHAUTHTOK"}
    | {"ADD_USER", "DEL_USER", "ACCT_LOCK", "ACCT_UNLOCK"}
)
# Without auditd, the kernel prints records with their numbers from linux/audit.h.
_NUMBERED = {
    "1100": "USER_AUTH",
    "1108": "USER_CHAUTHTOK",
    "1112": "USER_LOGIN",
    "1114": "ADD_USER",
    "1115": "DEL_USER",
    "1123": "USER_CMD",
    "1127": "SYSTEM_BOOT",
    "1135": "ACCT_LOCK",
    "1136": "ACCT_UNLOCK",
    "1300": "SYSCALL",
    "1302": "PATH",
    "1304": "SOCKETCALL",
    "1306": "SOCKADDR",
    "1307": "CWD",
    "1309": "EXECVE",
    "1317": "FD_PAIR",
    "1327": "PROCTITLE",
    "1337": "OPENAT2",
    "UNKNOWN[1327]": "PROCTITLE",
    "UNKNOWN[1337]": "OPENAT2",
}

_HEADER = r"(?:node=(\S{1,255}+) )?type=([\w\[\]]{1,40}+) ++(?:msg=)?audit\("
_STAMPED = re.compile(_HEADER + r"(\d{1,10})\.(\d{3}):(\d{1,10})\):?", re.ASCII)
_INTERPRETED = re.compile(_HEADER + r"\d{1,4}[/.-]\d\d?[/.-]\d")
_ITEM = re.compile(r"\b(?:item=|a)(\d{1,7})(?:\[(\d{1,3})\])?", re.ASCII)
_PLACES_IN_A_MILLISECOND = 1 << 21

_DRAFT_TYPE = field(1, uuid5(NAMESPACE, "draft/auditd/1").bytes)
# How every draft begins, since protobuf writes fields in the order of their numbers.
DRAFT_PREFIX = field(1, _DRAFT_TYPE)


def _property(name: bytes, text: str) -> bytes:
    value = field(PropertyData.STRING_VALUE_FIELD_NUMBER, text.encode(errors="replace"))
    return field(ProvenanceEvent.PROPERTIES_FIELD_NUMBER, field(1, name) + field(2, value))


_CHANNEL_PROPERTY = _property(b"Channel", CHANNEL)


class Draft(Struct, frozen=True, gc=False):
    id: bytes
    timestamp: int
    place: int
    type: str
    serial: int
    # Tells apart, and orders, one event's records of one type.
    item: int
    body: str


def line_events(line: str, host: str, tally: Tally) -> list[bytes]:
    """`host` names the sender, if it is known, and yields to the line's own `node=`.

    Like every mapping, this raises Skip and leaves the counting of records to its caller.
    """
    if len(line) > MAX_LINE:
        raise Skip(TOO_LONG)
    header = _STAMPED.search(line)
    if header is None:
        raise Skip(INTERPRETED if _INTERPRETED.search(line) else UNSTAMPED)
    node, kind, seconds, milliseconds, serial = header.groups()
    agent = tally.agent(node or host)
    kind = _NUMBERED.get(kind, kind)
    is_whole = kind in _WHOLES
    if not is_whole and kind not in PARTS:
        raise Skip(f"audit record {kind} is not imported")
    body = line[header.end() :].strip()
    name = f"{kind} {serial} {_item(body) if kind in ('PATH', 'EXECVE') else 0}"
    timestamp = ticks.UNIX_EPOCH + int(seconds + milliseconds) * MILLISECOND
    digest = blake2b(f"{seconds}.{milliseconds} {name}".encode(), digest_size=15, salt=agent)
    # The serial takes the room of the phase too. A SYSCALL record follows its parts.
    offset = (int(serial) << 1 | is_whole) % _PLACES_IN_A_MILLISECOND
    draft = EventView(
        event_type=_DRAFT_TYPE,
        timestamp=timestamp,
        source=b"",
        agent_id=field(1, agent),
        agent_monotonic_time=place(timestamp, Phase.START, 0) + offset,
        event_id=field(1, digest.digest() + b"\0"),
    )
    return [draft.SerializeToString() + _CHANNEL_PROPERTY + _property(b"Record", f"{name} {body}")]


def is_cut_short(line: str) -> bool:
    """Whether a file's last line, which has no line end, is seen to stop early."""
    header = _STAMPED.search(line)
    if header is None:
        return line.startswith(("type=", "node=")) and not _INTERPRETED.search(line)
    lacks_its_end = header[2] == "SYSCALL" and not re.search(r' exe=("|\S+ )', line)
    return lacks_its_end or line.count('"') % 2 == 1


def read_draft(payload: bytes) -> Draft:
    """Raises ValueError for one that `line_events` did not make."""
    event = ProvenanceEvent.FromString(payload)
    kind, serial, item, body = event.properties["Record"].string_value.split(" ", 3)
    if len(serial) > 10 or len(item) > 10 or len(body) > MAX_LINE:
        raise ValueError("a draft is too large")
    when = event.timestamp, event.agent_monotonic_time
    return Draft(event.event_id.value, *when, kind, int(serial), int(item), body)


def edge_id(draft: bytes, role: int) -> bytes:
    """A draft's id ends in zero, and each of its edges puts a number of its own there."""
    return b"%b%c" % (draft[:-1], role)


def draft_id(edge: bytes) -> bytes:
    return edge_id(edge, 0)


def _item(body: str) -> int:
    first = _ITEM.search(body)
    return int(first[1]) * 1000 + int(first[2] or 0) if first else 0
