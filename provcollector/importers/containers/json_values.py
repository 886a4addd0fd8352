"""Cuts JSON of any size into documents: lines, arrays, and the lists in a query's response."""

import json
import re
from collections.abc import Generator, Iterator
from typing import Any

import msgspec

from provcollector.errors import ProvCollectorError
from provcollector.importers.containers.text import MAX_CHARACTERS, TOO_LONG
from provcollector.importers.records import Damage, DamagedRecordError, damage_at

MAX_DEPTH = 100
_TOO_DEEP = f"is nested over the limit of {MAX_DEPTH} levels"
_NOT_JSON = "is not valid JSON"

# The members in which a response keeps its records.
_LISTS = frozenset(
    {"hits", "responses", "rawResponse", "tables", "Tables", "rows", "Rows", "value", "results"}
    | {"Results", "records", "Records", "events", "Events", "Event"}
)
_MOST_RESPONSE_MEMBERS = 12
_LIST_START = re.compile(rf'"(?:{"|".join(_LISTS)}|[cC]olumns)"\s*:\s*\[')

_WINDOW = 1 << 13
_LONGEST_LITERAL = len("-Infinity")
# Files that were joined keep their byte order marks, and RFC 7464 marks each document.
# evtx_dump prints `Record 1` above each.
_GAP = re.compile(r"(?:[\s,\ufeff\0]++|Record \d++(?=\s))*+")
_ARRAY_OF_RECORDS = re.compile(r"\[\s*(?:[\[{\]]|\Z)")
_MEMBER = re.compile(r'"((?:[^"\\\n]|\\.){0,200})"\s*:\s*')
_OPENING = re.compile(r'\{"[^"\n]{1,80}"')
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")

_decode_quickly = msgspec.json.Decoder().decode
# Unlike msgspec, it tells where a value ends, and takes the NaN that pandas writes.
_decode_prefix = json.JSONDecoder().raw_decode

type _Found = Iterator[tuple[int, Any]]


def decode(text: str) -> Any:
    """Reads exactly one value."""
    if len(text) > MAX_CHARACTERS:
        raise DamagedRecordError(TOO_LONG)
    try:
        value = _decode_quickly(text)
    except (ValueError, RecursionError):
        try:
            value = json.loads(text)
        except ValueError:
            raise DamagedRecordError(_NOT_JSON) from None
        except RecursionError:
            raise DamagedRecordError(_TOO_DEEP) from None
        return _checked(value, text)
    if _is_too_deep(value, text):
        raise DamagedRecordError(_TOO_DEEP)
    return value


def documents(blocks: Iterator[str]) -> _Found:
    """Yields each document, or Damage, behind its line number."""
    return _Reader(blocks).sequence(0)


