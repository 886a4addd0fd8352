from functools import cached_property

from provcollector.events.naming import with_agent_name
from provcollector.events.provenance_pb2 import ProvenanceEvent
from provcollector.processors.base import Processor
from provcollector.stitching.audit import AuditStitcher
from provcollector.stitching.windows import WindowsStitcher

# Every imported event has the property `Channel`. This is that key as a protobuf map holds it.
_IMPORTED = b"\x0a\x07Channel"


class LogStitcher(Processor):
    """Heads every chain, and lets the events of real agents pass untouched."""

    @cached_property
    def _stitchers(self) -> tuple[AuditStitcher, WindowsStitcher]:
        """Made on demand, as they would weigh on a large fleet that has no use for them."""
        agent, store = self.context.agent, self.context.store
        return AuditStitcher(agent, store), WindowsStitcher(agent, store)

    def process(self, events: list[bytes]) -> list[bytes]:
        if _IMPORTED in b"".join(events):
            name = ProvenanceEvent.FromString(events[0]).agent_name
            for stitcher in self._stitchers:
                events = stitcher.stitch(events)
            if name and events and not ProvenanceEvent.FromString(events[0]).agent_name:
                # A stitcher builds new events, which would not name their host.
                events = [with_agent_name(events[0], name), *events[1:]]
        return events
