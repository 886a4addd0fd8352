import copy
import pickle
import random
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from provcollector.identity.capacity import Capacity
from provcollector.pipeline.packing import PackedRecords
from tests.support.streams import AGENT, Steps, event, file, process

# Both steps' states after one event on the file /a, as they were stored before records were packed.
UNPACKED = b64decode(
    "gASVZQEAAAAAAAB9lEMQAAAAAAAAAAAAAAAAAAAACpSMHHByb3Zjb2xsZWN0b3IucGlwZWxpbmUuc3RlcHOUjA9SZW9yZGVy"
    "U25hcHNob3SUk5SMAJSMH3Byb3Zjb2xsZWN0b3Iub3JkZXJpbmcucHJvZ3Jlc3OUjAhQcm9ncmVzc5STlEsBKYoJAQAAAAAA"
    "AAABh5RSlIaUgZRoAowNQ2hhaW5TbmFwc2hvdJSTlGgFfZQoQxC1lMW3knmJ3qSSPYGXvvUHlEMwnAHOAQ7glcQQAZXwn8S4"
    "Xq6b5ov1IqZqvYGjUElEk8QBBwEAAZIBAQHEAMDEAMDAlEMQyoAHOwQ6iiKEOf9u3RRoT5RDM5wBzgEO4JXEEPqtLV1X+Fxt"
    "obg7RVgNyeOBpFBhdGiTxAOiL2EBAACSAQECxADAxADAwJRDBGJvb3SUQxqWAZIBAQLPCN53ihEktoAAkc8I3neKESS2gJR1"
    "hpSBlIaUcy4="
)


def test_a_snapshot_with_unpacked_records_still_opens():
    steps = Steps()
    steps.states, steps.offset = pickle.loads(UNPACKED), 1
    assert steps.node(2, process(7), file("/a")).hex() == "ca80073b043a8a228439ff6edd14684f"


@pytest.mark.parametrize("count", [0, 1, 10_000, 25_001])
def test_packed_records_come_back_whole_and_in_order_of_use(count):
    rng = random.Random(count)
    records = {rng.randbytes(16): rng.randbytes(rng.randrange(40)) for _ in range(count)}
    assert list(pickle.loads(pickle.dumps(PackedRecords(records))).items()) == [*records.items()]


def test_a_snapshot_holds_nothing_that_came_after_it():
    steps = Steps()
    first = steps.node(1, process(7), file("/a"))
    taken = copy.deepcopy(steps.states)
    second = steps.node(2, process(7), file("/b"))
    steps.states = pickle.loads(pickle.dumps(taken))
    assert steps.node(3, process(7), file("/a")) == first
    assert steps.node(4, process(7), file("/b")) != second


def test_a_snapshot_waits_while_another_thread_may_evict(monkeypatch):
    steps = Steps()
    steps.node(1, process(7), file("/a"))
    _, chain = steps.states[AGENT]
    with ThreadPoolExecutor(1) as pool:
        copies = []

        def enforce(capacity):
            copies.append(pool.submit(copy.deepcopy, chain))
            assert not wait(copies, timeout=0.2).done

        monkeypatch.setattr(Capacity, "enforce", enforce)
        steps.node(1, process(7), agent=bytes(16))
        [taken] = copies
        assert pickle.loads(pickle.dumps(taken.result())).records == steps.stored[AGENT]


def test_a_snapshot_is_far_smaller_than_its_records():
    steps = Steps()
    steps.feed(*(event(n, process(7), file(f"/home/build/unit-{n}.o")) for n in range(2000)))
    [records] = steps.stored.values()
    assert len(pickle.dumps(copy.deepcopy(steps.states))) < sum(map(len, records.values())) / 2
