-- name: beyond
-- OFFSET 0 makes it one index probe for each node, and `+ 0` keeps that off the index of types.
WITH that_day AS NOT MATERIALIZED (
    SELECT * FROM edges
    WHERE agent_id = %(agent)s AND timestamp >= %(day)s AND timestamp < %(day)s + 864000000000
)
SELECT number, other, id, event_id, timestamp, properties::text
FROM unnest(%(numbers)s::integer[], %(nodes)s::uuid[], %(lows)s::bigint[], %(highs)s::bigint[])
    AS frontier(number, node, low, high),
LATERAL (
    SELECT *, destination_id AS other FROM that_day
    WHERE source_id = node AND timestamp BETWEEN low AND high
        AND event_id + 0 = ANY(%(by_source)s::integer[])
    UNION ALL
    SELECT *, source_id FROM that_day
    WHERE destination_id = node AND timestamp BETWEEN low AND high
        AND event_id + 0 = ANY(%(by_destination)s::integer[])
    OFFSET 0
) AS edge
WHERE %(objects)s::integer[] IS NULL OR (
    SELECT object_type_id FROM nodes WHERE agent_id = %(agent)s AND timestamp = %(day)s AND id = other
) = ANY(%(objects)s::integer[])
LIMIT %(limit)s

-- name: types
-- Leaps from each type to the next in their index.
WITH RECURSIVE found(type) AS (
    SELECT 0
    UNION ALL
    SELECT (
        SELECT min(event_id) FROM edges
        WHERE agent_id = ANY(%(agents)s::integer[]) AND timestamp BETWEEN %(first)s AND %(last)s
            AND event_id > type
    )
    FROM found WHERE type IS NOT NULL
)
SELECT type FROM found WHERE type > 0
