import random
from itertools import pairwise

import psycopg
import pytest

from provcollector.errors import ProvCollectorError
from provcollector.events.ticks import DAY, SECOND
from provcollector.postgres.roles import grant_reading
from provcollector.tracking import Graph, snapshot
from provcollector.tracking.seeds import read_seeds
from tests.support.processed import DAY_ZERO
from tests.support.tracking import UNKNOWN_TYPE, Happening, Thing, store, walk

TYPES = [
    *("FileRead", "FileOpen", "FileWrite", "FileCreate", "ProcessStart", "ImageLoad"),
    *("FileClose", "ProcessStop", UNKNOWN_TYPE),
]
TIMES = [0, 1, 2, DAY - 1, DAY, DAY + 1, 3 * DAY, 3 * DAY + 1]

SHELL = Thing("shell").having(PID=1, Name="sh", Path="/bin/sh")
FIRST = Thing("first").having(PID=420, Name="Tool.exe", Path="C:\\Émile\\Tool.exe")
SECOND_HOLDER = Thing("second").having(PID="0x1a4", Name="make", Path="/usr/bin/make")
REPORT = Thing("report", "File").having(Path="/tmp/100%_done")
OTHER = Thing("other", "File").having(Path="/tmp/100xydone")
STORY = [
    Happening(1 * SECOND, "ProcessStart", SHELL, FIRST),
    Happening(2 * SECOND, "FileCreate", FIRST, REPORT),
    Happening(3 * SECOND, "FileWrite", FIRST, REPORT),
    Happening(4 * SECOND, "FileCreate", FIRST, REPORT),
    Happening(9 * SECOND + 7, "ProcessStop", FIRST, FIRST),
    Happening(DAY, "ProcessStart", SHELL, SECOND_HOLDER),
    Happening(DAY + 1, "FileRead", SECOND_HOLDER, REPORT),
    Happening(20 * DAY, "FileWrite", SECOND_HOLDER.having(User="ann"), OTHER),
]


@pytest.fixture
def graph(database):
    with Graph.open() as opened:
        yield opened


@pytest.fixture
def story(database, graph):
    store(database, STORY)
    return graph


def ids(matches):
    return [match.node.id for match in matches]


def assert_chains_respect_time(trace):
    for direction, steps in trace.steps.items():
        for node in steps:
            times = []
            while node not in trace.seeds:
                step = steps[node]
                assert step.edge in trace.edges
                assert {node, step.previous} == {step.edge.source, step.edge.destination}
                assert len(times) < len(steps)
                times.append(step.edge.timestamp)
                node = step.previous
            assert times == sorted(times, reverse=direction == "forward")


