"""The steps of `resume`. Each is atomic, and a gap is recorded before its evidence is gone."""

from collections.abc import Iterator
from uuid import uuid4

from provcollector.kafka.standing import Standing
from provcollector.kafka.topics import WRITER_TOPICS, Cluster, Topic
from provcollector.kafka.transactions import TransactionalProducer
from provcollector.ordering.progress import Progress
from provcollector.postgres.connection import Connection, connect, explained
from provcollector.postgres.gaps import record_gaps
from provcollector.postgres.offsets import forget_offsets_from, restart_at
from provcollector.postgres.schema import ensure_schema
from provcollector.resume.relocation import relocate
from provcollector.resume.state import read_state, write_progress, write_watermark
from provcollector.resume.survey import Survey
from provcollector.settings import Settings


def resume(settings: Settings, *, dry_run: bool) -> Iterator[str]:
    """Yields the report as it works."""
    cluster = Cluster(settings.kafka)
    with connect(settings) as conn, explained("resume"):
        for topic in Topic:
            if cluster.find(topic) and (problem := cluster.config_problem(topic)):
                raise problem
        survey = Survey(cluster, conn, uuid4().hex)
        if not (findings := survey.findings()):
            yield "nothing was lost, and nothing was changed"
            return
        yield from findings
        if dry_run:
            yield "nothing was changed; run it without --dry-run to go on"
            return
        yield from _mend(settings, cluster, conn, fence=bool(survey.processor_gaps))


def _mend(settings: Settings, cluster: Cluster, conn: Connection, *, fence: bool) -> Iterator[str]:
    ensure_schema(conn)
    cluster.create_missing()
    partitions = cluster.grow_to_match()
    # Once they are fenced, no processor can change what the second survey finds.
    producers = [TransactionalProducer(settings.kafka, p) for p in range(partitions) if fence]
    survey = Survey(cluster, conn, uuid4().hex)
    gaps = survey.writer_gaps + (survey.processor_gaps if fence else [])
    with conn.transaction():
        record_gaps(conn, gaps)
        for extent in survey.writer_starts:
            restart_at(conn, extent)
        for topic in WRITER_TOPICS:
            forget_offsets_from(conn, topic.named(settings.kafka), partitions)
    for producer, standing in zip(producers, survey.standings, strict=False):
        if standing.gaps:
            _move_watermark(cluster, producer, standing)
    if fence and survey.agents_move:
        moved = relocate(settings, cluster, survey, producers)
        yield f"agents moved to another partition: {moved}"
    yield f"gaps recorded in the table `gaps`: {len(gaps)}; start the flows again"


def _move_watermark(cluster: Cluster, producer: TransactionalProducer, standing: Standing) -> None:
    partition = producer.partition
    void = read_state(cluster, partition, ()).progress if standing.progress_is_void else {}
    with producer.transaction():
        for agent, progress in void.items():
            write_progress(producer, partition, agent, Progress(frontier=progress.frontier))
        write_watermark(producer, partition, standing.watermark)
