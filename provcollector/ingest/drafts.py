"""Counts what audit drafts become, so that a summary speaks of edges and of skipped records.

The counts are those of the command's own files without the stored history, so a repeat prints the
same. A new host's history is just those files, so its count listens to the dataflow's stitcher.
Any other host's drafts are stitched here, only to be counted.
"""

from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter

from provcollector.identity.store import InMemoryStore
from provcollector.importers.mappings.audit import Draft, read_draft
from provcollector.ingest.records import ID_BYTES, KEY_BYTES, payload, to_claim
from provcollector.ingest.sorting import ExternalSort
from provcollector.ingest.summary import FileSummary
from provcollector.stitching.audit.assembly import Outcome, take
from provcollector.stitching.audit.state import State
from provcollector.stitching.audit.stitcher import reporting_to
from provcollector.text import printable

_FILE_BYTES = 4
_MOST_REASONS = 200
_LACKS_ITS_CALL = "an audit record's SYSCALL record is missing"

_agent = itemgetter(slice(ID_BYTES))
_key = itemgetter(slice(ID_BYTES, ID_BYTES + KEY_BYTES))
_record = itemgetter(slice(ID_BYTES, -_FILE_BYTES))


class DraftCount:
    def __init__(self) -> None:
        self.agents: set[bytes] = set()
        # The numbers of the files that have drafts.
        self.files: set[int] = set()
        # agent | record | the number of its file
        self._entries = ExternalSort()

    def close(self) -> None:
        self._entries.close()

    def extend(self, agents_with_records: list[bytes], file: int) -> None:
        if agents_with_records:
            self.agents.update(map(_agent, agents_with_records))
            self.files.add(file)
            number = file.to_bytes(_FILE_BYTES)
            self._entries.extend([entry + number for entry in agents_with_records])

    @contextmanager
    def adding_to(
        self, files: Sequence[FileSummary], new_hosts: Container[bytes]
    ) -> Iterator[None]:
        """The block must resolve the new hosts, in the order of their agent ids."""
        counts = _Counts(files)
        awaited = self._awaited(counts, new_hosts)

        def hear(agent: bytes, draft: Draft, outcome: Outcome | None) -> None:
            if agent in new_hosts:
                for owner, key, copies in awaited:
                    if owner == agent and key.endswith(draft.id):
                        counts.add(draft, outcome, copies)
                        return

        with reporting_to(hear):
            yield
        deque(awaited, maxlen=0)

    def _awaited(
        self, counts: "_Counts", new_hosts: Container[bytes]
    ) -> Iterator[tuple[bytes, bytes, Iterable[bytes]]]:
        """Each draft of a new host: agent, sort key and entries. Counts the other hosts between."""
        for agent, entries in groupby(self._entries, _agent):
            state = State(InMemoryStore())
            for key, copies in groupby(entries, _key):
                if agent in new_hosts:
                    yield agent, key, copies
                else:
                    _stitch(list(copies), state, counts)
            counts.end_event()


def _stitch(copies: list[bytes], state: State, counts: "_Counts") -> None:
    # The copy that a history would keep.
    record = min(set(map(_record, copies)), key=to_claim) if copies[1:] else _record(copies[0])
    try:
        draft = read_draft(payload(record))
    except ValueError:
        return
    counts.add(draft, take(draft, state), copies)


class _Counts:
    def __init__(self, files: Sequence[FileSummary]) -> None:
        self._files = files
        self._stamp: tuple[int, int] | None = None
        # How many of the current event's records each file has.
        self._waiting: dict[int, int] = {}

    def add(self, draft: Draft, outcome: Outcome | None, copies: Iterable[bytes]) -> None:
        if self._stamp != (stamp := (draft.timestamp, draft.serial)):
            self.end_event()
            self._stamp = stamp
        for copy in copies:
            number = int.from_bytes(copy[-_FILE_BYTES:])
            self._waiting[number] = self._waiting.get(number, 0) + 1
            if outcome:
                self._files[number].events += len(outcome.edges)
        if outcome:
            self.end_event(outcome.skipped and printable(outcome.skipped))

    def end_event(self, reason: str | None = _LACKS_ITS_CALL) -> None:
        """With a reason, the records that wait count as skipped."""
        if reason:
            for number, count in self._waiting.items():
                skipped = self._files[number].skipped
                has_room = reason in skipped or len(skipped) < _MOST_REASONS
                name = reason if has_room else "other reasons"
                skipped[name] = skipped.get(name, 0) + count
        self._waiting.clear()