class _Reader:
    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks = blocks
        self._text = ""
        self._at = 0
        self._line = 1
        self._indent = 0
        # Bounds the parsing done in vain, where each line opens a document that never ends.
        self._spare = 4 * MAX_CHARACTERS

    def sequence(self, depth: int) -> _Found:
        """Reads the whole file at depth 0, and otherwise the rest of an array."""
        while first := self._peek():
            if first == "]" and depth:
                self._advance(1)
                return
            if first == "[" and depth < MAX_DEPTH and _ARRAY_OF_RECORDS.match(self._text, self._at):
                self._advance(1)
                yield from self.sequence(depth + 1)
            elif not (yield from self._whole_lines()):
                yield from self._document(depth)
        if depth:
            yield self._truncated()

    def _whole_lines(self) -> Generator[tuple[int, Any], None, bool]:
        """The quick way through documents that have a line each. Returns whether there were any."""
        text, at, number = self._text, self._at, self._line
        while (end := text.find("\n", at, at + _WINDOW * 4)) > 0:
            line = text[at:end].rstrip(",\r")
            try:
                value = _decode_quickly(line)
            except (ValueError, RecursionError):
                break
            if type(value) is not dict or _is_too_deep(value, line) or _is_response(value):
                break
            yield number, value
            at, number = end + 1, number + 1
        if found := at > self._at:
            self._spare += 4 * (at - self._at)
            self._at, self._line, self._indent = at, number, 0
        return found

    def _document(self, depth: int) -> _Found:
        line = self._line
        try:
            value, size = self._value()
        except _UnreadableError as error:
            start = self._text[self._at : self._at + min(error.parsed, _WINDOW * 4)]
            is_response = start.startswith("{") and _LIST_START.search(start)
            if is_response and depth < MAX_DEPTH and str(error) != _TOO_DEEP:
                yield from self._response(depth + 1)
            else:
                yield self._pass_over(error)
            return
        if depth < MAX_DEPTH and _is_response(value):
            yield from self._response(depth + 1)
        else:
            self._advance(size)
            yield line, value

    def _response(self, depth: int) -> _Found:
        self._advance(1)
        columns: list[str] = []
        early_rows: list[tuple[int, Any]] = []
        while (first := self._peek()) != "}":
            member = _MEMBER.match(self._text, self._at)
            if not member:
                yield self._pass_over(_UnreadableError(_NOT_JSON)) if first else self._truncated()
                break
            self._advance(len(member[0]))
            name, first = member[1], self._peek()
            if name in _LISTS and first == "{":
                yield from self._document(depth)
            elif name in _LISTS and first == "[":
                self._advance(1)
                if name.lower() != "rows":
                    yield from self.sequence(depth + 1)
                elif columns:
                    yield from _named(self._rows(), columns)
                else:
                    early_rows += self._rows()
            else:
                try:
                    value, size = self._value()
                except _UnreadableError as error:
                    yield self._pass_over(error)
                    break
                self._advance(size)
                if name.lower() == "columns" and isinstance(value, list):
                    columns = [_column_name(column) for column in value]
        else:
            self._advance(1)
        yield from _named(iter(early_rows), columns)

    def _rows(self) -> _Found:
        while (first := self._peek()) != "]":
            if not first:
                yield self._truncated()
                return
            line = self._line
            try:
                row, size = self._value()
            except _UnreadableError as error:
                yield self._pass_over(error)
            else:
                self._advance(size)
                yield line, row
        self._advance(1)

    def _value(self) -> tuple[Any, int]:
        """The next value and its length. It is parsed from a slice, as errors cost by size."""
        size = _WINDOW
        while True:
            self._fill(size)
            window = self._text[self._at : self._at + size]
            try:
                value, end = _decode_prefix(window)
                return _checked(value, window[:end]), end
            except json.JSONDecodeError as error:
                is_cut = "Unterminated" in error.msg or error.pos >= size - _LONGEST_LITERAL
                if len(window) < size or not is_cut:
                    raise _UnreadableError(_NOT_JSON, error.pos) from None
            except (RecursionError, DamagedRecordError):
                raise _UnreadableError(_TOO_DEEP, len(window)) from None
            except ValueError:
                raise _UnreadableError(_NOT_JSON) from None
            if size >= MAX_CHARACTERS:
                raise _UnreadableError(TOO_LONG, size)
            size = min(size * 8, MAX_CHARACTERS)

    def _pass_over(self, error: "_UnreadableError") -> tuple[int, Damage]:
        """Goes on at the next line that is indented no further, or at a like opening on this."""
        line = self._line
        self._spare -= error.parsed
        if self._spare < 0:
            raise ProvCollectorError(f"the record at line {line} {error}; the rest is not read")
        self._fill(_WINDOW)
        pattern = rf"\n[ \t]{{0,{min(self._indent, 200)}}}(?=[^\s}}])"
        opening = _OPENING.match(self._text, self._at)
        if opening and str(error) != _TOO_DEEP:
            pattern += f"|{re.escape(opening[0])}"
        resumption = re.compile(pattern)
        self._advance(1)
        while not (found := resumption.search(self._text, self._at)):
            left = len(self._text) - self._at
            self._advance(max(0, left - 256))
            if not self._fill(_WINDOW):
                break
        self._advance((found.start() if found else len(self._text)) - self._at)
        return damage_at(line, error)

    def _truncated(self) -> tuple[int, Damage]:
        return self._line, Damage(f"truncated at line {self._line}: a list is never closed", 0)

    def _peek(self) -> str:
        """Moves to the next value or bracket, and returns its first character."""
        while True:
            self._fill(_WINDOW)
            gap = _GAP.match(self._text, self._at)
            if not gap or not gap[0]:
                return self._text[self._at : self._at + 1]
            self._advance(len(gap[0]))

    def _advance(self, size: int) -> None:
        start, end = self._at, min(self._at + size, len(self._text))
        if lines := self._text.count("\n", start, end):
            self._line += lines
            self._indent = end - self._text.rfind("\n", start, end) - 1
        self._at = end
        self._spare += 4 * (end - start)

    def _fill(self, size: int) -> bool:
        """Reads until `size` characters lie ahead, and tells whether it read any."""
        ahead = len(self._text) - self._at
        blocks = []
        while ahead < size and (block := next(self._blocks, None)) is not None:
            blocks.append(block)
            ahead += len(block)
        if blocks:
            self._text, self._at = "".join([self._text[self._at :], *blocks]), 0
        return bool(blocks)


class _UnreadableError(Exception):
    def __init__(self, why: str, parsed: int = 0) -> None:
        super().__init__(why)
        # How many characters it took to find the fault.
        self.parsed = parsed


def _is_response(value: Any) -> bool:
    if type(value) is not dict or len(value) > _MOST_RESPONSE_MEMBERS:
        return False
    for name in _LISTS.intersection(value):
        if type(value[name]) is list or _is_response(value[name]):
            return True
    return False


def _column_name(column: Any) -> str:
    return str(column.get("name") or column.get("ColumnName") if type(column) is dict else column)


def _named(rows: _Found, columns: list[str]) -> _Found:
    for line, row in rows:
        if type(row) is not list:
            yield line, row
        elif len(row) == len(columns):
            yield line, dict(zip(columns, row, strict=True))
        else:
            yield damage_at(line, f"has {len(row)} values for {len(columns)} columns")


def _checked(value: Any, text: str) -> Any:
    """Windows allows half a surrogate pair in a name, and UTF-8 cannot hold one."""
    if _is_too_deep(value, text):
        raise DamagedRecordError(_TOO_DEEP)
    if _ESCAPED_SURROGATE.search(text):
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value


def _is_too_deep(value: Any, text: str) -> bool:
    if text.count("{") + (text.count("[") if "[" in text else 0) <= MAX_DEPTH:
        return False
    level = [value]
    for _ in range(MAX_DEPTH):
        members = (one.values() if type(one) is dict else one for one in level)
        level = [inner for some in members for inner in some if type(inner) in (dict, list)]
    return bool(level)
