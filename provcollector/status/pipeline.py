"""Kafka's side: the topics, the losses and the stages."""

from provcollector.ingest.summary import listed
from provcollector.kafka.gaps import LossError
from provcollector.kafka.topics import Cluster, Topic
from provcollector.postgres.connection import Connection
from provcollector.resume.survey import Survey
from provcollector.settings import Settings
from provcollector.status.database import last_repartition
from provcollector.status.placement import check_placement
from provcollector.status.report import Report
from provcollector.status.stages import examine_processor, examine_writer
from provcollector.status.topics import check_topic

_RUN = "status"


def examine_pipeline(settings: Settings, conn: Connection | None, report: Report) -> None:
    """Without `conn`, it leaves out what only the database knows."""
    cluster = Cluster(settings.kafka)
    topics = {}
    for topic in Topic:
        with report.checking("topics"):
            topics[topic] = cluster.require(topic)
            check_topic(cluster, topic, report)
    if len(topics) < len(Topic):
        return
    raw = topics[Topic.RAW]
    if len({info.partitions for info in topics.values()}) > 1:
        counts = ", ".join(f"{info.name} {info.partitions}" for info in topics.values())
        report.fail("partitions", str(LossError(f"the partition counts differ: {counts}")))
    survey = Survey(cluster, conn, _RUN)
    causes = [gap.cause for gap in survey.processor_gaps + survey.writer_gaps]
    causes += [f"the writer has no valid offset in {part}" for part in survey.writer_starts]
    if causes:
        report.fail("loss", str(LossError(listed(list(dict.fromkeys(causes)), "; "))))
    watermarks = [standing.watermark.offset for standing in survey.standings]
    examine_processor(cluster, topics, watermarks, settings.event_processor, report)
    if conn:
        examine_writer(cluster, topics, conn, report)
    check_placement(cluster, raw, last_repartition(conn) if conn else None, report)
