"""`ingest` of each log format, beside only parsing the same file."""

import csv
import json
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import fromstring

import msgspec
from evtx import PyEvtxParser

from benchmarks.bench import Bench, bench_for
from benchmarks.database.ingesting import start_up_cpu
from benchmarks.database.reporting import Row, command, edge_count, expect, seconds
from provcollector.pipeline.garbage import collect_garbage_rarely
from provcollector.simulation.fleet import Fleet
from tests.fixtures.commands import SHARED
from tests.support import exports
from tests.support.audit import AuditLog
from tests.support.sysmon import guid

# No library writes this format, so a recording stands in where there is one.
_EVTX = SHARED / "recordings" / "evtx" / "evtx-security.evtx"
_AUDIT_FIELD = re.compile(r"(\w+)=(\S*)")
_RECORDS_PER_JOB = 10
# A run can be so short that noise doubles it, so the quickest of these counts.
_TRIES = 3


def _sysmon_log(records: int) -> Iterator[exports.Logged]:
    """Jobs that start, load libraries, write a file and a setting, and stop. Each is one edge."""
    parent = {"ParentProcessGuid": guid(1), "ParentProcessId": "4", "ParentImage": "C:\\make.exe"}
    for job in range(records // _RECORDS_PER_JOB):
        actor = {"ProcessGuid": guid(job + 2), "ProcessId": str(8 + job % 997 * 4)}
        steps = [
            (1, {"CommandLine": f"run.exe /job {job}", **parent}),
            *((7, {"ImageLoaded": f"C:\\Windows\\lib{(job + n) % 50}.dll"}) for n in range(6)),
            (11, {"TargetFilename": f"C:\\Out\\{job}.obj"}),
            (13, {"EventType": "SetValue", "TargetObject": "HKLM\\Job", "Details": str(job)}),
            (5, {}),
        ]
        for number, (code, data) in enumerate(steps, job * _RECORDS_PER_JOB + 1):
            yield exports.sysmon(code, number, **actor, **data)


def _audit_log(records: int) -> str:
    log = AuditLog()
    log.exec(100, 1, "/usr/bin/make")
    while len(log.lines) < records:
        job = log.serial
        pid = 200 + job % 9973
        log.fork(100, pid)
        log.exec(pid, 100, "/usr/bin/cc", "cc", f"{job}.c")
        for path in (f"/usr/include/{job % 50}.h", f"/src/{job}.c"):
            log.call("openat", pid, -100, result=3, paths=[(path, "NORMAL")])
            log.call("read", pid, 3, result=4096)
            log.call("close", pid, 3)
        log.call("exit_group", pid)
    return "".join(log.lines)


def _parse_json(path: Path) -> int:
    return len(msgspec.json.Decoder().decode_lines(path.read_bytes()))


def _parse_xml(path: Path) -> int:
    return _parse_lines(lambda line: fromstring(line[line.index("<Event") :]), path)


def _parse_csv(path: Path) -> int:
    with path.open(newline="") as file:
        return sum(1 for _ in csv.DictReader(file))


def _parse_lines(parse: Callable[[str], object], path: Path) -> int:
    with path.open() as file:
        return sum(1 for _ in map(parse, file))


def _parse_evtx(path: Path) -> int:
    records = PyEvtxParser(str(path), number_of_threads=1).records_json()
    return sum(1 for record in records if msgspec.json.decode(record["data"]))


def _files(folder: Path, records: int) -> Iterator[tuple[str, str, Path, Callable[[Path], int]]]:
    """Each format's name, its parser's name, a file and the parser."""
    log = list(_sysmon_log(records))
    audit_fields = partial(_parse_lines, lambda line: dict(_AUDIT_FIELD.findall(line)))
    for name, library, text, parse in (
        ("json", "msgspec", exports.json_lines(map(exports.winlogbeat, log)), _parse_json),
        ("xml", "ElementTree", "".join(f"{exports.xml(one)}\n" for one in log), _parse_xml),
        (
            "syslog",
            "ElementTree",
            "".join(f"{exports.filebeat(one)['message']}\n" for one in log),
            _parse_xml,
        ),
        ("csv", "csv", exports.table(list(map(exports.zircolite, log))), _parse_csv),
        ("auditd", "re", _audit_log(records), audit_fields),
    ):
        (folder / name).write_text(text, newline="")
        yield name, library, folder / name, parse
    if _EVTX.exists():
        yield "evtx", "evtx", _EVTX, _parse_evtx


def _parsing(parse: Callable[[Path], int], path: Path) -> tuple[float, int]:
    """The CPU time, and the number of records."""
    collect_garbage_rarely()
    before = time.process_time()
    records = parse(path)
    return time.process_time() - before, records


def _ingest(bench: Bench, path: Path, records: int) -> float:
    with bench.database() as (url, conn):
        done = command(bench, "ingest", path, "--json", "--host", "bench", POSTGRES__URL=url)
        summary = json.loads(done.output)
        expect(f"records of {path.name}", summary["records"], records)
        expect(f"edges from {path.name}", edge_count(conn), max(summary["events"], 1))
    return done.cpu


def ingest_formats(events: int) -> Iterator[Row]:
    yield ["Format", "Records", "Parser", "Parsing, CPU seconds", "`ingest` less start-up", "Ratio"]
    with bench_for(Fleet(0, 0)) as bench:
        start_up = min(start_up_cpu() for _ in range(_TRIES))
        for name, library, path, parse in _files(bench.folder, max(events // 6, _RECORDS_PER_JOB)):
            parsing, records = min(_parsing(parse, path) for _ in range(_TRIES))
            ours = min(_ingest(bench, path, records) for _ in range(_TRIES)) - start_up
            figures = seconds(parsing), seconds(ours), f"{ours / parsing:.1f}"
            yield [name, f"{records:,}", library, *figures]
