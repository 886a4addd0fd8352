"""The processor beside its limit and its peers, and with more processes or agents."""

from collections.abc import Iterator, Sequence
from functools import cache

from benchmarks.checks import objects
from benchmarks.subjects import (
    COPY_LOOP,
    KAFKA_STREAMS,
    QUIX,
    RESULT_COLUMNS,
    Result,
    measure,
    processor,
)
from benchmarks.workloads import WORKLOADS, Events, fleet, simulated
from provcollector.simulation.fleet import Fleet

# Quix is slow, so it gets only this share of each workload, from the start.
_QUIX_SHARE = 1 / 3


def _workloads(events: int) -> list[Events]:
    return [make(events) for make in WORKLOADS.values()]


@cache
def with_defaults(events: int) -> dict[str, Result]:
    return dict(zip(WORKLOADS, measure(processor(), _workloads(events)), strict=True))


def beside_peers(events: int) -> Iterator[Sequence[str]]:
    yield "Subject", "Workload", *RESULT_COLUMNS, "Our rate over its"
    ours, whole = with_defaults(events), _workloads(events)
    prefixes = [workload[: int(events * _QUIX_SHARE)] for workload in whole]
    subjects = {
        "ProvCollector": ours.values(),
        "Copy loop": measure(COPY_LOOP, whole),
        "Quix Streams": measure(QUIX, prefixes),
        # The JVM compiles as it goes, which is start-up too.
        "Kafka Streams": measure(KAFKA_STREAMS, whole, warm_up_events=events),
    }
    for subject, results in subjects.items():
        for name, result in zip(WORKLOADS, results, strict=True):
            yield subject, name, *result.cells(), f"{ours[name].rate / result.rate:.2f}"


def workers(events: int) -> Iterator[Sequence[str]]:
    yield "Worker processes", *RESULT_COLUMNS, "CPU per event, over one's"
    one = with_defaults(events)["fleet"]
    [two] = measure(processor(WORKERTHREADS="2"), [fleet(events)])
    for count, result in enumerate([one, two], 1):
        yield str(count), *result.cells(), f"{one.rate / result.rate:.2f}"


def agents(events: int) -> Iterator[Sequence[str]]:
    yield "Agents", "Objects", *RESULT_COLUMNS, "CPU per event, over 100's"
    # With few events each, the larger fleet would show only what it costs to meet an agent.
    fleets = [simulated(Fleet(agents=count, events=4 * events)) for count in (100, 10_000)]
    results = list(measure(processor(), fleets))
    for workload, result in zip(fleets, results, strict=True):
        sizes = len({event.agent for event in workload}), len(objects(workload))
        yield *map("{:,}".format, sizes), *result.cells(), f"{results[0].rate / result.rate:.2f}"


SUITES = {"processor": beside_peers, "workers": workers, "agents": agents}
