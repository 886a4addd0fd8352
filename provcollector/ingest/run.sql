-- name: save_source
INSERT INTO sources (
    sha256, path, format, hosts, first_timestamp, last_timestamp,
    records, events, skipped, rejected, error
) VALUES (
    %(sha256)s, %(path)s, %(format)s, %(hosts)s, %(first_timestamp)s, %(last_timestamp)s,
    %(records)s, %(events)s, %(skipped)s, %(rejected)s, %(error)s
)
ON CONFLICT (sha256, path) DO UPDATE SET
    hosts = ARRAY(SELECT DISTINCT unnest(sources.hosts || excluded.hosts) ORDER BY 1),
    (format, first_timestamp, last_timestamp, records, events, skipped, rejected, error) = (
        excluded.format, excluded.first_timestamp, excluded.last_timestamp, excluded.records,
        excluded.events, excluded.skipped, excluded.rejected, excluded.error
    )
WHERE %(counted)s