def test_tracking_equals_trying_every_path(database, graph, monkeypatch):
    monkeypatch.setattr(snapshot, "DAYS_PER_STATEMENT", 2)
    rng = random.Random(6)
    islands, happenings = [], []
    for island in range(25):
        things = [Thing(f"{island}/{n}", rng.choice(["Process", "File"])) for n in range(9)]
        some = [
            Happening(rng.choice(TIMES), rng.choice(TYPES), *rng.choices(things, k=2))
            for _ in range(rng.choice([12, 25, 50]))
        ]
        happenings += some
        islands.append(sorted({end for happening in some for end in happening[2:]}))
    store(database, happenings)

    for things in islands * 6:
        seeds = rng.sample(things, rng.choice([1, 1, 2]))
        direction = rng.choice(["backward", "forward", "both"])
        since, until = sorted(rng.choices(TIMES, k=2)) if rng.random() < 0.4 else (0, 9 * DAY)
        depth = rng.choice([None, None, None, 0, 1, 2, 3])
        skipped = rng.choice([[], [], ["FileOpen", UNKNOWN_TYPE]])
        objects = rng.choice([None, None, None, "Process"])
        bounds = {"since": DAY_ZERO + since, "until": DAY_ZERO + until, "depth": depth}
        bounds |= {"skip_events": skipped, "objects": objects}

        def allowed(edge, node, limits=(since, until, skipped, objects)):
            since, until, skipped, objects = limits
            in_time = since <= edge.time <= until
            return in_time and edge.type not in skipped and objects in (None, node.type)

        trace = graph.track([seed.id for seed in seeds], direction, **bounds)
        ways = ["backward", "forward"] if direction == "both" else [direction]
        expected = {way: walk(happenings, seeds, way, depth, allowed) for way in ways}
        assert set(trace.nodes) == {id for nodes, _ in expected.values() for id in nodes}
        used = {number for _, numbers in expected.values() for number in numbers}
        assert [edge.id.int for edge in trace.edges] == sorted(
            used, key=lambda number: (happenings[number].time, number)
        )
        for way, (nodes, _) in expected.items():
            assert trace.steps[way].keys() == nodes.keys() - set(trace.seeds)
        assert trace.cut is None
        assert_chains_respect_time(trace)

        if len(seeds) == 1 and direction != "both":
            goal, (distances, _) = rng.choice(things).id, expected[direction]
            if goal in distances:
                path = graph.path(seeds[0].id, goal, direction, **bounds)
                assert len(path.edges) == distances[goal]
                assert goal in path.nodes
                assert_chains_respect_time(path)
            else:
                with pytest.raises(ProvCollectorError, match="no path"):
                    graph.path(seeds[0].id, goal, direction, **bounds)


def test_a_trace_says_what_it_rests_on_and_prefers_a_write(story):
    trace = story.track(str(OTHER.id)[:6].upper())
    assert trace.steps["backward"][FIRST.id].edge.type == "FileWrite"
    assert trace.unstarted == [SHELL.id]
    types = ["FileCreate", "FileRead", "FileWrite", "ProcessStart", "ProcessStop"]
    assert trace.coverage == {"web": types}
    assert trace.nodes[SECOND_HOLDER.id].properties == dict(SECOND_HOLDER.properties, User="ann")
    assert story.track(FIRST.id, "forward").unstarted == []


def test_a_result_is_cut_only_past_a_limit(story):
    whole = story.track(OTHER.id)
    nodes, edges = len(whole.nodes), len(whole.edges)
    assert story.track(OTHER.id, max_nodes=nodes, max_edges=edges).cut is None
    few = story.track(OTHER.id, max_nodes=nodes - 1)
    assert (len(few.nodes), few.cut) == (nodes - 1, f"cut at the limit of {nodes - 1} nodes")
    few = story.track(OTHER.id, max_edges=edges - 1)
    assert (len(few.edges), few.cut) == (edges - 1, f"cut at the limit of {edges - 1} edges")
    assert_chains_respect_time(few)
    assert story.track([OTHER.id, REPORT.id], max_nodes=1).cut


