"""Hands each Windows record to the mapping for its log."""

from provcollector.importers.mappings import security, sysmon, values
from provcollector.importers.mappings.sysmon_record import SysmonRecord
from provcollector.importers.mappings.windows_record import Log, LogRecord
from provcollector.importers.records import Skip, WindowsRecord
from provcollector.importers.tally import Tally

# By provider, or by channel for an export that names no provider.
_LOGS = {log.lower(): log for log in Log} | {
    "microsoft-windows-sysmon": Log.Sysmon,
    "linux-sysmon": Log.LinuxSysmon,
    "microsoft-windows-security-auditing": Log.Security,
    "microsoft windows security auditing.": Log.Security,
}
# Many providers share the System log, and each numbers its events in its own way.
_SHARED_LOGS = {
    ("eventlog", 1102): Log.Security,
    ("eventlog", 104): Log.System,
    ("eventlog", 6005): Log.System,
    ("eventlog", 6009): Log.System,
    ("kernel-general", 12): Log.System,
    ("service control manager", 7045): Log.System,
}
# Without a provider, these fields tell an event from others of its number.
_SYSTEM_FIELDS = {12: "StartTime", 104: "SubjectUserName", 7045: "ServiceName"}


def events(record: WindowsRecord, tally: Tally) -> list[bytes]:
    agent = tally.agent(record.computer)
    code = values.number(record.code)
    log = _log_of(record, code)
    if code is None:
        raise Skip(f"a {log.label} record has no readable EventID")
    look_alikes = tally.look_alikes
    if log in (Log.Sysmon, Log.LinuxSysmon):
        if code in sysmon.MAPPINGS:
            return sysmon.MAPPINGS[code](SysmonRecord(record, log, code, agent, look_alikes))
    elif log is Log.Security:
        if code in security.SECURITY:
            return security.SECURITY[code](LogRecord(record, log, code, agent, look_alikes))
    elif code in security.SYSTEM and (record.provider or _is_system_event(record, code)):
        return security.SYSTEM[code](LogRecord(record, log, code, agent, look_alikes))
    raise Skip(f"{log.label} event {code} is not imported")


def _log_of(record: WindowsRecord, code: int | None) -> Log:
    name = (record.provider or record.channel).lower()
    if log := _LOGS.get(name):
        return log
    if log := _SHARED_LOGS.get((name.removeprefix("microsoft-windows-"), code or 0)):
        return log
    if record.channel.lower() in ("security", "system"):
        raise Skip(f"{record.channel.title()} event {code} of {name[:80]!r} is not imported")
    if name:
        raise Skip(f"the {(record.channel or record.provider)[:80]!r} log is not imported")
    if "UtcTime" in record.data:
        return Log.LinuxSysmon if record.data.get("Image", "").startswith("/") else Log.Sysmon
    if code in security.SYSTEM:
        return Log.System
    if code in security.SECURITY or "SubjectUserSid" in record.data:
        return Log.Security
    raise Skip("a record names no log")


def _is_system_event(record: WindowsRecord, code: int) -> bool:
    return code not in _SYSTEM_FIELDS or _SYSTEM_FIELDS[code] in record.data
