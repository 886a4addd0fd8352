-- The subqueries hide the ids from the planner, which would weigh each one against each day.

-- name: from_day_on
SELECT uuid_send(id), timestamp, object_type_id, convert_to(properties::text, 'UTF8')
FROM nodes
WHERE agent_id = %(agent)s AND timestamp >= %(day)s AND id = ANY((SELECT %(ids)s::uuid[])::uuid[])

-- name: latest_before_day
SELECT uuid_send(id), timestamp, object_type_id, convert_to(properties::text, 'UTF8')
FROM (
    SELECT DISTINCT ON (id) *
    FROM nodes
    WHERE agent_id = %(agent)s AND timestamp >= %(since)s AND timestamp < %(day)s
        AND id = ANY((SELECT %(ids)s::uuid[])::uuid[])
    ORDER BY id, timestamp DESC
) AS latest

-- name: delete
DELETE FROM nodes
WHERE agent_id = %(agent)s AND timestamp = %(day)s AND id = ANY((SELECT %(ids)s::uuid[])::uuid[])

-- name: copy
COPY nodes (id, agent_id, timestamp, object_type_id, properties) FROM STDIN (FORMAT binary)
