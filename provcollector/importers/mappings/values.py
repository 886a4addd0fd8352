"""Logged values, which each container spells in its own way."""

import ipaddress
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from uuid import UUID

from provcollector.events import ticks
from provcollector.importers.mappings.order import MILLISECOND

# What logs write in place of a value that they do not have.
UNKNOWN = frozenset({"", "-", "?", "(null)", "<unknown process>"})

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZONELESS_EPOCH = _EPOCH.replace(tzinfo=None)
_ONE_MILLISECOND = timedelta(milliseconds=1)
# A start key, low byte first: 48 bits that count processes, then 16 that count boots.
# Older versions of Sysmon put 0000-0010 and a token's number there, so only a likely count is read.
_START_KEY = re.compile(r"(?!0000-00[01]0)\w{4}-\w{4}0000((?!00)\w\w0\w)}")


def number(text: str | None) -> int | None:
    """Reads decimal, or hexadecimal behind 0x."""
    if not text:
        return None
    try:
        value = int(text, 16 if "x" in text or "X" in text else 10)
    except ValueError:
        return None
    return value if 0 <= value < 1 << 64 else None


@lru_cache(maxsize=4096)
def guid(text: str | None) -> str | None:
    """Spells a GUID in lower case within braces. An all-zero one is unknown."""
    try:
        parsed = UUID(text.strip()) if text else None
    except ValueError:
        return None
    return f"{{{parsed}}}" if parsed and parsed.int else None


@lru_cache(maxsize=4096)
def guid_as_logged(text: str | None) -> str | None:
    """Windows writes a GUID within braces. One without is a tool's rendering of its bytes."""
    usual = guid(text)
    return text if text and text.lower() == usual else usual


@lru_cache(maxsize=4096)
def address_key(address: str) -> str:
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or parsed)


def timestamp(text: str | None) -> int | None:
    """Reads ISO 8601 into ticks, down to the millisecond. A time without a zone is UTC."""
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text.strip().removesuffix(" UTC"))
    except ValueError:
        return None
    since_epoch = moment - (_EPOCH if moment.tzinfo else _ZONELESS_EPOCH)
    return max(0, ticks.UNIX_EPOCH + since_epoch // _ONE_MILLISECOND * MILLISECOND)


def second_of_birth(process_guid: str | None) -> int:
    """A process GUID's second and third groups hold the Unix time of the start."""
    seconds = int(process_guid[15:19] + process_guid[10:14], 16) if process_guid else 0
    return ticks.UNIX_EPOCH + seconds * ticks.SECOND


def boot_of(process_guid: str | None) -> str | None:
    """What the GUIDs of one Windows boot share, in the versions of Sysmon that show it."""
    key = _START_KEY.fullmatch(process_guid[20:]) if process_guid else None
    return key[1] if key else None
