"""Gathers the records of each audit event, and notices boots."""

from msgspec import Struct

from provcollector.events import ticks
from provcollector.importers.mappings.audit import PARTS, Draft
from provcollector.importers.records import Skip
from provcollector.stitching.audit.calls import Call
from provcollector.stitching.audit.event import Edge, Event
from provcollector.stitching.audit.state import Host, State

# In order, one event waits at a time. The rest is room for late ones.
_MOST_WAITING = 4
# For each type of record. An event's first records are kept, and so its first arguments.
# Together they fit in one message of the changelog.
_MOST_BYTES = {"EXECVE": 1 << 18}
_MOST_OTHER_BYTES = 1 << 15
# A record's time is when its call began, and its serial is from when the call ended.
_NEVER_WAITS = frozenset(
    {"execve", "execveat", "exit_group", "fork", "socket", "bind", "mkdir", "mkdirat"}
    | {"unlink", "unlinkat", "rename", "renameat", "renameat2"}
    | {"chmod", "fchmod", "fchmodat", "chown", "fchown", "fchownat"}
)
_SELDOM_WAITS = frozenset({"clone", "clone3", "close", "open", "openat", "openat2", "connect"})
# A connect that ended with one of these has waited: EINTR, ETIMEDOUT and ERESTARTSYS.
_GAVE_UP = ("-4", "-110", "-512")
_USUAL_REBOOT = 60 * ticks.SECOND
_SHORTEST_REBOOT = 5 * ticks.SECOND
_LONGEST_START_UP = 120 * ticks.SECOND
_SERIAL_DISORDER = 50
_SERIAL_ABOUT_TO_WRAP = (1 << 32) - 1_000_000


class Outcome(Struct, frozen=True, gc=False):
    edges: list[Edge]
    # Why the event itself gave none. What it showed of its process may still have.
    skipped: str | None = None


def take(draft: Draft, state: State) -> Outcome | None:
    """None for a record that waits for its SYSCALL."""
    stamp = f"{draft.timestamp}:{draft.serial}"
    if draft.type in PARTS:
        _keep(draft, stamp, state.host)
        return None
    edges: list[Edge] = []
    state.shrink_if_due()
    try:
        event = Event(draft, state.host.parts.pop(stamp, {}), edges)
        _notice_boot(event, state.host)
        Call(event, state).apply()
    except Skip as skip:
        return Outcome(edges, str(skip))
    except (KeyError, ValueError):
        return Outcome(edges, "an audit record lacks a field, or has an unreadable one")
    return Outcome(edges)


def _keep(draft: Draft, stamp: str, host: Host) -> None:
    records = host.parts.setdefault(stamp, {}).setdefault(draft.type, {})
    records[draft.item] = draft.body
    # A charge for each record bounds their number too.
    limit = _MOST_BYTES.get(draft.type, _MOST_OTHER_BYTES)
    while sum(len(body.encode()) + 256 for body in records.values()) > limit:
        del records[max(records)]
    if len(host.parts) > _MOST_WAITING:
        del host.parts[next(iter(host.parts))]


def _notice_boot(event: Event, host: Host) -> None:
    if event.time < host.time:
        return
    serial = event.draft.serial
    silence = event.time - host.time
    disorder = 0 if host.serial_is_sure and silence >= _USUAL_REBOOT else _SERIAL_DISORDER
    has_restarted = (
        silence >= _SHORTEST_REBOOT and serial + disorder < host.serial < _SERIAL_ABOUT_TO_WRAP
    )
    is_logged = event.name == "SYSTEM_BOOT" and (event.time, serial) != (host.time, host.serial)
    # SYSTEM_BOOT is written some way into a boot, whose first records may have come already.
    is_under_way = (
        not host.boot_was_logged
        and serial > host.serial
        and event.time - host.first_time < _LONGEST_START_UP
    )
    if has_restarted or (is_logged and not is_under_way):
        host.booted = host.first_time = event.time
        host.boot_was_logged, host.newest_pid = False, 0
    host.first_time = host.first_time or event.time
    host.boot_was_logged |= is_logged
    is_sure = event.name in _NEVER_WAITS or not event.is_call
    is_likely = event.name in _SELDOM_WAITS and event.fields.get("exit") not in _GAVE_UP
    if is_sure or is_likely or serial < host.serial:
        host.time, host.serial, host.serial_is_sure = event.time, serial, is_sure
