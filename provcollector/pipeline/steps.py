"""The mappers of the two `stateful_map` steps: reorder, then run the processor chain.

Bytewax deep-copies an agent's state at the end of each epoch, and pickles the copy if recovery is
on. Each state's copy holds only what is of use after a restart, and shares its immutable parts.
"""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from provcollector.counters import counters
from provcollector.identity.capacity import Capacity
from provcollector.identity.store import ChangelogStore, IdentityStore, InMemoryStore
from provcollector.ordering.buffer import Limits, ReorderBuffer, Stretch
from provcollector.ordering.progress import Progress
from provcollector.pipeline.items import Batch, Outcome
from provcollector.pipeline.packing import PackedRecords
from provcollector.processors import AgentContext, Processor
from provcollector.processors.registry import load_chain
from provcollector.settings import ProcessorSettings

type Mapper[State, In, Out] = Callable[[State | None, In], tuple[State | None, Out]]
# Makes the store of an agent within a partition.
type StoreMaker = Callable[[int, bytes], IdentityStore]


class Ordered(NamedTuple):
    """A batch between the two steps. Its entries have gone into the buffer."""

    batch: Batch
    stretches: list[Stretch]
    progress: Progress | None
    held_from: int | None


class ReorderSnapshot(NamedTuple):
    """The buffer is left out: it fills again from the watermark."""

    lineage: str
    progress: Progress


class Reordering(NamedTuple):
    lineage: str
    buffer: ReorderBuffer

    def __deepcopy__(self, memo: Any) -> ReorderSnapshot:
        return ReorderSnapshot(self.lineage, self.buffer.progress)


def _cached_progress(state: object, batch: Batch) -> Progress:
    if isinstance(state, ReorderSnapshot) and state.lineage == batch.lineage:
        return state.progress
    return Progress()


def reorder(settings: ProcessorSettings) -> Mapper[Reordering | ReorderSnapshot, Batch, Ordered]:
    limits = Limits(
        settings.buffer_limit,
        settings.flush_timeout.total_seconds(),
        settings.max_hold.total_seconds(),
    )

    def step(
        state: Reordering | ReorderSnapshot | None, batch: Batch
    ) -> tuple[Reordering | None, Ordered]:
        if batch.restored_progress or not isinstance(state, Reordering):
            progress = batch.restored_progress or _cached_progress(state, batch)
            state = Reordering(batch.lineage, ReorderBuffer(limits, progress))
        buffer = state.buffer
        before, buffered = buffer.progress, len(buffer)
        stretches = buffer.advance(batch.entries, batch.now, batch.flush or batch.last)
        batch.entries = ()
        if batch.rejections:
            batch.rejections = buffer.pass_through(batch.rejections)
        counters["events_buffered"] += len(buffer) - buffered
        changed = buffer.progress if buffer.progress is not before else None
        return None if batch.last else state, Ordered(batch, stretches, changed, buffer.held_from)

    return step


class ChainSnapshot(NamedTuple):
    lineage: str
    # Packed until it has been pickled, which is before any step sees it again.
    records: dict[bytes, bytes] | PackedRecords


class AgentChain:
    def __init__(
        self,
        lineage: str,
        context: AgentContext,
        kinds: list[type[Processor]],
        lock: AbstractContextManager[object],
    ) -> None:
        self._lock = lock
        self._lineage = lineage
        self._context = context
        self._kinds = kinds
        self._processors: list[Processor] | None = None
        self._resumed = self._opened = False

    def __deepcopy__(self, memo: Any) -> ChainSnapshot:
        with self._lock:
            return ChainSnapshot(self._lineage, PackedRecords(self._context.store.snapshot()))

    def handle(self, ordered: Ordered) -> Outcome:
        batch, store = ordered.batch, self._context.store
        if batch.restored:
            self.close()
            store.restore(batch.restored)
        self._resumed |= batch.restored_progress is not None
        if ordered.stretches or not (batch.restored or batch.restored_progress):
            self._wake()
        events = [event for stretch in ordered.stretches for event in self._process(stretch)]
        return Outcome(
            agent=batch.agent,
            partition=batch.partition,
            receipt=batch.receipt,
            events=events,
            rejections=batch.rejections,
            changes=store.checkpoint(),
            progress=ordered.progress,
            held_from=ordered.held_from,
        )

    def close(self) -> None:
        for processor in self._processors or ():
            processor.close()
        self._processors = None

    def _wake(self) -> None:
        store = self._context.store
        if not self._opened:
            store.open(self._resumed)
            self._opened = True
        if store.records:
            # Restored identities count towards the cap even while their agent is silent.
            self._started()

    def _started(self) -> list[Processor]:
        if self._processors is None:
            self._processors = [kind(self._context) for kind in self._kinds]
        return self._processors

    def _process(self, stretch: Stretch) -> list[bytes]:
        events = stretch.payloads
        for processor in self._started():
            if stretch.new_boot is not None:
                processor.on_reboot(stretch.new_boot)
            if events:
                events = processor.process(events)
        counters["events_processed"] += len(stretch.payloads)
        return events


def run_chain(
    settings: ProcessorSettings, make_store: StoreMaker | None = None
) -> Mapper[AgentChain | ChainSnapshot, Ordered, Outcome]:
    """Without `make_store`, identities are kept in memory."""
    kinds = load_chain(settings.processors)
    capacity = Capacity(settings.max_tracked_identities)
    # One agent's events can evict another's identities, and that one may be on another thread.
    lock = threading.Lock()

    def start(snapshot: ChainSnapshot | None, batch: Batch) -> AgentChain:
        store: IdentityStore = InMemoryStore()
        if make_store:
            store = make_store(batch.partition, batch.agent)
        elif settings.enable_identity_changelog:
            store = ChangelogStore(store)
        if snapshot and snapshot.lineage == batch.lineage:
            assert isinstance(snapshot.records, dict)
            store.restore(snapshot.records)
        context = AgentContext(batch.agent, settings, store, capacity)
        return AgentChain(batch.lineage, context, kinds, lock)

    def step(
        state: AgentChain | ChainSnapshot | None, ordered: Ordered
    ) -> tuple[AgentChain | None, Outcome]:
        with lock:
            chain = state if isinstance(state, AgentChain) else start(state, ordered.batch)
            outcome = chain.handle(ordered)
            if ordered.batch.last:
                chain.close()
            counters["identities_held"] = capacity.held
        return None if ordered.batch.last else chain, outcome

    return step
