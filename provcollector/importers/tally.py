"""What one input held: its records, the reasons for skipping some, and its hosts."""

import re
from collections import Counter
from functools import lru_cache
from pathlib import Path
from uuid import uuid5

from provcollector.events.types import NAMESPACE
from provcollector.importers.mappings.windows_ids import LookAlikes

_MOST_REASONS = 200
_ROTATION_SUFFIX = re.compile(r"(\.\d{1,3}|-\d{8,10})?(\.gz)?$")


@lru_cache(maxsize=4096)
def agent_id(host: str) -> bytes:
    return uuid5(NAMESPACE, f"host/{host.lower()}").bytes


class Tally:
    def __init__(self, path: Path, host: str | None) -> None:
        self.records = 0
        self.skipped: Counter[str] = Counter()
        self.hosts: dict[bytes, str] = {}
        self.look_alikes = LookAlikes()
        self._unnamed_host = host.strip() if host else _ROTATION_SUFFIX.sub("", _text(path))

    def skip(self, reason: str) -> None:
        is_one_too_many = reason not in self.skipped and len(self.skipped) >= _MOST_REASONS
        self.skipped["other reasons" if is_one_too_many else reason] += 1

    def agent(self, logged_name: str) -> bytes:
        """The agent id of a record's host. A record that names none belongs to its file."""
        name = logged_name or self._unnamed_host
        agent = agent_id(name)
        self.hosts[agent] = name.lower()
        return agent


def _text(path: Path) -> str:
    return bytes(path.resolve()).decode(errors="backslashreplace")
