"""How an event names an object, and whether an identity answers to that name."""

from functools import lru_cache
from itertools import compress

import msgspec

from provcollector.events import provenance_pb2 as wire
from provcollector.events.properties import value_of
from provcollector.identity.index import identifier_keys
from provcollector.identity.records import Identity, Property, encode

_IDENTIFYING = {wire.REQUIRED, wire.OPTIONAL, wire.OPTIONAL_NONAUTHORITATIVE}
# Longer objects seldom repeat, and would let a cache's memory grow far past its entry count.
LONGEST_CACHED = 2048


class Reference(msgspec.Struct, frozen=True, gc=False):
    object_type: bytes
    op: int
    scope: int
    # The sender's own name for the object, which is never reused. Usually empty.
    persistent_name: bytes
    identifiers: dict[str, Property]
    details: dict[str, Property]
    # The index keys of all its identifiers, and of the REQUIRED ones.
    keys: list[int]
    required_keys: list[int]
    first_tier: int | None

    def lowest_matching_tier(self, candidate: Identity) -> int | None:
        """None if the candidate is ruled out or matches no tier."""
        if candidate.object_type != self.object_type:
            return None
        known = candidate.identifiers
        if known == self.identifiers:
            return self.first_tier
        equal, spoiled = [], []
        for name, (value, behavior, priority) in self.identifiers.items():
            theirs = known.get(name)
            if theirs is None:
                if behavior == wire.REQUIRED:
                    return None
            elif theirs[0] == value:
                equal.append(priority)
            elif behavior == wire.OPTIONAL_NONAUTHORITATIVE:
                spoiled.append(priority)
            else:
                return None
        for name, (_, behavior, priority) in known.items():
            if behavior == wire.REQUIRED and name not in self.identifiers and self._uses(priority):
                return None
        return min(set(equal).difference(spoiled), default=None)

    def displaces(self, candidate: Identity) -> bool:
        """Whether this has REQUIRED properties, and the candidate equals it in all of them."""
        required = [
            name in candidate.identifiers and candidate.identifiers[name][0] == value
            for name, (value, behavior, _) in self.identifiers.items()
            if behavior == wire.REQUIRED
        ]
        return bool(required) and all(required) and candidate.object_type == self.object_type

    def _uses(self, priority: int) -> bool:
        return any(used == priority for _, _, used in self.identifiers.values())


def parse_reference(serialized: bytes, with_details: bool) -> Reference:
    parse = _parse_cached if len(serialized) <= LONGEST_CACHED else _parse
    return parse(serialized, with_details)


def _parse(serialized: bytes, with_details: bool) -> Reference:
    message = wire.ProvenanceObject.FromString(serialized)
    object_type = message.object_type.value
    identifiers: dict[str, Property] = {}
    details: dict[str, Property] = {}
    required = []
    first_tier = None
    properties = message.properties
    # A map's own order differs from one process to the next.
    for name in sorted(properties):
        data = properties[name]
        behavior = data.identifier_behavior
        identifying = behavior in _IDENTIFYING
        if not (identifying or with_details) or (value := value_of(data)) is None:
            continue
        # -0.0 equals 0.0, but would encode differently.
        encoded = encode(value + 0.0 if type(value) is float else value)
        priority = data.identifier_priority
        (identifiers if identifying else details)[name] = (encoded, behavior, priority)
        if identifying:
            required.append(behavior == wire.REQUIRED)
            if first_tier is None or priority < first_tier:
                first_tier = priority
    keys = identifier_keys(object_type, identifiers)
    return Reference(
        object_type,
        message.identity_op,
        message.identity_scope,
        message.persistent_identifier.value,
        identifiers,
        details,
        keys,
        keys if all(required) else list(compress(keys, required)),
        first_tier,
    )


_parse_cached = lru_cache(maxsize=16_384)(_parse)
