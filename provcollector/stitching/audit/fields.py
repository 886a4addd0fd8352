"""The fields of audit records, and the kernel's ways of writing their values."""

import ipaddress
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

type Fields = dict[str, str]

# For speed alone, `a-z0-9` repeats part of `\w`, and a field takes the space behind it.
_FIELD = re.compile(r"""(?<![\w\[\]-])([a-z0-9\w\[\]-]++)=("[^"]*+"|\(\w*+\)|[^\s"'\x1d]*+) ?""")
_HEX = re.compile(r"(?:[0-9A-Fa-f]{2})*+")
_ARGUMENT = re.compile(r"a(\d{1,7})(?:\[(\d{1,4})\])?")
# A package manager renames a running program to `name;1a2b3c4d` before it deletes it.
_DELETED = re.compile(r"(;[0-9a-f]{8})? \(deleted\)$")
_ABSENT = frozenset({"", "?", "(null)", "(none)", '"?"'})
_UNIX, _IPV4, _IPV6 = 1, 2, 10


class Address(NamedTuple):
    """A Unix socket has no port."""

    name: str
    port: int | None = None


def parse(body: str) -> Fields:
    """Values keep their quotes. The first of a name wins, as the kernel wrote that one."""
    return dict(reversed(_FIELD.findall(body)))


def plain(value: str | None) -> str | None:
    return None if value is None or value in _ABSENT else value.strip('"')


def text(value: str | None) -> str | None:
    """Reads a value that a user could choose, which is hexadecimal unless it is quoted."""
    if value is None or value in _ABSENT:
        return None
    return _decoded(_bytes(value))


def program(value: str | None) -> str | None:
    path = text(value)
    return _DELETED.sub("", path) if path and path.endswith(")") else path


def command_line(records: Iterable[str]) -> str:
    """Joins the arguments of EXECVE records. A long one is cut into pieces, even mid-character."""
    arguments: dict[int, dict[int, bytes]] = defaultdict(dict)
    for body in records:
        for name, value in _FIELD.findall(body):
            if argument := _ARGUMENT.fullmatch(name):
                arguments[int(argument[1])][int(argument[2] or 0)] = _bytes(value)
    return " ".join(
        _decoded(b"".join(piece for _, piece in sorted(pieces.items())))
        for _, pieces in sorted(arguments.items())
    )


def address(saddr: str) -> Address | None:
    """Reads a `struct sockaddr`. None if it is unnamed or of another family."""
    digits = _HEX.match(saddr)
    raw = bytes.fromhex(digits[0] if digits else "")
    # The family is in the host's byte order, and fits one byte.
    family = sum(raw[:2]) if 0 in raw[:2] else None
    port = int.from_bytes(raw[2:4])
    if family == _IPV4 and len(raw) >= 8:
        return Address(str(ipaddress.IPv4Address(raw[4:8])), port)
    if family == _IPV6 and len(raw) >= 24:
        ip = ipaddress.IPv6Address(raw[8:24])
        return Address(f"::ffff:{ip.ipv4_mapped}" if ip.ipv4_mapped else str(ip), port)
    if family == _UNIX and raw[2:].strip(b"\0"):
        name = b"@" + raw[3:] if raw[2] == 0 else raw[2:]
        return Address(_decoded(name.partition(b"\0")[0]))
    return None


def _bytes(value: str) -> bytes:
    return bytes.fromhex(value) if _HEX.fullmatch(value) else value.strip('"').encode()


def _decoded(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")
