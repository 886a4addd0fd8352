"""One contract for every identity store, and the processor on each way of keeping identities."""

import os
import random
import signal
import stat
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import redis

from provcollector.errors import OutageError, ProvCollectorError
from provcollector.events.provenance_pb2 import CREATE, DESTROY, UNIFY
from provcollector.garnet.connection import Server, client_options
from provcollector.garnet.embedded import EmbeddedStoreServer
from provcollector.garnet.store import GarnetStore
from provcollector.identity.records import CLOCK_KEY
from provcollector.identity.store import ChangelogStore, InMemoryStore
from provcollector.kafka.changelog import Changes
from provcollector.kafka.sender import send
from provcollector.kafka.topics import Topic
from tests.fixtures.commands import assert_one_clear_error, provcollector, wait_for
from tests.fixtures.kafka import read_topic
from tests.support.deployment import need
from tests.support.processor_flow import QUICK, processed, wait_for_events
from tests.support.streams import AGENT, Steps, event, file, node_ids, process, tangled_stream

PASSWORD = "s3cret-word"


@contextmanager
def redis_server(folder):
    need("redis-server")
    socket = folder / "socket"
    options = ["--port", "0", "--unixsocket", socket, "--requirepass", PASSWORD]
    options += ["--appendonly", "yes", "--appendfsync", "always"]
    with subprocess.Popen(["redis-server", *options], cwd=folder) as server:
        try:
            url = f"unix://:{PASSWORD}@{socket}"
            wait_for(lambda: answers(url), "redis-server")
            yield url
        finally:
            server.kill()


def answers(url):
    try:
        return redis.from_url(url).ping()
    except redis.ConnectionError:
        return False


