"""One consistent view of the graph, read a few partitions at a time."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import batched
from typing import Any, Self
from uuid import UUID

import msgspec

from provcollector.errors import ProvCollectorError
from provcollector.events import ticks
from provcollector.events.types import EventType, ObjectType
from provcollector.postgres.catalogue import Agent, list_agents
from provcollector.postgres.connection import Connection
from provcollector.postgres.queries import load_queries
from provcollector.postgres.schema import stored_version
from provcollector.tracking.times import ALWAYS, Period

type Row = tuple[Any, ...]

_SQL = load_queries(__file__)
# An agent's day takes up to ten locks, and a default server has 6,400 for all its clients.
DAYS_PER_STATEMENT = 64


class Snapshot:
    def __init__(self, conn: Connection) -> None:
        self._conn = conn
        has_schema = stored_version(conn) > 0
        self.agents = {agent.id: agent for agent in list_agents(conn)} if has_schema else {}
        lookups = conn.execute(_SQL["lookups"]).fetchall() if has_schema else []
        self.names: dict[int, str] = {id: name or str(guid) for id, guid, name in lookups}
        self._ids: dict[bytes, int] = {guid.bytes: id for id, guid, _ in lookups}

    @classmethod
    @contextmanager
    def take(cls, conn: Connection) -> Iterator[Self]:
        with conn.transaction():
            conn.execute(_SQL["begin"])
            yield cls(conn)

    def rows(
        self, query: str, agents: Iterable[int], values: Mapping[str, Any], during: Period = ALWAYS
    ) -> Iterator[Row]:
        """Runs a query once for each slice of the agents' days.

        The query must keep to `%(agents)s`, and to times from `%(first)s` to `%(last)s`.
        """
        for part in self._slices(agents, during):
            with self._unlocking_afterwards():
                rows = self._conn.execute(query, {**values, **part}, binary=True).fetchall()
            yield from rows

    def first_rows(self, limit: int, query: str, parts: Iterable[Mapping[str, Any]]) -> list[Row]:
        """Runs a query for each part, until there are `limit` rows.

        The query must keep to one agent's day, and to `%(limit)s` rows.
        """
        rows: list[Row] = []
        for some in batched(parts, DAYS_PER_STATEMENT):
            with self._unlocking_afterwards():
                for part in some:
                    values = {**part, "limit": limit - len(rows)}
                    rows += self._conn.execute(query, values, binary=True).fetchall()
                    if len(rows) == limit:
                        return rows
        return rows

    def id_of(self, kind: EventType | ObjectType) -> int | None:
        return self._ids.get(kind.guid)

    def type_ids(self, kinds: type[EventType | ObjectType], names: Iterable[str]) -> set[int]:
        """From names in any case, or GUIDs. A type that was never stored has no id."""
        known = {kind.lower(): kind.guid for kind in kinds}
        guids = set()
        for name in names:
            try:
                guids.add(known.get(name.strip().lower()) or UUID(name).bytes)
            except ValueError:
                raise ProvCollectorError(
                    f"there is no type {name!r}; give a GUID or one of {', '.join(kinds)}"
                ) from None
        return {self._ids[guid] for guid in guids if guid in self._ids}

    def agents_of(self, host: str | None) -> list[int]:
        """All of them if no host is given. A first label is enough where no name is the same."""
        if host is None:
            return list(self.agents)
        wanted = host.strip().lower()
        whole, short = [], []
        for agent in self.agents.values():
            name = self.names[agent.id].lower()
            if wanted in (name, str(agent.guid)):
                whole.append(agent.id)
            elif wanted == name.partition(".")[0]:
                short.append(agent.id)
        if not (whole or short):
            raise ProvCollectorError(f"there is no host {host!r}; `provcollector hosts` lists them")
        return whole or short

    def groups(self, agents: Iterable[int]) -> Iterator[list[int]]:
        """Runs of agents, by name, that fit in one statement, unless one alone does not."""
        group: list[int] = []
        days = 0
        for agent in sorted(agents, key=lambda agent: (self.names[agent], agent)):
            size = len(self.agents[agent].days)
            if group and days + size > DAYS_PER_STATEMENT:
                yield group
                group, days = [], 0
            group.append(agent)
            days += size
        if group:
            yield group

    def _unlocking_afterwards(self) -> AbstractContextManager[object]:
        # Only a rollback gives up locks before the transaction ends.
        return self._conn.transaction(force_rollback=True)

    def _slices(self, agents: Iterable[int], during: Period) -> Iterator[dict[str, Any]]:
        for group in self.groups(agents):
            days = _days([self.agents[agent] for agent in group], during)
            for run in batched(days, DAYS_PER_STATEMENT):
                yield {"agents": group, "first": run[0], "last": run[-1] + ticks.DAY - 1}


def array(values: Sequence[int | UUID]) -> str:
    """As PostgreSQL spells it. For a long list, this is ten times faster than psycopg's way."""
    return f"{{{msgspec.json.encode(values).decode()[1:-1]}}}"


def _days(agents: Collection[Agent], during: Period) -> list[int]:
    days = {day for agent in agents for day in agent.days}
    return sorted(day for day in days if during.since - ticks.DAY < day <= during.until)
