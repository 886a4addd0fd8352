import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provcollector.events.admission import EARLIEST, LATEST, MAX_EVENT_BYTES, admit
from provcollector.events.provenance_pb2 import ProvenanceEvent
from tests.support.streams import AGENT, Steps, event, file, node_ids, process

GOOD = event(1, process(7), file("/a"))


def without(*fields):
    message = ProvenanceEvent.FromString(GOOD)
    for name in fields:
        message.ClearField(name)
    return message.SerializeToString()


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"not protobuf", "does not parse"),
        (GOOD[:-3], "does not parse"),
        (GOOD.replace(b"/a", b"\xff\xfe"), "does not parse"),
        (b"\0\0\0\0\x01\x7e", "does not parse"),
        (b"", "agent_id"),
        (event(1, process(7), agent=b"short"), "agent_id"),
        (without("event_id"), "event_id"),
        (without("event_type"), "event_type"),
        (without("source", "destination"), "neither source nor destination"),
        (event(1, process(7), time=EARLIEST - 1), "1970 to 2200"),
        (event(1, process(7), time=LATEST + 1), "1970 to 2200"),
        (event(1, file("x" * MAX_EVENT_BYTES)), "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_event_is_rejected_and_its_neighbours_are_not(payload, reason):
    by_agent, [rejection] = admit(enumerate([GOOD, payload, GOOD]))
    assert [offset for _, offset, _ in by_agent[AGENT]] == [0, 2]
    assert (rejection.offset, rejection.payload) == (1, payload)
    assert reason in rejection.reason


@pytest.mark.parametrize("indexes", [b"\0", b"\x02\x06", b"\x04\x02\x80\x01"])
def test_schema_registry_prefix_is_removed(indexes):
    by_agent, _ = admit([(0, b"\0\0\0\0\x2a" + indexes + GOOD)])
    [(_, _, payload)] = by_agent[AGENT]
    assert ProvenanceEvent.FromString(payload) == ProvenanceEvent.FromString(GOOD)


def test_a_long_mixed_run_is_admitted_as_its_events_are_one_by_one():
    rng = random.Random(7)
    forms = [
        lambda good: good,
        lambda good: b"\0\0\0\0\x2a\0" + good,
        lambda good: good + good,
        # Cut short, so that it would run on into its neighbour.
        lambda good: good[: rng.randrange(len(good))],
        lambda good: event(1, file("x" * rng.choice([300_000, MAX_EVENT_BYTES]))),
    ]
    for weights in ([1, 0, 0, 0, 0], [5, 5, 1, 0, 0], [300, 30, 30, 5, 2]):
        payloads = [
            form(event(number, process(number), agent=bytes([number % 3]) * 16))
            for number, form in enumerate(rng.choices(forms, weights, k=900))
        ]
        singly = [admit([record]) for record in enumerate(payloads)]
        by_agent, rejections = admit(enumerate(payloads))
        assert rejections == [one for _, some in singly for one in some]
        assert sum(map(len, by_agent.values())) + len(rejections) == 900
        for agent, entries in by_agent.items():
            assert entries == [entry for found, _ in singly for entry in found.get(agent, ())]


def test_a_stored_event_nested_to_protobufs_limit_is_resolved_beside_others():
    deep = event(2, process(7), file("/a")) + b"\x7b" * 100 + b"\x7c" * 100
    outcome = Steps().step(AGENT, entries=[(1, 0, GOOD), (2, 1, deep)])
    first, second = map(node_ids, outcome.events)
    assert first == second
    assert all(first)


@given(st.integers(0, len(GOOD)), st.integers(0, 4), st.binary(max_size=4))
def test_whatever_is_admitted_can_be_resolved(start, length, noise):
    damaged = GOOD[:start] + noise + GOOD[start + length :]
    by_agent, rejections = admit([(0, damaged)])
    assert len(by_agent) + len(rejections) == 1
    for payload in Steps().feed(damaged) if by_agent else ():
        message = ProvenanceEvent.FromString(payload)
        for side in {"source", "destination"} & {f.name for f, _ in message.ListFields()}:
            assert len(getattr(message, side).persistent_identifier.value) == 16
