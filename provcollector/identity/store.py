"""Where one agent's identity records are kept."""

from collections.abc import Iterable, Mapping
from typing import Protocol

# None deletes a record.
type Changes = Mapping[bytes, bytes | None]


class IdentityStore(Protocol):
    @property
    def records(self) -> Mapping[bytes, bytes]:
        """A live view, least recently used first."""

    def put(self, key: bytes, record: bytes) -> None: ...

    def delete(self, key: bytes) -> None: ...

    def touch(self, keys: Iterable[bytes]) -> None:
        """Marks records as used, in this order. Keys that are gone are passed over."""

    def restore(self, changes: Changes) -> None:
        """Applies changes that are already durable."""

    def open(self, resumed: bool) -> None:
        """Called once, after the last `restore`. `resumed` says that the agent has a past."""

    def snapshot(self) -> Mapping[bytes, bytes]:
        """What a Bytewax snapshot should keep. The caller copies it before the next change."""

    def checkpoint(self) -> Changes:
        """Called after each batch. Returns what the caller must store with that batch's events."""


class InMemoryStore:
    def __init__(self) -> None:
        self.records: dict[bytes, bytes] = {}

    def put(self, key: bytes, record: bytes) -> None:
        self.records[key] = record

    def delete(self, key: bytes) -> None:
        del self.records[key]

    def touch(self, keys: Iterable[bytes]) -> None:
        records = self.records
        for key in keys:
            if key in records:
                records[key] = records.pop(key)

    def restore(self, changes: Changes) -> None:
        for key, record in changes.items():
            self.records.pop(key, None)
            if record is not None:
                self.records[key] = record

    def open(self, resumed: bool) -> None:
        pass

    def snapshot(self) -> Mapping[bytes, bytes]:
        return self.records

    def checkpoint(self) -> Changes:
        return {}


class ChangelogStore:
    """Decorates a store so that each checkpoint hands over what changed since the last."""

    def __init__(self, inner: IdentityStore) -> None:
        self.records = inner.records
        self._inner = inner
        self._changes: dict[bytes, bytes | None] = {}
        self._deleted: dict[bytes, bytes] = {}

    def put(self, key: bytes, record: bytes) -> None:
        self._inner.put(key, record)
        self._changes[key] = record

    def delete(self, key: bytes) -> None:
        self._deleted[key] = self.records[key]
        self._inner.delete(key)
        self._changes[key] = None

    def touch(self, keys: Iterable[bytes]) -> None:
        self._inner.touch(keys)

    def restore(self, changes: Changes) -> None:
        self._inner.restore(changes)

    def open(self, resumed: bool) -> None:
        self._inner.open(resumed)

    def snapshot(self) -> Mapping[bytes, bytes]:
        # Evictions come between checkpoints, and a snapshot must not be ahead of the changelog.
        kept = self._inner.snapshot()
        return {**self._deleted, **kept} if self._deleted else kept

    def checkpoint(self) -> Changes:
        changes, self._changes, self._deleted = self._changes, {}, {}
        return changes
