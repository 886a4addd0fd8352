"""Connections that share one snapshot, so that a large search uses several of the server's CPUs."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import batched
from queue import SimpleQueue

import psycopg
from psycopg import sql

from provcollector.postgres.connection import Connection, connect_again
from provcollector.postgres.queries import load_queries

_SQL = load_queries(__file__)
LANES = 4
# Below this, planning a statement costs more than sharing its work saves.
SMALLEST_SHARE = 400


class Lanes:
    def __init__(self, first: Connection) -> None:
        self._first = first
        self._free: SimpleQueue[Connection] = SimpleQueue()
        self._free.put(first)
        self._others: ExitStack | None = None
        first.execute(_SQL["isolate"])
        first.execute(_SQL["tune"])

    def close(self) -> None:
        if self._others:
            self._others.close()

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        conn = self._free.get()
        try:
            yield conn
        finally:
            self._free.put(conn)

    def gather[T, R](
        self, work: Callable[[Sequence[T]], list[R]], items: Sequence[T], limit: int
    ) -> list[R]:
        """The first `limit` results of `work`, which is given shares of `items` on threads."""
        if len(items) < 2 * SMALLEST_SHARE:
            return work(items)[:limit]
        self._open_others()
        shares = batched(items, max(SMALLEST_SHARE, -(-len(items) // (2 * LANES))))
        results: list[R] = []
        pool = ThreadPoolExecutor(LANES)
        try:
            for some in pool.map(work, shares):
                results += some
                if len(results) >= limit:
                    break
        finally:
            pool.shutdown(cancel_futures=True)
        return results[:limit]

    def _open_others(self) -> None:
        if self._others:
            return
        self._others = ExitStack()
        [(snapshot,)] = self._first.execute(_SQL["export"])
        # A server or role with no connection to spare only makes the search slower.
        with suppress(psycopg.Error):
            for _ in range(LANES - 1):
                conn = connect_again(self._first)
                self._others.callback(conn.close)
                conn.execute("BEGIN")
                conn.execute(_SQL["isolate"])
                conn.execute(sql.SQL(_SQL["import"]).format(snapshot))
                conn.execute(_SQL["tune"])
                self._free.put(conn)
