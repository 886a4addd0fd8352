-- name: rows
-- The subquery hides the ids from the planner, which would weigh each one against each day.
SELECT id, agent_id, timestamp, object_type_id, properties::text FROM nodes
WHERE agent_id = ANY(%(agents)s::integer[]) AND timestamp BETWEEN %(first)s AND %(last)s
    AND id = ANY((SELECT %(ids)s::uuid[])::uuid[])
ORDER BY timestamp
