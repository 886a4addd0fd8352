"""Keeps an agent's records small on their way into a Bytewax snapshot.

Bytewax holds every agent's copy, and then every pickle, at once. The flow waits meanwhile.
"""

from collections.abc import Callable, Mapping

from backports import zstd
from msgspec import msgpack

_RECORDS_PER_BLOCK = 10_000
_decode = msgpack.Decoder(tuple[list[bytes], list[bytes]]).decode


class PackedRecords:
    """Is pickled compressed, and comes back from that as a dict in the same order."""

    def __init__(self, records: Mapping[bytes, bytes]) -> None:
        # A third of the size of a dict.
        self._keys, self._values = list(records), list(records.values())

    def __reduce__(self) -> tuple[Callable[..., dict[bytes, bytes]], tuple[list[bytes]]]:
        keys, values = self._keys, self._values
        # Bytewax pickles it once, and then holds on to it while it pickles the others.
        del self._keys, self._values
        starts = range(0, len(keys), _RECORDS_PER_BLOCK)
        parts = (slice(start, start + _RECORDS_PER_BLOCK) for start in starts)
        blocks = (msgpack.encode((keys[part], values[part])) for part in parts)
        return unpack_v1, ([zstd.compress(block, level=1) for block in blocks],)


def unpack_v1(blocks: list[bytes]) -> dict[bytes, bytes]:
    """Stored snapshots name this function, so another format needs another one."""
    records: dict[bytes, bytes] = {}
    for block in blocks:
        records.update(zip(*_decode(zstd.decompress(block)), strict=True))
    return records
