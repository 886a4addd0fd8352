"""Reads files, and sorts their events by host and event id."""

import os
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import batched, chain, groupby
from operator import itemgetter
from typing import Self
from uuid import UUID

import msgspec

from provcollector.events.admission import Rejection, valid_events
from provcollector.importers import Source
from provcollector.importers.mappings.audit import DRAFT_PREFIX
from provcollector.ingest.drafts import DraftCount
from provcollector.ingest.records import ID_BYTES, KEY_BYTES, admitted_record, to_claim
from provcollector.ingest.sorting import ExternalSort, blocks
from provcollector.ingest.summary import FileSummary, OnProgress
from provcollector.text import printable

_READ_BYTES = 1 << 18
_STORE_BYTES = 4 << 20
_CLAIMS_PER_REPORT = 100
_NOT_COUNTED = "its audit records are not counted yet; if no run is under way, ingest it again"

_agent = itemgetter(slice(ID_BYTES))
_after_agent = itemgetter(slice(ID_BYTES, None))


class Input:
    """Everything that the files hold, in bounded memory."""

    def __init__(self) -> None:
        self.files: list[FileSummary] = []
        self.names: dict[bytes, str] = {}
        self.claim_count = 0
        self._claims = ExternalSort()
        self._rejected = ExternalSort()
        self._drafts = DraftCount()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._claims.close()
        self._rejected.close()
        self._drafts.close()

    def read(self, sources: Sequence[Source], on_progress: OnProgress) -> None:
        """A damaged file gives its whole records, and an `error` in its summary."""
        done, total = 0, sum(source.size for source in sources)
        for source in sources:
            file = FileSummary(printable(os.path.normpath(source.path.absolute())))
            agents: set[bytes] = set()
            for payloads in blocks(source.whole_events(file.note_error), _READ_BYTES):
                agents.update(self._add(payloads, file))
                on_progress("Reading", done + source.position, total)
            done += source.size
            self.names |= {agent: printable(name) for agent, name in source.hosts.items()}
            file.hosts = sorted({self.name(agent) for agent in agents.union(source.hosts)})
            file.sha256, file.format, file.records = source.sha256, source.format, source.records
            file.skipped = {printable(reason): count for reason, count in source.skipped.items()}
            self.files.append(file)

    def counting_drafts(self, new_hosts: Container[bytes]) -> AbstractContextManager[None]:
        """Completes `files` while the block resolves the hosts that had no history."""
        return self._drafts.adding_to(self.files, new_hosts)

    def files_before_counting(self) -> list[FileSummary]:
        """Those with drafts say that their counts fall short."""
        return [
            replace(file, error=file.error or _NOT_COUNTED) if n in self._drafts.files else file
            for n, file in enumerate(self.files)
        ]

    @property
    def files_with_drafts(self) -> set[int]:
        """By their places in `files`."""
        return self._drafts.files

    @property
    def stitched_hosts(self) -> set[bytes]:
        """The agents that have drafts."""
        return self._drafts.agents

    def name(self, agent: bytes) -> str:
        return self.names.get(agent) or str(UUID(bytes=agent))

    def hosts(self, on_taken: Callable[[int], None]) -> Iterator[tuple[bytes, Iterator[bytes]]]:
        """Each agent with its sorted claims. `on_taken` hears how many have been handed out."""

        def reported() -> Iterator[tuple[bytes, ...]]:
            for number, claims in enumerate(batched(self._claims, _CLAIMS_PER_REPORT)):
                on_taken(number * _CLAIMS_PER_REPORT)
                yield claims

        for agent, claims in groupby(chain.from_iterable(reported()), _agent):
            yield agent, map(_after_agent, claims)

    def rejected(self) -> Iterator[list[tuple[str, bytes]]]:
        """Each rejected event's reason and bytes."""
        for block in blocks(self._rejected, _STORE_BYTES):
            yield [msgspec.msgpack.decode(encoded, type=tuple[str, bytes]) for encoded in block]

    def _add(self, payloads: list[bytes], file: FileSummary) -> set[bytes]:
        """Returns the agents that the valid events name."""
        claims, drafts = [], []
        rejections: list[Rejection] = []
        timestamps = [known for known in (file.first_timestamp, file.last_timestamp) if known]
        for _, agent, event, normal in valid_events(enumerate(payloads), rejections):
            record = admitted_record(event, normal)
            claims.append(agent + to_claim(record))
            if record.startswith(DRAFT_PREFIX, KEY_BYTES):
                drafts.append(agent + record)
            timestamps.append(event.timestamp)
        self._claims.extend(claims)
        self._rejected.extend([msgspec.msgpack.encode(one[1:]) for one in rejections])
        file.first_timestamp = min(timestamps, default=None)
        file.last_timestamp = max(timestamps, default=None)
        self._drafts.extend(drafts, len(self.files))
        self.claim_count += len(claims)
        file.events += len(claims) - len(drafts)
        file.rejected += len(rejections)
        return set(map(_agent, claims))
