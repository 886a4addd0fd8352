from provcollector.events import provenance_pb2 as _provenance_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EventView(_message.Message):
    __slots__ = ("event_type", "timestamp", "source", "destination", "agent_id", "agent_monotonic_time", "boot_id", "event_id")
    EVENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    AGENT_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_MONOTONIC_TIME_FIELD_NUMBER: _ClassVar[int]
    BOOT_ID_FIELD_NUMBER: _ClassVar[int]
    EVENT_ID_FIELD_NUMBER: _ClassVar[int]
    event_type: bytes
    timestamp: int
    source: bytes
    destination: bytes
    agent_id: bytes
    agent_monotonic_time: int
    boot_id: int
    event_id: bytes
    def __init__(self, event_type: _Optional[bytes] = ..., timestamp: _Optional[int] = ..., source: _Optional[bytes] = ..., destination: _Optional[bytes] = ..., agent_id: _Optional[bytes] = ..., agent_monotonic_time: _Optional[int] = ..., boot_id: _Optional[int] = ..., event_id: _Optional[bytes] = ...) -> None: ...

class ProcessedView(_message.Message):
    __slots__ = ("event_type", "timestamp", "source", "destination", "properties", "agent_id", "event_id", "agent_name")
    EVENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    PROPERTIES_FIELD_NUMBER: _ClassVar[int]
    AGENT_ID_FIELD_NUMBER: _ClassVar[int]
    EVENT_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_NAME_FIELD_NUMBER: _ClassVar[int]
    event_type: bytes
    timestamp: int
    source: _containers.RepeatedScalarFieldContainer[bytes]
    destination: _containers.RepeatedScalarFieldContainer[bytes]
    properties: _containers.RepeatedScalarFieldContainer[bytes]
    agent_id: bytes
    event_id: bytes
    agent_name: str
    def __init__(self, event_type: _Optional[bytes] = ..., timestamp: _Optional[int] = ..., source: _Optional[_Iterable[bytes]] = ..., destination: _Optional[_Iterable[bytes]] = ..., properties: _Optional[_Iterable[bytes]] = ..., agent_id: _Optional[bytes] = ..., event_id: _Optional[bytes] = ..., agent_name: _Optional[str] = ...) -> None: ...

class ObjectView(_message.Message):
    __slots__ = ("object_type", "properties", "identity_op", "persistent_identifier")
    OBJECT_TYPE_FIELD_NUMBER: _ClassVar[int]
    PROPERTIES_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_OP_FIELD_NUMBER: _ClassVar[int]
    PERSISTENT_IDENTIFIER_FIELD_NUMBER: _ClassVar[int]
    object_type: _provenance_pb2.Uuid
    properties: _containers.RepeatedScalarFieldContainer[bytes]
    identity_op: _provenance_pb2.IdentityOp
    persistent_identifier: _provenance_pb2.Uuid
    def __init__(self, object_type: _Optional[_Union[_provenance_pb2.Uuid, _Mapping]] = ..., properties: _Optional[_Iterable[bytes]] = ..., identity_op: _Optional[_Union[_provenance_pb2.IdentityOp, str]] = ..., persistent_identifier: _Optional[_Union[_provenance_pb2.Uuid, _Mapping]] = ...) -> None: ...

class PropertyView(_message.Message):
    __slots__ = ("key", "value")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: str
    value: _provenance_pb2.PropertyData
    def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_provenance_pb2.PropertyData, _Mapping]] = ...) -> None: ...

class Events(_message.Message):
    __slots__ = ("each",)
    EACH_FIELD_NUMBER: _ClassVar[int]
    each: _containers.RepeatedCompositeFieldContainer[_provenance_pb2.ProvenanceEvent]
    def __init__(self, each: _Optional[_Iterable[_Union[_provenance_pb2.ProvenanceEvent, _Mapping]]] = ...) -> None: ...

class EventViews(_message.Message):
    __slots__ = ("each",)
    EACH_FIELD_NUMBER: _ClassVar[int]
    each: _containers.RepeatedCompositeFieldContainer[EventView]
    def __init__(self, each: _Optional[_Iterable[_Union[EventView, _Mapping]]] = ...) -> None: ...

class ProcessedViews(_message.Message):
    __slots__ = ("each",)
    EACH_FIELD_NUMBER: _ClassVar[int]
    each: _containers.RepeatedCompositeFieldContainer[ProcessedView]
    def __init__(self, each: _Optional[_Iterable[_Union[ProcessedView, _Mapping]]] = ...) -> None: ...

class Payloads(_message.Message):
    __slots__ = ("each",)
    EACH_FIELD_NUMBER: _ClassVar[int]
    each: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, each: _Optional[_Iterable[bytes]] = ...) -> None: ...
