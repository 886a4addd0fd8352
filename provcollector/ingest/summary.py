"""What an ingest reports, while it runs and when it ends."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any

from provcollector.errors import ProvCollectorError
from provcollector.events import ticks
from provcollector.text import printable

# Called with a stage's name, the work done, and the stage's whole work.
type OnProgress = Callable[[str, int, int], None]

_MOST_LISTED = 10


def listed(names: list[str], separator: str = ", ") -> str:
    more = len(names) - _MOST_LISTED
    return separator.join(names[:_MOST_LISTED] + [f"and {more:,} more"] * (more > 0))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@dataclass
class FileSummary:
    """A row of the `sources` table. Its text is `printable`."""

    path: str
    sha256: str = ""
    format: str = ""
    hosts: list[str] = field(default_factory=list)
    first_timestamp: int | None = None
    last_timestamp: int | None = None
    records: int = 0
    events: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    rejected: int = 0
    error: str | None = None

    def note_error(self, message: str) -> None:
        self.error = printable(message)

    def lines(self) -> Iterator[str]:
        yield f"{self.path} ({self.format or 'not read'})"
        yield f"  {counted(self.records, 'record')}, {counted(self.events, 'event')}"
        if self.hosts:
            yield f"  hosts: {listed(self.hosts)}"
        if self.first_timestamp and self.last_timestamp:
            first, last = map(ticks.to_datetime, (self.first_timestamp, self.last_timestamp))
            yield f"  from {first:%Y-%m-%d %H:%M:%S} to {last:%Y-%m-%d %H:%M:%S} {UTC}"
        for reason, count in Counter(self.skipped).most_common():
            yield f"  skipped {count:,}: {reason}"
        if self.rejected:
            yield f"  rejected {self.rejected:,}: see the rejected_events table"
        if self.error:
            yield f"  failed: {self.error}"


@dataclass
class Summary:
    database: str
    files: list[FileSummary] = field(default_factory=list)
    # How many of the files' events the database lacked.
    new_events: int = 0
    # How many events FDReduction dropped, those of rebuilt hosts included.
    reduced: int = 0
    # The hosts whose graph was made again, and why.
    rebuilt: dict[str, str] = field(default_factory=dict)

    @property
    def events(self) -> int:
        return sum(file.events for file in self.files)

    def as_json(self) -> dict[str, Any]:
        skipped: Counter[str] = Counter()
        for file in self.files:
            skipped.update(file.skipped)
        return {
            "records": sum(file.records for file in self.files),
            "events": self.events,
            "skipped": dict(skipped.most_common()),
            "rejected": sum(file.rejected for file in self.files),
        }

    def lines(self) -> Iterator[str]:
        for file in self.files:
            yield from file.lines()
        for reason in sorted(set(self.rebuilt.values())):
            hosts = sorted(host for host, why in self.rebuilt.items() if why == reason)
            yield f"Rebuilt {listed(hosts)}: {reason}"
        if self.reduced:
            yield f"FDReduction gave no edge to {counted(self.reduced, 'event')}"
        yield f"Added {self.new_events:,} of {counted(self.events, 'event')} to {self.database}"


class IncompleteIngestError(ProvCollectorError):
    """Some input was damaged or refused. The rest is stored, as `summary` says."""

    def __init__(self, problems: list[str], summary: Summary) -> None:
        super().__init__(listed(problems, "; "))
        self.summary = summary
