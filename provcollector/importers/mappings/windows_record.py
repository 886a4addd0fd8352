"""What the records of all Windows logs share: a time, an id and evidence."""

from enum import StrEnum
from functools import cached_property

from provcollector.events import build
from provcollector.events.properties import Value
from provcollector.events.types import EventType
from provcollector.importers.mappings import objects, values, windows_ids
from provcollector.importers.mappings.order import SECURITY_LAG, Phase, place
from provcollector.importers.records import Skip, WindowsRecord


class Log(StrEnum):
    """Each value is the `Channel` of that log's events."""

    Sysmon = "Microsoft-Windows-Sysmon/Operational"
    LinuxSysmon = "Linux-Sysmon/Operational"
    Security = "Security"
    System = "System"

    @cached_property
    def label(self) -> str:
        return self.name.removeprefix("Linux")


class LogRecord:
    """A mapping takes the fields that describe objects. Those left are the event's evidence."""

    def __init__(
        self,
        record: WindowsRecord,
        log: Log,
        code: int,
        agent: bytes,
        look_alikes: windows_ids.LookAlikes,
    ) -> None:
        self.log = log
        self.code = code
        self.computer = record.computer
        self.fields = {
            name: value for name, value in record.data.items() if value not in values.UNKNOWN
        }
        self._record = record
        self._agent = agent
        self._look_alikes = look_alikes
        self._number = values.number(record.number)
        time = values.timestamp(self.fields.get("UtcTime")) or values.timestamp(record.created)
        if time is None:
            raise self.lacks("time")
        self._timestamp = time
        self._sort_time = time + SECURITY_LAG if log is Log.Security else time
        self._likeness = windows_ids.likeness(agent, log.label, code, time, self.fields)
        self._id = b""
        self._prepare()

    def _prepare(self) -> None:
        """Lets a log read the fields that all its records have."""

    def lacks(self, field: str) -> Skip:
        return Skip(f"{self.log.label} event {self.code} has no readable {field}")

    def take(self, field: str) -> str:
        if field not in self.fields:
            raise self.lacks(field)
        return self.fields.pop(field)

    def take_pid(self, field: str) -> int:
        pid = values.number(self.take(field))
        if pid is None:
            raise self.lacks(field)
        return pid

    def event(
        self,
        kind: EventType,
        source: bytes,
        destination: bytes | None,
        phase: Phase = Phase.ACT,
        **more: Value,
    ) -> bytes:
        if kind is EventType.ProcessStart and self.log is not Log.LinuxSysmon:
            # A PID starts once in a millisecond, so its start needs no number.
            self._id = windows_ids.numbered(self._likeness, 0)
        elif self._number is None:
            self._id = self._look_alikes.next_id(self._likeness)
        else:
            self._id = windows_ids.numbered(self._likeness, self._number)
        evidence: dict[str, Value] = dict(sorted(self.fields.items()), **more)
        if (sid := self.fields.get("SubjectUserSid", "")) not in ("", objects.NULL_SID):
            evidence["UserSID"] = sid
        if thread := values.number(self.fields.get("SourceThreadId")):
            evidence["ThreadId"] = thread
        return self._event(kind, source, destination, phase, evidence, self._id)

    def derived_event(self, kind: EventType, source: bytes, destination: bytes) -> bytes:
        """An event that the record implies. It follows the record's own `event`."""
        event_id = windows_ids.derived(self._id, kind)
        return self._event(kind, source, destination, Phase.ACT, {"Derived": True}, event_id)

    def start_events(
        self, parent: bytes, child: bytes, runner: bytes, image: str | None
    ) -> list[bytes]:
        """`child` creates the process, and `runner` names it afterwards."""
        if not image:
            return [self.event(EventType.ProcessStart, parent, child, Phase.START)]
        return [
            self.event(EventType.ProcessStart, parent, child, Phase.START, Image=image),
            self.derived_event(EventType.ImageLoad, runner, objects.file(image)),
        ]

    def _event(
        self,
        kind: EventType,
        source: bytes,
        destination: bytes | None,
        phase: Phase,
        evidence: dict[str, Value],
        event_id: bytes,
    ) -> bytes:
        evidence["EventID"] = self.code
        evidence["Channel"] = str(self.log)
        if self._number is not None:
            evidence["RecordNumber"] = self._number
            # A process that acts and then execs within a millisecond must keep that order.
            phase = Phase.ACT if self.log is Log.LinuxSysmon else phase
        # A copy without a number sorts after the record that has one.
        number = -1 if self._number is None else self._number
        return build.event(
            kind,
            source,
            destination,
            agent=self._agent,
            event_id=event_id,
            timestamp=self._timestamp,
            monotonic_time=place(self._sort_time, phase, number),
            properties=evidence,
        )