@pytest.mark.parametrize(("direction", "days"), [("backward", [4, 5]), ("forward", [0, 1])])
def test_a_cut_keeps_the_days_nearest_to_the_seed(database, graph, direction, days):
    store(database, [Happening(day * DAY, "FileWrite", SHELL, REPORT) for day in range(6)])
    trace = graph.track((REPORT if direction == "backward" else SHELL).id, direction, max_edges=2)
    assert trace.cut
    assert [(edge.timestamp - DAY_ZERO) // DAY for edge in trace.edges] == days


def test_ancestry_holds_when_the_clock_was_set_back(database, graph):
    line = [Thing(name) for name in "abc"]
    starts = [Happening(9 - n, "ProcessStart", *pair) for n, pair in enumerate(pairwise(line))]
    files = [
        Happening(10, "FileRead", line[-1], OTHER),
        Happening(11, "FileWrite", line[-1], REPORT),
    ]
    store(database, starts + files)
    assert list(graph.ancestry(REPORT.id).nodes) == [thing.id for thing in (REPORT, *line[::-1])]


def test_a_start_that_two_logs_saw_is_one_parent_and_one_lifetime(database, graph):
    store(database, [Happening(time, "ProcessStart", SHELL, FIRST) for time in (5, 8)])
    trace = graph.ancestry(FIRST.id)
    assert (list(trace.nodes), len(trace.edges)) == ([FIRST.id, SHELL.id], 2)
    assert (list(trace.steps["backward"]), trace.unstarted) == ([SHELL.id], [SHELL.id])
    [child] = graph.find(parent=SHELL.id)
    assert child.started == child.first_seen == DAY_ZERO + 5


def test_two_hosts_that_use_one_event_id_at_one_time_each_keep_their_edge(database, graph):
    store(database, [Happening(0, "FileWrite", FIRST, REPORT)], "web")
    store(database, [Happening(0, "FileWrite", SHELL, OTHER)], "mail")
    trace = graph.track([REPORT.id, OTHER.id])
    assert {edge.source for edge in trace.edges} == {FIRST.id, SHELL.id}


def test_each_holder_of_a_pid_has_its_own_lifetime(story):
    for pid in (420, "420", "0x1A4", "420.0"):
        first, second = story.find(type="process", where={"pid": pid})
        assert (first.started, first.stopped) == (DAY_ZERO + SECOND, DAY_ZERO + 9 * SECOND + 7)
        assert (second.started, second.stopped) == (DAY_ZERO + DAY, None)
        assert (second.first_seen, second.last_seen) == (DAY_ZERO + DAY, DAY_ZERO + 20 * DAY)

    def holder(**period):
        return ids(story.find(where={"PID": 420}, **period))

    assert holder(since="2025-03-01 01:00:06+01:00", until="2025-03-01T00:00:06") == [FIRST.id]
    assert holder(since="2025-03-01T00:00:09.0000007Z", until="2025-03-01") == [FIRST.id]
    assert holder(since="2025-03-01T00:00:09.0000008Z", until="2025-03-01") == []
    assert holder(since="2025-03-10", until="2025-03-10") == [SECOND_HOLDER.id]
    assert story.find(type="File", since="2025-03-01T00:00:05", until="2025-03-01") == []


def test_text_is_literal_and_only_windows_paths_ignore_case(story):
    assert ids(story.find("0%_D")) == [REPORT.id]
    assert ids(story.find("c:\\éMILE")) == [FIRST.id]
    assert ids(story.find(str(OTHER.id)[:8])) == [OTHER.id]
    assert story.find("Path") == story.find("'; --") == []
    assert ids(story.find(where={"Path": "c:\\éMILE\\tool.EXE", "Name": "TOOL.exe"})) == [FIRST.id]
    assert story.find(where={"Path": "/BIN/sh"}) == story.find(where={"Name": "SH"}) == []
    assert ids(story.find(parent=SHELL.id, host="WEB")) == [FIRST.id, SECOND_HOLDER.id]
    assert [(len(some), some.cut) for some in (story.find(limit=4), story.find(limit=5))] == [
        (4, True),
        (5, False),
    ]


def test_bad_questions_get_clear_errors(database, graph):
    crowd = [Thing(str(number)) for number in range(17)]
    store(database, [Happening(0, "ProcessStop", thing, thing) for thing in crowd])
    digits = [thing.id.hex[0] for thing in crowd]
    for words, ask in {
        "is ambiguous": lambda: graph.track(max(digits, key=digits.count)),
        "no node has the id": lambda: graph.track(SHELL.id),
        "not a node id": lambda: graph.track("curl"),
        "no host 'mail'": lambda: graph.find(host="mail"),
        "no type 'Proces'": lambda: graph.find(type="Proces"),
        "cannot read the time": lambda: graph.find(since="03/04/2025"),
        "later than": lambda: graph.find(since="2025-03-02", until="2025-03-01"),
        "not valid text": lambda: graph.find("\udcff"),
    }.items():
        with pytest.raises(ProvCollectorError, match=words):
            ask()


def test_seeds_are_read_as_a_spreadsheet_saves_them(story, tmp_path):
    path = tmp_path / "seeds.csv"
    for text, encoding in [
        (f"{REPORT.id}\n\n{OTHER.id}", "utf-8"),
        (f'Note;ID\r\n"a;\r\nb";{REPORT.id}\r\n;\r\né; {str(OTHER.id).upper()}\r\n', "utf-8-sig"),
        (f"sep=;\r\nid;note\r\n{REPORT.id};é\r\n'{OTHER.id.hex[:8]};\r\n", "cp1252"),
        ("Type\tPath\rFile\t/tmp/100%_done\r\t/tmp/100xydone\r", "utf-16"),
    ]:
        path.write_bytes(text.encode(encoding))
        assert story.track(read_seeds(story, path, None)).seeds == [REPORT.id, OTHER.id]
    path.write_text("id\n1.2E+07\n")
    with pytest.raises(ProvCollectorError, match="line 2"):
        read_seeds(story, path, None)


def test_a_database_with_no_schema_is_empty_and_stays_so(database, graph):
    assert graph.find("x", type="File") == []
    with pytest.raises(ProvCollectorError, match="no node has"):
        graph.track("ab")
    assert not database.execute("SELECT FROM pg_tables WHERE schemaname = 'public'").rowcount


def test_a_search_sees_one_moment_and_locks_few_partitions(database, graph, monkeypatch):
    monkeypatch.setattr(snapshot, "DAYS_PER_STATEMENT", 2)
    for host in "abcd":
        thing = Thing(host)
        store(database, [Happening(day * DAY, "FileWrite", thing, thing) for day in range(3)], host)
    leaves_locked = []
    execute = psycopg.Connection.execute

    def watched(conn, *args, **kwargs):
        cursor = execute(conn, *args, **kwargs)
        locks = "SELECT FROM pg_locks WHERE pid = %s AND relation::regclass::text ~ '_[0-9]{8}$'"
        leaves_locked.append(len(execute(conn, locks, [conn.info.backend_pid]).fetchall()))
        return cursor

    with graph.snapshot(), monkeypatch.context() as patch:
        store(database, STORY[:1], "a")
        patch.setattr(psycopg.Connection, "execute", watched)
        assert len(graph.track(graph.find(), "both").nodes) == 4
    assert max(leaves_locked) == 2
    assert len(graph.find(host="a")) == 3


def test_a_failed_call_inside_a_snapshot_is_explained_and_spoils_no_other(
    database, story, monkeypatch
):
    monkeypatch.setenv("PGOPTIONS", "-c lock_timeout=100")
    with Graph.open() as graph, graph.snapshot():
        with database.transaction():
            database.execute("LOCK edges")
            with pytest.raises(ProvCollectorError, match=r"cannot read the graph: .*lock timeout"):
                graph.track(OTHER.id)
        assert graph.track(OTHER.id) == story.track(OTHER.id)


def test_an_analyst_reads_the_views(database, story):
    role = f"analyst_{database.info.dbname}"
    grant_reading(database, role)
    with database.transaction(force_rollback=True):
        database.execute(f"SET LOCAL ROLE {role}; SET LOCAL timezone = 'Asia/Tokyo'")
        [row] = database.execute(
            "SELECT e.time::text, time_to_ticks(e.time), e.host, n.type, n.properties ->> 'Name'"
            " FROM named_edges e JOIN named_nodes n ON (n.id, n.day) = (e.source_id, e.day)"
            " WHERE e.type = 'ProcessStop'"
        )
    assert row == ("2025-03-01 09:00:09+09", DAY_ZERO + 9 * SECOND, "web", "Process", "Tool.exe")
    database.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")
