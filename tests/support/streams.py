"""Small event streams, and the two steps driven without Bytewax."""

import copy
import pickle
import random
import uuid
from datetime import UTC, datetime

from provcollector.events import build, ticks
from provcollector.events.admission import admit
from provcollector.events.build import Identifier
from provcollector.events.provenance_pb2 import (
    CREATE,
    DESTROY,
    OPTIONAL,
    OPTIONAL_NONAUTHORITATIVE,
    PERSISTENT,
    REQUIRED,
    TRACK_RELATED_OBJECT,
    UNIFY,
    UNTIL_POWER_OFF,
    ProvenanceEvent,
)
from provcollector.events.types import EventType, ObjectType
from provcollector.pipeline.items import Batch
from provcollector.pipeline.steps import reorder, run_chain
from provcollector.settings import ProcessorSettings

AGENT = uuid.UUID(int=0xA).bytes
NOON = ticks.from_datetime(datetime(2026, 3, 1, 12, tzinfo=UTC))


def process(pid, op=UNIFY, name=None, **properties):
    return build.reference(
        ObjectType.Process,
        {"PID": Identifier(pid), **properties},
        op=op,
        scope=UNTIL_POWER_OFF,
        persistent_identifier=name,
    )


def file(path, op=UNIFY, scope=PERSISTENT):
    return build.reference(ObjectType.File, {"Path": Identifier(path)}, op=op, scope=scope)


def event(at, source, destination=None, *, boot=1, time=None, agent=AGENT, event_id=None):
    """An event at monotonic time `at`, which is also its timestamp in seconds after noon."""
    return build.event(
        EventType.Information,
        source,
        destination,
        agent=agent,
        event_id=event_id or uuid.uuid4().bytes,
        timestamp=NOON + at * ticks.SECOND if time is None else time,
        monotonic_time=at,
        boot_id=boot,
    )


def node_ids(payload):
    message = ProvenanceEvent.FromString(payload)
    return [
        side.persistent_identifier.value or None for side in (message.source, message.destination)
    ]


def assert_same_grouping(labels, ids):
    """Equal labels have equal ids, and the other way round."""
    id_of, label_of = {}, {}
    for position, (label, node) in enumerate(zip(labels, ids, strict=True)):
        assert id_of.setdefault(label, node) == node, f"side {position} splits an object"
        assert label_of.setdefault(node, label) == label, f"side {position} merges two objects"


class Steps:
    """Processes events as they are given (BufferLimit 0) unless the settings say otherwise."""

    def __init__(self, **settings):
        self.settings = ProcessorSettings(**{"buffer_limit": 0} | settings)
        self.stored = {}
        self.offset = 0
        self.restart()

    def restart(self, from_snapshot=False):
        """Goes on from a pickled snapshot, or else from the changes that were handed out."""
        self.reorder, self.chain = reorder(self.settings), run_chain(self.settings)
        if from_snapshot:
            self.states = pickle.loads(pickle.dumps(copy.deepcopy(self.states)))
            return
        self.states = {}
        for agent, records in self.stored.items():
            self.step(agent, restored=dict(records))
            self.step(agent)

    def step(self, agent, **fields):
        reordering, chain = self.states.get(agent, (None, None))
        batch = Batch(agent=agent, **fields)
        reordering, ordered = self.reorder(reordering, batch)
        chain, outcome = self.chain(chain, ordered)
        self.states[agent] = (reordering, chain)
        records = self.stored.get(agent, {}) | outcome.changes
        self.stored[agent] = {key: record for key, record in records.items() if record}
        return outcome

    def feed(self, *payloads, flush=False):
        by_agent, rejections = admit(enumerate(payloads, self.offset))
        assert not rejections
        self.offset += len(payloads)
        outcomes = [self.step(a, entries=entries, flush=flush) for a, entries in by_agent.items()]
        return [payload for outcome in outcomes for payload in outcome.events]

    def node(self, *args, **kwargs):
        """Feeds one event, and returns the id of its destination, or else its source."""
        [payload] = self.feed(event(*args, **kwargs))
        source, destination = node_ids(payload)
        return destination or source


def tangled_stream(seed, length=400, agent=AGENT):
    """Few names, used with every behaviour, operation and scope, through reboots and disorder."""
    rng = random.Random(seed)
    values = [1, 2, 3, "1", True, 1.0][: rng.randint(2, 6)]
    behaviors = [REQUIRED, REQUIRED, OPTIONAL, OPTIONAL_NONAUTHORITATIVE]
    shapes = [
        {name: (rng.choice(behaviors), rng.randrange(2)) for name in rng.sample("abc", count)}
        for count in rng.choices([0, 1, 2, 3], [1, 8, 6, 3], k=rng.randint(1, 5))
    ]

    def reference():
        return build.reference(
            rng.choice([ObjectType.Process, ObjectType.File]),
            {
                name: Identifier(rng.choice(values), *how)
                for name, how in rng.choice(shapes).items()
            },
            op=rng.choices([UNIFY, CREATE, DESTROY], [8, 1, 1])[0],
            scope=rng.choice([PERSISTENT, UNTIL_POWER_OFF, TRACK_RELATED_OBJECT]),
            persistent_identifier=bytes([rng.randrange(4)] * 16) if rng.random() < 0.05 else None,
        )

    # Drawn from a pool, so that the same bytes recur as they do in real streams.
    pool = [reference() for _ in range(rng.choice([12, 40, 200]))]
    stream, boot, at, time = [], 0, 0, NOON
    for _ in range(length):
        if rng.random() < 0.01:
            boot, at = boot + 1, 0
        at += rng.choice([0, 1, 1, 5])
        time += rng.choices([1, 40, 1500, 9000], [70, 25, 4, 1])[0] * ticks.SECOND
        wild = rng.choice([-900, 900]) * ticks.DAY if rng.random() < 0.01 else 0
        sides = [rng.choice(pool), rng.choice(pool) if rng.random() < 0.8 else None]
        rng.shuffle(sides)
        when = {"boot": boot, "time": time + wild}
        stream.append(event(at, *sides, **when, agent=agent, event_id=rng.randbytes(16)))
    delay = rng.choice([0, 3, 30])
    arrivals = [(n + rng.random() * delay * (rng.random() < 0.3), e) for n, e in enumerate(stream)]
    arrivals += [
        (n + rng.choice([0.5, 20]), e) for n, e in enumerate(stream) if rng.random() < 0.03
    ]
    return [payload for _, payload in sorted(arrivals)]