@pytest.fixture
def folder():
    """Short enough for a socket's path."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def url(folder):
    with redis_server(folder) as url:
        yield url


@pytest.fixture(params=["memory", "changelog", "garnet"])
def make_store(request):
    if request.param == "garnet":
        server = Server(request.getfixturevalue("url"))
        return lambda: GarnetStore(server, "agent")
    return InMemoryStore if request.param == "memory" else lambda: ChangelogStore(InMemoryStore())


def opened(store, restored=None, resumed=True):
    store.restore(restored or {})
    store.open(resumed)
    return store


def test_every_store_keeps_its_records_in_order_of_use_and_across_restarts(make_store):
    rng = random.Random(1)
    store, model, handed_over = opened(make_store(), resumed=False), {}, {}
    for _ in range(40):
        view = store.records
        for key in (bytes([rng.randrange(30)]) * 16 for _ in range(25)):
            action = rng.choice(["put", "put", "delete", "touch"])
            if action == "put":
                model[key] = rng.randbytes(8)
                store.put(key, model[key])
            elif action == "touch":
                store.touch([key])
                if key in model:
                    model[key] = model.pop(key)
            elif model.pop(key, None):
                store.delete(key)
        assert list(view.items()) == list(model.items())
        handed_over |= store.checkpoint()
        assert not store.checkpoint()
        # The plain store survives only in a snapshot.
        saved = store.snapshot() if isinstance(store, InMemoryStore) else handed_over
        store = opened(make_store(), saved)
        assert store.records == model
        assert not store.checkpoint()
        model = dict(store.records)


def test_a_hash_is_replaced_by_the_changelog_and_mended_after_a_loss(url):
    server = Server(url)
    many = {n.to_bytes(16): b"record" for n in range(2500)}
    opened(GarnetStore(server, "agent"), {b"stale": b"1"})
    store = opened(GarnetStore(server, "agent"), many)
    assert store.snapshot() == {}
    assert opened(GarnetStore(server, "agent"), {b"taken over": None}).records == many

    redis.from_url(url).flushall()
    store.put(b"new", b"2")
    assert store.checkpoint() == {}
    assert opened(GarnetStore(server, "agent")).records == many | {b"new": b"2"}

    assert not opened(GarnetStore(server, "agent"), resumed=False).records
    assert not opened(GarnetStore(server, "agent")).records


@pytest.mark.parametrize(("seconds_apart", "same_nodes"), [(1, True), (60, False)])
def test_state_ahead_of_the_output_is_harmless_until_identities_are_freed(
    seconds_apart, same_nodes
):
    lives = [CREATE, UNIFY, UNIFY, DESTROY] * 50
    stream = [event(n * seconds_apart, process(7, op)) for n, op in enumerate(lives)]
    steps = Steps()
    uncommitted = steps.feed(*stream)[2:]
    steps.restart()
    assert (steps.feed(*stream[2:]) == uncommitted) == same_nodes


def test_both_forms_of_connection_string_mean_the_same():
    dotnet = "cache:7000, Password=a=b@/ ,user=me,ssl=True,abortConnect=false,defaultDatabase=2"
    assert client_options(dotnet) == client_options("rediss://me:a%3Db%40%2F@cache:7000/2")
    assert client_options("[::1]:7000,ssl=false") == client_options("redis://[::1]:7000")


@pytest.mark.parametrize(
    "text",
    [
        "password=s3cret",
        "host:1,password=x,s3cret",
        "host:1,s3cret=x",
        "host:1,ssl=s3cret",
        "host:99999,password=s3cret",
        "http://:s3cret@host",
        "redis://host:s3cret",
        "redis://s3cret:1/x@host",
        "redis://host?s3cret=1",
    ],
)
def test_a_bad_connection_string_is_refused_without_being_quoted(text):
    with pytest.raises(ProvCollectorError, match="GarnetConnectionString") as refusal:
        Server(text)
    assert "s3cret" not in str(refusal.value)


def test_a_wrong_password_is_not_an_outage(url):
    with pytest.raises(ProvCollectorError, match="refused the login") as refusal:
        Server(url.replace(PASSWORD, "s3cret-but-wrong")).check()
    assert not isinstance(refusal.value, OutageError)
    assert "s3cret" not in str(refusal.value)


def test_no_installed_server_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ProvCollectorError, match="set GarnetConnectionString"):
        EmbeddedStoreServer().start()


def settings(**values):
    values = {"BufferLimit": 0} | values
    return QUICK | {f"PROVCOLLECTOR_EVENTPROCESSOR__{k.upper()}": str(v) for k, v in values.items()}


def stored_identities(kafka):
    changes = Changes()
    for record in read_topic(kafka, Topic.CHANGELOG):
        changes.apply(record.key(), record.value())
    records = (item for state in changes.state.values() for item in state.items())
    return {key for key, record in records if record and key != CLOCK_KEY}


def tell(flow, kafka, events):
    count = len(processed(kafka)) + len(events)
    send(kafka, events)
    wait_for_events(flow, kafka, count)
    return flow


def test_a_private_server_takes_over_and_survives_stops_and_kills(kafka, start_flow, start_module):
    stream = tangled_stream(seed=5, length=500)
    private = EmbeddedStoreServer()
    need("redis-server")
    garnet = settings(IdentityStore="Garnet", WorkerThreads=2)
    send(kafka, [b"junk"])
    flow = tell(start_flow("processor", env=settings()), kafka, stream[:100])
    flow.wait_for(lambda: read_topic(kafka, Topic.REJECTED), "the rejection")
    flow.stop()
    assert stored_identities(kafka)

    flow = tell(start_flow("processor", env=garnet), kafka, stream[100:200])
    assert not stored_identities(kafka)
    assert "has lost" not in flow.stderr
    flow.kill()
    wait_for(lambda: not private.is_running(), "the unused server to stop")

    flow = start_module("provcollector", "run", "processor", env=garnet)
    tell(flow, kafka, stream[200:300])
    client = redis.from_url((private.folder / "url").read_text())
    assert client.config_get("port") == {"port": "0"}
    assert stat.S_IMODE(private.folder.stat().st_mode) == 0o700
    os.kill(client.info()["process_id"], signal.SIGKILL)
    tell(flow, kafka, stream[300:]).stop()
    assert "cannot reach the identity store" in flow.stderr
    wait_for(lambda: not private.is_running(), "the unused server to stop")

    assert processed(kafka) == Steps().feed(*stream)
    assert not stored_identities(kafka)

    for warnings in (1, 0):
        flow = start_flow("processor", env=settings())
        tell(flow, kafka, stream[-1:]).stop()
        assert flow.stderr.count("were they on a Garnet server") == warnings


def test_an_outage_loses_nothing_and_skipping_empties_the_server(kafka, start_flow, folder):
    events = [event(at, process(7), file("/a")) for at in range(3)]
    with redis_server(folder) as url:
        env = settings(IdentityStore="Garnet", GarnetConnectionString=url)
        flow = tell(start_flow("processor", env=env), kafka, events[:1])
    send(kafka, events[1:2])
    assert flow.wait().returncode == OutageError.exit_code
    for failed in (flow, provcollector("run", "processor", env=env, check=False)):
        assert_one_clear_error(failed, "cannot reach the identity store", str(folder))
        assert PASSWORD not in failed.stderr

    with redis_server(folder):
        flow = start_flow("processor", env=env)
        wait_for_events(flow, kafka, 2)
        flow.stop()
        skipping = env | settings(SkipIdentityRestore=True)
        tell(start_flow("processor", env=skipping), kafka, events[2:]).stop()
        first, second, third = map(node_ids, processed(kafka))
        assert first == second
        assert not {*first} & {*third}
        client = redis.from_url(url)
        [name] = client.keys(f"*{kafka.topic_prefix}*-*")
        assert set(client.hkeys(name)) == {*third, CLOCK_KEY, b"stamp"}


def test_forgetting_gives_new_nodes_but_each_event_once(kafka, start_flow):
    choices = [{}, {"SkipIdentityRestore": True}, {"EnableIdentityChangelog": False}]
    seen = set()
    for at, choice in enumerate(choices):
        flow = start_flow("processor", env=settings(**choice))
        tell(flow, kafka, [event(at, process(7), file("/a"))]).stop()
        [nodes] = [set(node_ids(payload)) for payload in processed(kafka)[at:]]
        assert not nodes & seen
        seen |= nodes
        assert stored_identities(kafka) == (set() if "EnableIdentityChangelog" in choice else nodes)
        warnings = [line for line in flow.stderr.splitlines() if "second node" in line]
        assert len(warnings) == len(choice)
        assert all(name in warnings[0] for name in choice)


def test_ended_and_evicted_identities_leave_the_changelog(kafka, start_flow):
    limits = {"MaxTrackedIdentities": 12, "IdentityEvictionInterval": "1s", "IdentityLinger": "1s"}
    silent = bytes([1]) * 16
    flood = [event(n, file(f"/{n}"), agent=silent) for n in range(12)]
    churn = tangled_stream(seed=2, length=300)
    model = Steps(**limits)
    before = {node_ids(payload)[0] for payload in model.feed(*flood)}
    named = {node for payload in model.feed(*churn) for node in node_ids(payload)}
    live = {
        agent: model.states[agent][1]._context.store.records.keys() - {CLOCK_KEY}
        for agent in (silent, AGENT)
    }
    assert live[silent] < before
    assert live[AGENT] < named

    flow = tell(start_flow("processor", env=settings(**limits)), kafka, flood)
    tell(flow, kafka, churn)

    flow.wait_for(lambda: stored_identities(kafka) == live[silent] | live[AGENT], "the tombstones")
