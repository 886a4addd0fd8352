-- name: functions
-- Ids as scattered as real ones, and quicker to make than a digest.
CREATE FUNCTION scattered(kind integer, number bigint) RETURNS uuid LANGUAGE sql IMMUTABLE AS $$
    SELECT encode(int8send(hashint8extended(number, kind)) || int8send(number * 8 + kind), 'hex')::uuid
$$

-- name: name
INSERT INTO guid_lookups (guid, name) VALUES (%s, %s) RETURNING id

-- name: detach_day
DROP TABLE {leaf};
CREATE UNLOGGED TABLE {leaf} (LIKE edges)

-- name: fill_day
-- Ten builds run side by side. In each, job k runs after every job with a higher number, reads the
-- outputs of jobs 2k + 1 and 2k + 2 and of one recent job, and writes its own in three pieces.
-- So job 0's output rests on the whole build. Each job's other 33 events lead nowhere backward.
INSERT INTO {leaf} (id, event_id, timestamp, source_id, destination_id, properties, agent_id)
SELECT scattered(0, tick), type, {start} + tick * {pace},
    scattered(1, CASE WHEN step = 0 THEN recent * 10 + build ELSE job * 10 + build END),
    CASE
        WHEN step IN (0, 39) THEN scattered(1, job * 10 + build)
        WHEN step IN (1, 2) THEN scattered(2, least(2 * job + step, {jobs} - 1) * 10 + build)
        WHEN step = 3 THEN scattered(2, recent * 10 + build)
        WHEN step < 20 THEN scattered(2, job * 10 + build)
        ELSE scattered(3, (job + step) % 100 * 10 + build)
    END,
    CASE WHEN type IN ({read}, {write}) THEN '{{"IOSize": 4096}}' ELSE '{{}}' END::jsonb, {agent}
FROM generate_series({first_tick}::bigint, {last_tick}) AS tick,
LATERAL (SELECT tick % 10 AS build, tick / 10 % 40 AS step, {jobs} - 1 - tick / 400 AS job) AS place,
LATERAL (
    SELECT least(job + 1 + (hashint8(job * 40 + step) & 63), {jobs} - 1) AS recent,
        CASE
            WHEN step = 0 THEN {process_start} WHEN step < 4 THEN {read} WHEN step < 7 THEN {write}
            WHEN step < 20 THEN {close} WHEN step < 39 THEN {write} ELSE {stop}
        END AS type
) AS drawn

-- name: attach_day
ALTER TABLE {branch} ATTACH PARTITION {leaf} FOR VALUES FROM ({day}) TO ({day} + 864000000000);
INSERT INTO nodes (id, agent_id, timestamp, properties, object_type_id)
SELECT id, {agent}, {day},
    CASE code % 8
        WHEN 1 THEN jsonb_build_object('PID', code / 8 % 32768, 'Name', 'tool.exe',
            'Path', 'C:\Program Files\Tools\tool.exe', 'User', 'CORP\builder',
            'CommandLine', 'tool.exe --job ' || code / 8)
        WHEN 2 THEN jsonb_build_object('Path', 'C:\Build\Output\part-' || code / 8 || '.obj')
        ELSE jsonb_build_object('Path', 'C:\Build\Logs\' || code / 8 || '.log')
    END,
    CASE code % 8 WHEN 1 THEN {process} ELSE {file} END
FROM (SELECT source_id FROM {leaf} UNION SELECT destination_id FROM {leaf}) AS named(id),
LATERAL (SELECT ('x' || right(id::text, 12))::bit(48)::bigint AS code) AS decoded

-- name: recursive_search
-- What one would write by hand, with the same indexes: the nodes, merged rows and edges.
WITH RECURSIVE reached(node, latest) AS (
    SELECT %(seed)s::uuid, 9000000000000000000
    UNION
    -- Only each node's best time in a round goes on. Without that, a much-read file costs minutes.
    (SELECT DISTINCT ON (next) next, time FROM reached, LATERAL (
        SELECT destination_id, timestamp FROM edges
        WHERE source_id = node AND timestamp <= latest AND event_id + 0 = ANY(%(inward)s)
        UNION ALL
        SELECT source_id, timestamp FROM edges
        WHERE destination_id = node AND timestamp <= latest AND event_id + 0 = ANY(%(outward)s)
    ) AS hop(next, time) ORDER BY next, time DESC)
), best AS (
    SELECT node, max(latest) AS latest FROM reached GROUP BY node
)
SELECT true, id, NULL::uuid, NULL::uuid, timestamp, object_type_id, properties
FROM nodes JOIN best ON id = node
UNION ALL
SELECT false, id, source_id, destination_id, timestamp, event_id, properties FROM best, LATERAL (
    SELECT * FROM edges
    WHERE source_id = node AND timestamp <= latest AND event_id + 0 = ANY(%(inward)s)
    UNION ALL
    SELECT * FROM edges
    WHERE destination_id = node AND timestamp <= latest AND event_id + 0 = ANY(%(outward)s)
    OFFSET 0
) AS edge

-- name: index_share
SELECT sum(pg_relation_size(relid))::float8 / (SELECT count(*) FROM edges)
FROM pg_partition_tree('edges_by_type')
